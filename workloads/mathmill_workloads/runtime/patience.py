"""Waits out an outage of the store, so that a pod does not throw away the work that it holds."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mathmill.api.errors import TransientError
from mathmill.store import Store
from mathmill_workloads.runtime.context import log

PAUSE_SECONDS = 2


class PatientStore(Store):
    def __init__(self, store: Store, seconds: float = float("inf")) -> None:
        self.root = store.root
        self._store = store
        self._seconds = seconds

    def read(self, key: str, most_bytes: int | None = None) -> bytes | None:
        return self._insist(partial(self._store.read, key, most_bytes))

    def write(self, key: str, content: bytes) -> None:
        self._insist(partial(self._store.write, key, content))

    def upload(self, key: str, file: Path) -> None:
        self._insist(partial(self._store.upload, key, file))

    def download(self, key: str, file: Path) -> None:
        self._insist(partial(self._store.download, key, file))

    def sizes(self, folder: str) -> dict[str, int]:
        return self._insist(partial(self._store.sizes, folder))

    def delete(self, key: str) -> None:
        self._insist(partial(self._store.delete, key))

    def _insist[ResultT](self, call: Callable[[], ResultT]) -> ResultT:
        deadline, has_said = time.monotonic() + self._seconds, False
        while True:
            try:
                return call()
            except TransientError as error:
                if time.monotonic() > deadline:
                    raise
                if not has_said:
                    log.warning("waiting for the store: %s", error)
                has_said = True
                time.sleep(PAUSE_SECONDS)

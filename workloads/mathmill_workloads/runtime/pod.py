"""A pod's first process: `python -m mathmill_workloads.runtime.pod STORE FINGERPRINT ATTEMPT SCRATCH`.

It runs the workload as a child, so that the log reaches the store even if that dies without a word.
"""

import os
import pkgutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import IO

from mathmill.api.errors import MathmillError
from mathmill.api.step import EXIT_STOPPED, HEARTBEAT_SECONDS, Heartbeat, StepDescription
from mathmill.store import Store, open_store
from mathmill.store.attempts import AttemptFolder, has_begun
from mathmill_workloads.runtime.patience import PAUSE_SECONDS, PatientStore
from mathmill_workloads.runtime.secrets import redacted

# Short, because at the start a store that does not answer may simply be the wrong address.
PATIENCE_SECONDS = 60
MOST_LOG_BYTES = 4 << 20


def main(store_uri: str, fingerprint: str, attempt: str, scratch: str) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(EXIT_STOPPED))
    store, folder = open_store(store_uri), AttemptFolder(fingerprint, int(attempt))
    patient = PatientStore(store, PATIENCE_SECONDS)
    if is_further := int(os.environ.get("JOB_COMPLETION_INDEX", 0)) > 0:
        description = StepDescription.model_validate_json(PatientStore(store).read(folder.description) or b"")
        if description.launcher is None:
            return _follow(PatientStore(store), folder, description)
    elif has_begun(patient, folder):
        print("Another pod has run this attempt. The operator will begin a new one.", flush=True)
        return EXIT_STOPPED
    else:
        patient.write(folder.heartbeat, Heartbeat(time=time.time(), activity="starting").to_bytes())

    Path(scratch).mkdir()
    command = [sys.executable, "-P", "-m", __package__, store_uri, folder.description, scratch, "--patient"]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    log = _Log(None if is_further else folder.log)
    (reader := threading.Thread(target=log.copy, args=[child.stdout], daemon=True)).start()
    while True:
        try:
            code = child.wait(HEARTBEAT_SECONDS)
            break
        except subprocess.TimeoutExpired:
            log.save(store)
    reader.join(1)  # A process that the child left behind may hold the pipe open.
    log.save(patient)
    return 128 - code if code < 0 else code


def _follow(store: Store, folder: AttemptFolder, description: StepDescription) -> int:
    """A further node helps the first until that has a result."""
    if description.follower is None:
        print("This step uses only its first node, so this one waits.", flush=True)
    with pkgutil.resolve_name(description.follower or "contextlib:nullcontext")(description):
        while store.read(folder.result) is None:
            time.sleep(PAUSE_SECONDS)
    return 0


class _Log:
    def __init__(self, key: str | None) -> None:
        self._key = key
        self._end = bytearray()
        self._is_saved = True

    def copy(self, pipe: IO[bytes]) -> None:
        for line in pipe:
            clean = redacted(line.decode(errors="replace")).encode()
            sys.stdout.buffer.write(clean)
            sys.stdout.flush()
            self._end += clean
            del self._end[:-MOST_LOG_BYTES]
            self._is_saved = False

    def save(self, store: Store) -> None:
        if self._key and not self._is_saved:
            self._is_saved = True
            try:
                store.write(self._key, bytes(self._end))
            except MathmillError:
                self._is_saved = False


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except MathmillError as error:
        sys.exit(redacted(str(error)))

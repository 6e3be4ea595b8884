"""Runs comparisons in worker processes that can be killed.

Workers are fresh interpreters, because multiprocessing would fork the caller or import its __main__ again.
"""

import json
import os
import selectors
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from mathmill_workloads.grading.equality import Comparison

_START_UP_SECONDS = 120.0


@dataclass(frozen=True)
class Failure:
    reason: str


class _Worker:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._received = b""
        self._started = False
        self.deadline = 0.0
        self.channel, remote = socket.socketpair()
        lifeline, held = os.pipe()
        self._lifeline = os.fdopen(held, "wb")
        with remote, os.fdopen(lifeline, "rb"):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", str(lifeline)],
                stdin=remote.fileno(),
                stdout=remote.fileno(),
                pass_fds=[lifeline],
                # SymPy's results can depend on the order of sets; thread pools would eat the memory limit.
                env=os.environ | {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, comparison: Comparison) -> None:
        self._started = False
        self.deadline = time.monotonic() + _START_UP_SECONDS
        with suppress(ConnectionError):  # `receive` reports the death.
            self.channel.sendall(json.dumps(comparison).encode() + b"\n")

    def receive(self) -> bool | Failure | None:
        """Reads what has arrived. None until the comparison has ended."""
        chunk = b""
        with suppress(ConnectionError):
            chunk = self.channel.recv(4096)
        if not chunk:
            return Failure(f"worker crashed with exit status {self._process.wait()}")
        *lines, self._received = (self._received + chunk).split(b"\n")
        for reply in map(json.loads, lines):
            if reply is not None:
                return reply if isinstance(reply, bool) else Failure(reply)
            self._started = True
            self.deadline = time.monotonic() + self._timeout
        return None

    def overdue(self) -> Failure | None:
        if time.monotonic() < self.deadline:
            return None
        return Failure(f"timed out after {self._timeout:g} s" if self._started else "worker did not start")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self.channel.close()
        self._lifeline.close()


class WorkerPool:
    def __init__(self, size: int, timeout: float) -> None:
        self._size = size
        self._timeout = timeout
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()

    def compare(self, comparisons: Iterable[Comparison]) -> dict[Comparison, bool | Failure]:
        waiting = deque(comparisons)
        outcomes: dict[Comparison, bool | Failure] = {}
        if not waiting:
            return outcomes
        busy: dict[_Worker, Comparison] = {}
        with self._lock:
            try:
                while waiting or busy:
                    while waiting and len(busy) < self._size:
                        worker = self._free_worker()
                        busy[worker] = waiting.popleft()
                        worker.send(busy[worker])
                    for worker, outcome in _await_outcomes(list(busy)):
                        outcomes[busy.pop(worker)] = outcome
                        if isinstance(outcome, Failure):
                            worker.stop()
                        else:
                            self._idle.append(worker)
            finally:
                # After an interrupt, their replies would be taken for those of the next call.
                for worker in busy:
                    worker.stop()
        return outcomes

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().stop()

    def _free_worker(self) -> _Worker:
        while self._idle:
            if (worker := self._idle.pop()).alive:
                return worker
            worker.stop()
        return _Worker(self._timeout)


def _await_outcomes(workers: list[_Worker]) -> list[tuple[_Worker, bool | Failure]]:
    with selectors.DefaultSelector() as selector:
        for worker in workers:
            selector.register(worker.channel, selectors.EVENT_READ, worker)
        soonest = min(worker.deadline for worker in workers)
        readable = {key.data for key, _ in selector.select(soonest - time.monotonic())}
    news = [(worker, worker.receive() if worker in readable else worker.overdue()) for worker in workers]
    return [(worker, outcome) for worker, outcome in news if outcome is not None]

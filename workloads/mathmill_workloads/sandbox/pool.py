"""Shares programs among servers, and replaces those that are lost."""

import os
import selectors
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Self

from mathmill.api.errors import TransientError
from mathmill_workloads.sandbox.connection import Connection, Job, Loss
from mathmill_workloads.sandbox.outcome import Outcome
from mathmill_workloads.sandbox.protocol import Request
from mathmill_workloads.sandbox.self_check import SELF_CHECK, refusal, require_isolation

if TYPE_CHECKING:  # Servers import this package too, and pydantic would make each fork slower.
    from mathmill.api.generation import Programs

# Every worker's program may take its whole memory limit at once.
_MOST_DEFAULT_WORKERS = 8
_MOST_LOSSES = 3
_CHECK_SECONDS = 0.1


def _carry_on() -> None:
    """The check of a caller that never abandons its work."""


class Sandbox:
    """Use it as a context manager, from any thread. `workers` programs run at once.

    `check` is called often, and may raise to abandon the work.
    """

    def __init__(self, limits: "Programs", workers: int | None = None) -> None:
        if workers is None:
            cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
            workers = min(_MOST_DEFAULT_WORKERS, cores)
        if workers < 1:
            raise ValueError(f"workers must be at least 1, not {workers}")
        self._limits = limits
        self._workers = workers
        self._idle: list[Connection] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def start(self, check: Callable[[], None] = _carry_on) -> None:
        """Starts the servers now. Raises MathmillError if they cannot isolate a program."""
        self._complete([], check, servers=self._workers)

    def run(self, programs: Sequence[str], check: Callable[[], None] = _carry_on) -> list[Outcome]:
        """One outcome for each program, in order."""
        request = Request(self._limits.seconds, self._limits.memory_mib)
        return self._complete([Job(request, program) for program in programs], check)

    def passes(
        self, pairs: Sequence[tuple[str, str]], check: Callable[[], None] = _carry_on
    ) -> list[Outcome]:
        """One outcome for each (program, tests). It has no error only if the tests ran to their end."""
        request = Request(self._limits.seconds, self._limits.memory_mib, has_tests=True)
        return self._complete([Job(request, program, tests) for program, tests in pairs], check)

    def _complete(self, jobs: list[Job], check: Callable[[], None], servers: int = 0) -> list[Outcome]:
        waiting = deque(range(len(jobs)))
        outcomes: dict[int, Outcome] = {}
        losses: Counter[int | None] = Counter()
        busy: dict[Connection, int | None] = {}  # None stands for the self-check.
        with self._lock:
            try:
                while True:
                    self._replenish(busy, servers or min(self._workers, len(jobs) - len(outcomes)))
                    while waiting and self._idle:
                        server = self._idle.pop()
                        busy[server] = number = waiting.popleft()
                        server.send(jobs[number])
                    if not busy:
                        return [outcomes[number] for number in range(len(jobs))]
                    check()
                    for server in _await_news(busy):
                        result, task = server.receive(), busy[server]
                        if task is None and not (isinstance(result, Loss) and result.was_killed):
                            require_isolation(result)
                        del busy[server]
                        if isinstance(result, Outcome):
                            self._idle.append(server)
                            if task is not None:
                                outcomes[task] = result
                            continue
                        # No program can harm its server, so this one deserves another run.
                        server.close()
                        if task is not None:
                            waiting.appendleft(task)
                        losses[task] += 1
                        if losses[task] >= _MOST_LOSSES * (self._workers if task is None else 1):
                            raise TransientError(f"the sandbox keeps losing its servers: {result.reason}")
            finally:
                # After an interrupt, their replies would be taken for those of the next call.
                for server in busy:
                    server.close()

    def _replenish(self, busy: dict[Connection, int | None], wanted: int) -> None:
        for server in [one for one in self._idle if not one.is_alive]:
            self._idle.remove(server)
            server.close()
        while len(self._idle) + len(busy) < wanted:
            if sys.platform != "linux":
                raise refusal(f"this is {sys.platform}")
            server = Connection(self._limits.output_characters)
            busy[server] = None
            server.send(SELF_CHECK)


def _await_news(servers: Collection[Connection]) -> list[Connection]:
    with selectors.DefaultSelector() as selector:
        for server in servers:
            selector.register(server, selectors.EVENT_READ)
        readable = {key.fileobj for key, _ in selector.select(_CHECK_SECONDS)}
    return [server for server in servers if server in readable or server.is_overdue]

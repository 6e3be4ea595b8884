"""A rank's engines as child processes. No wait for one is endless, and none outlives the rank."""

import queue
import re
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

from mathmill.api.base import Json
from mathmill.api.errors import MathmillError, TransientError
from mathmill_workloads.proofs import keeper
from mathmill_workloads.sampling.vllm_engine.messages import Call, Failed, Returned

# Loading and compiling a large model takes minutes, in silence.
START_UP_SECONDS = 1800
_POLL_SECONDS = 0.2
# A process that is stuck in the GPU's driver cannot be killed, and must not hold up the result.
_ENDING_SECONDS = 20
_NO_ROOM = re.compile("out of memory|memory.utilization|KV cache", re.IGNORECASE)
# The keeper hands on only the standard streams, and libraries print to the first.
_SOCKET_AS_3 = ("/bin/sh", "-c", 'exec "$@" 3>&1 >&2', "sh")
Inbox = queue.SimpleQueue[tuple["Engine", object]]


class Engine:
    def __init__(self, environment: dict[str, str], timeout: float, inbox: Inbox) -> None:
        ours, theirs = socket.socketpair()
        ours.setblocking(True)
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", int(timeout) + 1, 0))
        server = [sys.executable, "-P", "-m", f"{__package__}.server"]
        with theirs:
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, *_SOCKET_AS_3, *server],
                stdin=subprocess.PIPE,
                stdout=theirs.fileno(),
                env=environment,
                start_new_session=True,  # A signal to the step's group must leave it time to save.
            )
        self._connection = Connection(ours.detach())
        self._inbox, self.heard_at = inbox, time.monotonic()
        # Always reading, so that the engine never waits for a busy rank.
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: object) -> None:
        """A failure shows at the next `receive`."""
        self.heard_at = time.monotonic()
        try:
            self._connection.send(message)
        except BlockingIOError:
            self._inbox.put((self, Failed("it stopped reading. See spec.compute.sampler.timeoutSeconds")))
        except OSError:
            self._inbox.put((self, Failed("its process died")))

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            if self._keeper.stdin:
                self._keeper.stdin.close()
            self._keeper.wait(_ENDING_SECONDS)

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                message = self._connection.recv()
                self.heard_at = time.monotonic()
                self._inbox.put((self, message))
        self._inbox.put((self, Failed("its process died")))


class Engines:
    def __init__(self, environments: Iterable[dict[str, str]], timeout: float) -> None:
        self._timeout, self._inbox = timeout, Inbox()
        self.each: Sequence[Engine] = [Engine(one, timeout, self._inbox) for one in environments]

    def start(self, options: Json, on_wait: Callable[[], None]) -> None:
        self._ask(options, on_wait, max(START_UP_SECONDS, self._timeout))

    def call(self, method: str, *arguments: object) -> list[object]:
        """What a method of `vllm.LLM` gives in each."""
        return self._ask(Call(method, arguments), lambda: None, self._timeout)

    def receive(
        self, busy: Collection[Engine], on_wait: Callable[[], None], timeout: float | None = None
    ) -> tuple[Engine, object]:
        """The next message of any engine. `on_wait` is called often, and may raise."""
        timeout = timeout or self._timeout
        while True:
            on_wait()
            if self._inbox.empty() and any(time.monotonic() - engine.heard_at > timeout for engine in busy):
                raise self._ended_by(
                    Failed(f"it was silent for {timeout:g} s. See spec.compute.sampler.timeoutSeconds")
                )
            with suppress(queue.Empty):
                engine, message = self._inbox.get(timeout=_POLL_SECONDS)
                if isinstance(message, Failed):
                    raise self._ended_by(message)
                return engine, message

    def close(self) -> None:
        for engine in self.each:
            engine.close()

    def _ask(self, message: object, on_wait: Callable[[], None], timeout: float) -> list[object]:
        for engine in self.each:
            engine.send(message)
        busy, values = set(self.each), []
        while busy:
            engine, answer = self.receive(busy, on_wait, timeout)
            if isinstance(answer, Returned):  # The others are of completions that were aborted.
                busy.remove(engine)
                values.append(answer.value)
        return values

    def _ended_by(self, failure: Failed) -> MathmillError:
        self.close()
        if _NO_ROOM.search(failure.cause):
            return MathmillError(
                "vLLM does not fit. Change spec.compute.sampler.memoryShare, or raise its tensorParallel "
                "or gpus. The log has vLLM's own figures"
            )
        if failure.is_refusal:
            return MathmillError(
                "vLLM cannot run this model with these settings. Set spec.compute.sampler.backend to "
                f"builtin, or change its tensorParallel. vLLM says: {failure.cause}"
            )
        return TransientError(f"the vLLM sampler crashed: {failure.cause}")

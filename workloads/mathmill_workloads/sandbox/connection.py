"""The step's end of one server."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from mathmill_workloads.sandbox.outcome import Outcome, outcome_of
from mathmill_workloads.sandbox.protocol import (
    MESSAGE_BYTES,
    RECEIPT_VARIABLE,
    Files,
    Reply,
    Request,
    read_bytes,
    read_text,
)

_START_UP_SECONDS = 120.0
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "TZ": "UTC0",
    # A program may start no thread.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


class Job(NamedTuple):
    request: Request
    program: str
    tests: str = ""


class Loss(NamedTuple):
    """The server is gone."""

    reason: str
    was_killed: bool


class Connection:
    """Starts a server as a fresh interpreter, which has none of the step's memory, variables or files."""

    def __init__(self, output_characters: int) -> None:
        self._output_characters = output_characters
        self._open_files = ExitStack()
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        self._channel, remote = socket.socketpair(type=socket.SOCK_SEQPACKET)
        search_paths = {
            "PYTHONPATH": os.pathsep.join(str(Path(path).absolute()) for path in sys.path if path),
            "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
        }
        with remote:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.server"],
                stdin=remote.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self._complaints,
                cwd="/",
                env=_ENVIRONMENT | search_paths,
                start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
            )

    def fileno(self) -> int:
        return self._channel.fileno()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self._deadline

    def send(self, job: Job) -> None:
        self._request, self._receipt = job.request, secrets.token_hex(16)
        self._deadline = time.monotonic() + _START_UP_SECONDS + job.request.most_wall_seconds
        tests = f"{job.tests}\n\n{RECEIPT_VARIABLE} = {self._receipt!r}\n"
        self._files = Files(*map(self._file_of, (job.program, tests, "", "")))
        with suppress(ConnectionError):  # `receive` reports the loss.
            socket.send_fds(self._channel, [json.dumps(job.request).encode()], self._files)

    def receive(self) -> Outcome | Loss:
        """Call it once the connection is readable or overdue."""
        try:
            message = self._channel.recv(MESSAGE_BYTES, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return Loss("it stopped answering", was_killed=True)
        except ConnectionError:
            message = b""
        if not message:
            code = self._process.wait()
            last_words = read_text(self._complaints.fileno()).strip().rpartition("\n")[2]
            return Loss(last_words or f"it ended with status {code}", was_killed=code < 0)
        with self._open_files:
            printed, report = read_bytes(self._files.output), read_text(self._files.report)
        reply = Reply(*json.loads(message))
        return outcome_of(self._request, reply, printed, report, self._receipt, self._output_characters)

    def close(self) -> None:
        self._process.kill()  # The kernel then kills its program.
        self._process.wait()
        self._channel.close()
        self._complaints.close()
        self._open_files.close()

    def _file_of(self, text: str) -> int:
        file = self._open_files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        file.write(text.encode(errors="replace"))
        file.flush()
        return file.fileno()

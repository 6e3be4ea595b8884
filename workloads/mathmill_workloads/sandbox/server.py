"""A server: `python -m mathmill_workloads.sandbox.server`, with a socket to the step as its input.

It forks for each request, keeps that process's time, and replies with how it ended.
"""

import gc
import json
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from mathmill_workloads.sandbox import libraries
from mathmill_workloads.sandbox.clock import ProgramClock
from mathmill_workloads.sandbox.confinement import Confinement
from mathmill_workloads.sandbox.execution import execute
from mathmill_workloads.sandbox.protocol import FAILED, MESSAGE_BYTES, Files, Reply, Request

_TICK_SECONDS = 0.02
_IDLE_TICK_SECONDS = 1.0
_OUTPUT, _ERRORS = 1, 2


class Server:
    def __init__(self) -> None:
        self._step = os.getppid()
        self._channel = socket.socket(fileno=os.dup(0))
        self._confinement = Confinement(libraries.readable_paths(), libraries.listable_folders())
        self._nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._nothing, 0)
        # Both are inherited from the step, and an ignored SIGCHLD would discard exit codes.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, {signal.SIGCHLD})
        libraries.prepare()
        os.environ.clear()
        # A collection in a program would otherwise copy every page of the libraries.
        gc.collect()
        gc.freeze()

    def serve(self) -> None:
        while True:
            while not select.select([self._channel], [], [], _IDLE_TICK_SECONDS)[0]:
                self._leave_if_orphaned()
            message, descriptors, _, _ = socket.recv_fds(self._channel, MESSAGE_BYTES, len(Files._fields))
            if not message:
                return
            reply = self._run(Request(*json.loads(message)), Files(*descriptors))
            for descriptor in descriptors:
                os.close(descriptor)
            self._channel.send(json.dumps(reply).encode())

    def _run(self, request: Request, files: Files) -> Reply:
        server = os.getpid()
        hatch, programs_hatch = socket.socketpair()
        if not (program := os.fork()):
            self._become_program(server, request, files, programs_hatch)
        programs_hatch.close()
        clock, holds_tests = ProgramClock(program), request.has_tests
        with hatch:
            while True:
                if not holds_tests:
                    signal.sigtimedwait({signal.SIGCHLD}, _TICK_SECONDS)
                elif select.select([hatch], [], [], _TICK_SECONDS)[0]:
                    holds_tests = False
                    with suppress(ConnectionError):  # It has ended without asking.
                        socket.send_fds(hatch, [b"."], [files.tests])
                ended, status = os.waitpid(program, os.WNOHANG)
                if ended:
                    return Reply(os.waitstatus_to_exitcode(status), timed_out=False)
                self._leave_if_orphaned()
                if clock.has_exceeded(request):
                    os.kill(program, signal.SIGKILL)
                    os.waitpid(program, 0)
                    return Reply(-signal.SIGKILL, timed_out=True)

    def _become_program(self, server: int, request: Request, files: Files, hatch: socket.socket) -> NoReturn:
        try:
            os.dup2(files.output, _OUTPUT)
            os.dup2(self._nothing, _ERRORS)
            self._confinement.enter(server, request, keep={files.program, files.report, hatch.fileno()})
            execute(request, files, hatch)
            os._exit(0)
        except Exception as error:
            os.write(files.report, f"{FAILED}{type(error).__name__}: {error}".encode())
        finally:
            os._exit(1)

    def _leave_if_orphaned(self) -> None:
        """The socket alone would not tell: a fork of the step may still hold its other end."""
        if os.getppid() != self._step:
            os._exit(0)


if __name__ == "__main__":
    try:
        Server().serve()
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))

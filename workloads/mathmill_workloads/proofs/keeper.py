"""Runs a command until standard input closes, then ends it and all that it started.

The step holds the other end of that pipe, so this works however the step ends. It is run as a script.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def main(command: list[str]) -> int:
    # Isabelle starts each prover in a process group of its own. On Linux, the orphans come back to us.
    adopts_orphans = (
        sys.platform == "linux" and ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    )
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    while server.poll() is None and not select.select([sys.stdin], [], [], 0.1)[0]:
        pass
    if not adopts_orphans:
        server.terminate()  # Given the chance, Isabelle ends its provers itself.
        with suppress(subprocess.TimeoutExpired):
            server.wait(5)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, signal.SIGKILL)
    status = server.wait()
    while children := _children():
        for child in children:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    return status


def _children() -> list[int]:
    children = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(process.name))
    return children


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

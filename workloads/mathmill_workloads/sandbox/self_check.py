"""The first program that each server runs. It tries one thing that each guard should stop."""

from mathmill.api.errors import MathmillError
from mathmill_workloads.sandbox.connection import Job, Loss
from mathmill_workloads.sandbox.outcome import Outcome
from mathmill_workloads.sandbox.protocol import Request

# Each attempt is harmless, and is aimed at the server or at the program itself.
_PROGRAM = f"""
import mmap, os, socket
attempts = {{
    "read files": lambda: open({__file__!r}),
    "inspect processes": lambda: os.readlink(f"/proc/{{os.getppid()}}/fd/0"),
    "open sockets": socket.socket,
    "send signals": lambda: os.kill(os.getppid(), 0),
    "start processes": lambda: os.fork() or os._exit(0),
    "exceed its memory": lambda: mmap.mmap(-1, 256 << 20),
}}
possible = []
for name, attempt in attempts.items():
    try:
        attempt()
        possible.append(name)
    except OSError:
        pass
if possible:
    raise RuntimeError("a program could " + ", ".join(possible))
ans = "isolated"
"""
SELF_CHECK = Job(Request(seconds=30, memory_mib=64), _PROGRAM)


def require_isolation(result: Outcome | Loss) -> None:
    if isinstance(result, Loss):
        raise refusal(result.reason)
    if result.answer != "isolated":
        raise refusal(result.error or "the check gave no result")


def refusal(reason: str) -> MathmillError:
    return MathmillError(
        f"programs cannot be isolated here, so none will be run: {reason}. The sandbox needs Linux 5.13 or "
        "later with Landlock enabled (gVisor has none), seccomp, and the system's libseccomp"
    )

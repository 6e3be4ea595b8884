"""The guards on a program's process: resource limits, Landlock and seccomp. None can be undone."""

import ctypes
import os
import resource
import signal
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from landlock import FSAccess, Ruleset  # type: ignore[import-untyped, unused-ignore]
from landlock.plumbing import get_prctl  # type: ignore[import-untyped, unused-ignore]

from mathmill_workloads.sandbox.protocol import MOST_FILE_BYTES, Request
from mathmill_workloads.sandbox.system_calls import compiled_filter

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP = 1, 22
_SECCOMP_MODE_FILTER = 2
_INSTRUCTION_BYTES = 8
_MOST_DESCRIPTORS = 64


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


class Confinement:
    """Built once in a server, and entered by each of its forks."""

    def __init__(self, readable: Collection[Path], listable: Collection[Path]) -> None:
        self._files = Ruleset()
        self._files.allow(*readable, rules=FSAccess.READ_FILE)
        self._files.allow(*listable, rules=FSAccess.READ_DIR)
        instructions = compiled_filter()
        self._filter = _Filter(len(instructions) // _INSTRUCTION_BYTES, instructions)
        self._prctl = get_prctl()
        # Where memory runs out, the kernel should take a program before the step.
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")

    def enter(self, server: int, request: Request, keep: Collection[int]) -> None:
        """Closes every descriptor but the standard three and `keep`."""
        self._prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        if os.getppid() != server:
            raise ProcessLookupError("the server has gone")
        libraries_bytes = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        self._files.apply()
        # A server has few descriptors, so all are below the limit.
        for descriptor in range(3, _MOST_DESCRIPTORS):
            if descriptor not in keep:
                os.closerange(descriptor, descriptor + 1)
        _limit(resource.RLIMIT_CORE, 1)  # Unlike 0, this also keeps a crash from the system's core handler.
        _limit(resource.RLIMIT_NOFILE, _MOST_DESCRIPTORS)
        _limit(resource.RLIMIT_AS, libraries_bytes + (request.memory_mib << 20))
        _limit(resource.RLIMIT_FSIZE, MOST_FILE_BYTES)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Python ignores it, and a flood would go on.
        self._prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(self._filter), 0, 0)


def _limit(kind: int, most: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    if ceiling != resource.RLIM_INFINITY:
        most = min(most, ceiling)
    resource.setrlimit(kind, (most, most))

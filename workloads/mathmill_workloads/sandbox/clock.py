"""A program's time: what it computes and what it sleeps, but not its waits for a busy processor."""

import os
import time
from pathlib import Path

from mathmill_workloads.sandbox.protocol import Request

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
_RESTING_STATES = (b"S", b"T")
# A longer gap between looks means that the server itself was kept waiting.
_LONGEST_GAP_SECONDS = 0.1


class ProgramClock:
    def __init__(self, process: int) -> None:
        self._process = process
        self._started = self._last_look = time.monotonic()
        self._slept = 0.0

    def has_exceeded(self, request: Request) -> bool:
        """Call it often: sleep is measured by sampling."""
        fields = Path(f"/proc/{self._process}/stat").read_bytes().rpartition(b")")[2].split()
        state, user_ticks, system_ticks = fields[0], int(fields[11]), int(fields[12])
        now = time.monotonic()
        if state in _RESTING_STATES:
            self._slept += min(now - self._last_look, _LONGEST_GAP_SECONDS)
        self._last_look = now
        computed = (user_ticks + system_ticks) / _TICKS_A_SECOND
        return computed + self._slept > request.seconds or now - self._started > request.most_wall_seconds

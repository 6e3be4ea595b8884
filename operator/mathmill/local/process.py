"""A workload as a child process."""

import os
import shutil
import subprocess
import sys
import time
from typing import IO

from mathmill.api.compute import StepCompute
from mathmill.api.errors import disk_full_message
from mathmill.api.step import EXIT_DISK_FULL, StepResult, crash_of
from mathmill.dispatch import WORKLOAD_ENVIRONMENT
from mathmill.local.home import Home
from mathmill.store.attempts import AttemptFolder


class StepProcess:
    """It shares the step's locks, and dies when this process does."""

    def __init__(
        self, home: Home, store: str, folder: AttemptFolder, compute: StepCompute, locks: list[IO[bytes]]
    ):
        self.folder = folder
        self.locks = locks
        self._home = home
        self._grace_seconds = compute.grace_period_seconds
        self._deadline: float | None = None
        scratch = home.scratch(folder.fingerprint)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        inherited = {name: value for name, value in os.environ.items() if name != "MATHMILL_DATABASE_URL"}
        with home.live_log(folder).open("wb") as log:
            self._child = subprocess.Popen(
                # -P keeps a user's `numbers.py`, say, from shadowing a library.
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "mathmill_workloads.runtime",
                    store,
                    folder.description,
                    scratch,
                    "--tethered",
                ],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=WORKLOAD_ENVIRONMENT | inherited | compute.env,
                pass_fds=[lock.fileno() for lock in locks],
                # Ctrl-C reaches only the runner, which then stops the step in good order.
                start_new_session=True,
            )

    def stop(self, *, at_once: bool = False) -> None:
        """Asks it to checkpoint and end. A later call kills it if its grace period has passed."""
        if self._deadline is None:
            self._deadline = time.monotonic() + self._grace_seconds
            self._child.terminate()
        if at_once or time.monotonic() > self._deadline:
            self._child.kill()

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def ending(self) -> StepResult:
        """How it ended, for when it wrote no result of its own."""
        code = self._child.wait()
        if self._child.stdin:
            self._child.stdin.close()
        if self._deadline is not None:
            return StepResult(outcome="stopped", message="stopped on request")
        if code == EXIT_DISK_FULL:
            return StepResult(outcome="diskFull", message=disk_full_message(self._home.folder))
        return crash_of(code)

"""The training side. Each tracker has a process of its own, so no library can hold up or end training."""

import importlib.util
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from mathmill.api.base import Metrics
from mathmill.api.errors import InputError, missing_extra
from mathmill_workloads.runtime.context import StepContext, Stopped
from mathmill_workloads.runtime.secrets import redacted
from mathmill_workloads.tracking.journal import Ending, Row, Run

START_SECONDS, FLUSH_SECONDS = 30.0, 20.0
# Each is both a section of `tracking` and a library.
_TRACKERS = ("tensorboard", "mlflow", "wandb")
# The libraries read these as they are imported.
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "MLFLOW_DISABLE_TELEMETRY": "true", "WANDB_ERROR_REPORTING": "false"}
_KEPT = "The `metrics` output has them all"


@contextmanager
def tracked(context: StepContext, run_name: str, run_id: str) -> Iterator[Callable[[Metrics], None]]:
    """Gives the function to call with each optimiser step's row. Equal `run_id`s show as one run."""
    tracking = context.description.compute.tracking
    names = [name for name in _TRACKERS if getattr(tracking, name) and context.ranks.leads]
    if not names:
        yield lambda _: None
        return
    for name in names:
        if importlib.util.find_spec(name) is None:
            raise missing_extra(name, "tracking")
    # `until` says where one step of the run ends, so it is not the run's.
    parameters = {key: value for key, value in context.description.settings.items() if key != "until"}
    scratch = Path(tempfile.mkdtemp(prefix="tracking-", dir=context.scratch.absolute()))
    run = Run(name=run_name, id=run_id, parameters=parameters, tracking=tracking, scratch=scratch)
    journal = scratch / "journal.jsonl"

    def write(line: object) -> None:
        try:
            with journal.open("a") as file:
                file.write(json.dumps(line) + "\n")
        except OSError as error:
            context.warn("tracking", f"some metrics did not reach the trackers: {error}")

    def record(row: Metrics) -> None:
        metrics = {name: float(value) for name, value in row.items() if name != "step"}
        write(Row(time.time(), int(row["step"]), metrics))

    write(run.model_dump(mode="json"))
    with ExitStack() as stack:
        senders = [stack.enter_context(closing(_Sender(context, name, journal))) for name in names]
        ending: Ending = "failed"
        try:
            deadline = time.monotonic() + START_SECONDS
            for sender in senders:
                sender.await_start(deadline)
            yield record
            ending = "succeeded"
        except Stopped:
            ending = "stopped"
            raise
        finally:
            write(ending)
            # A step that must stop needs the rest of its grace period for its result.
            most = context.description.compute.grace_period_seconds / 4 if ending == "stopped" else math.inf
            deadline = time.monotonic() + min(FLUSH_SECONDS, most)
            for sender in senders:
                sender.await_end(deadline)


class _Sender:
    """One tracker's process. It dies when this one does."""

    def __init__(self, context: StepContext, name: str, journal: Path) -> None:
        self._context = context
        self._field = f"spec.compute.tracking.{name}"
        self._has_reported = threading.Event()
        self._failure = ""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.sender", name, journal],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _NO_TELEMETRY,
            # A signal for the step's process group must leave it time to flush.
            start_new_session=True,
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def await_start(self, deadline: float) -> None:
        if not self._has_reported.wait(deadline - time.monotonic()):
            self._warn("late", "it has not answered yet. Training goes on, and metrics follow if it does")
            self._has_reported.set()
        if self._failure:
            raise InputError(f"{self._field}: {self._failure}")

    def await_end(self, deadline: float) -> None:
        self._listener.join(deadline - time.monotonic())
        if self._listener.is_alive():
            self._warn("lost", f"it did not take the last metrics in time. {_KEPT}")

    def close(self) -> None:
        self._process.kill()
        # A process that is stuck on a dead network disk cannot even be killed.
        self._listener.join(1)

    def _listen(self) -> None:
        reason = "its process died"
        with self._process as process:
            for line in process.stdout or ():
                report, message = json.loads(line)
                if report == "failed":
                    reason = message
                    continue
                if report == "late":
                    self._warn("late", f"{message}. Training goes on, and metrics follow if it recovers")
                self._has_reported.set()
            process.wait()  # Before its standard input closes, which would kill it.
        if process.returncode:
            if self._has_reported.is_set():
                self._warn("lost", f"{reason}. It gets no more metrics. {_KEPT}")
            else:
                self._failure = reason
        self._has_reported.set()

    def _warn(self, topic: str, message: str) -> None:
        self._context.warn(f"{self._field} {topic}", redacted(f"{self._field}: {message}"))

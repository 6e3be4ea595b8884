import fcntl
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mathmill.api.base import Metrics, Schema
from mathmill.api.status import Progress
from mathmill.api.step import Artifact, Heartbeat, StepDescription, StepInput
from mathmill.store import Store, artifacts
from mathmill.store.attempts import AttemptFolder
from mathmill_workloads.runtime.ranks import Ranks
from mathmill_workloads.runtime.secrets import redacted

log = logging.getLogger("mathmill")


class Stopped(BaseException):
    """The runner asked the step to stop. Like KeyboardInterrupt, it passes `except Exception`."""


@dataclass(frozen=True)
class Input:
    label: str
    digest: str
    folder: Path


class StepContext:
    """A workload is a function of this. It fills `output` folders and returns its headline metrics."""

    def __init__(
        self, description: StepDescription, store: Store, scratch: Path, ranks: Ranks | None = None
    ) -> None:
        self.description = description
        self.store = store
        self.ranks = ranks or Ranks()
        self.scratch = scratch / f"rank-{self.ranks.index}" if self.ranks.is_launched else scratch
        self.scratch.mkdir(exist_ok=True)
        self._inputs = scratch / "inputs"
        self.folder = AttemptFolder(description.fingerprint, description.attempt)
        self.stopping = threading.Event()
        # Set by work that has state worth saving. It must then call `raise_if_stopping` often.
        self.stops_by_itself = False
        self.progress: Progress | None = None
        self.metrics: Metrics = {}
        self.warnings: dict[str, str] = {}
        self.activity = ""
        # Outputs whose files were written straight to the store, as they are too large for one disk.
        self.stored_outputs: dict[str, dict[str, artifacts.Entry]] = {}
        # What a step that fails leaves for others to go on from.
        self.rescued: dict[str, Artifact] = {}
        self.has_news = threading.Event()
        self._first_progress: tuple[int, float] | None = None
        self._ticks = 0
        self._may_stop = True

    def settings[SettingsT: Schema](self, schema: type[SettingsT]) -> SettingsT:
        return schema.model_validate(self.description.settings)

    def given(self, role: str) -> list[StepInput]:
        """The inputs that have a role, in the manifest's order. None is fetched."""
        return [given for given in self.description.inputs if given.role == role]

    def inputs(self, role: str) -> list[Input]:
        """Fetches and verifies the inputs that have a role, once for all the ranks of a node."""
        found = []
        self._inputs.mkdir(exist_ok=True)
        for given in self.given(role):
            folder = self._inputs / given.artifact.digest.removeprefix("sha256:")
            with folder.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not folder.exists():
                    artifacts.expose(
                        self.store, given.artifact, fetched := folder.with_suffix(f".{self.ranks.index}")
                    )
                    fetched.rename(folder)
            found.append(Input(given.label, given.artifact.digest, folder))
        return found

    def input(self, role: str) -> Input:
        (only,) = self.inputs(role)
        return only

    def output(self, name: str) -> Path:
        folder = self.scratch / "outputs" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def raise_if_stopping(self) -> None:
        if self.stopping.is_set() and self._may_stop:
            raise Stopped

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """A request to stop waits until this has ended."""
        self._may_stop = False
        try:
            yield
        finally:
            self._may_stop = True

    def together[ResultT](self, work: Callable[[], ResultT]) -> list[ResultT]:
        """Each rank's result of its own work. If any of them stopped, all do, at this one point."""
        try:
            outcome = [work()]
        except Stopped:
            outcome = []
        outcomes = self.ranks.gather(outcome)
        if not all(outcomes):
            raise Stopped
        return [result for (result,) in outcomes]

    def report_activity(self, activity: str) -> None:
        """Says what the step is doing. Cheap enough for inner loops."""
        self.activity = activity
        self._tick()

    def report_progress(self, step: int, total: int, metrics: Metrics | None = None) -> None:
        now = time.monotonic()
        if self.progress and (total != self.progress.total or step < self.progress.step):
            self._first_progress = None  # Another phase has begun.
        first_step, began = self._first_progress = self._first_progress or (step, now)
        eta = round((now - began) / (step - first_step) * (total - step)) if step > first_step else None
        self.progress = Progress(step=step, total=total, eta_seconds=eta)
        self.metrics = metrics or self.metrics
        self._tick()

    def warn(self, topic: str, message: str) -> None:
        """Shows a warning in status and on the terminal. Only the first on a topic is shown."""
        if topic in self.warnings:
            return
        log.warning(message)
        self.warnings[topic] = redacted(message)
        self._tick()

    def heartbeat(self) -> Heartbeat:
        return Heartbeat(
            time=time.time(),
            ticks=self._ticks,
            progress=self.progress,
            activity=self.activity,
            metrics=self.metrics,
            warnings=list(self.warnings.values()),
        )

    def _tick(self) -> None:
        self._ticks += 1
        self.has_news.set()

"""The messages between a runner and a workload. They pass through the attempt's folder in the store."""

import signal
from typing import Literal

from mathmill.api.base import Digest, Json, Metrics, Schema
from mathmill.api.compute import StepCompute
from mathmill.api.errors import MEMORY_ADVICE
from mathmill.api.status import Progress

Outcome = Literal[
    "succeeded",
    "stopped",  # It was asked to, or its runner died. This spends no retry.
    "crashed",  # Worth another try, unlike those below.
    "failed",
    "rejected",  # The user's input is at fault.
    "diskFull",
]

# The longest that a living workload goes without a heartbeat.
HEARTBEAT_SECONDS = 10
# A full disk may leave no room for a result, so the exit code says it too.
EXIT_DISK_FULL = 28
# A pod that was asked to stop, and is not to blame.
EXIT_STOPPED = 143


class Artifact(Schema):
    digest: Digest
    key: str
    """Its folder in the namespace's store."""


class StepInput(Schema):
    role: str
    label: str
    """What the user calls it, such as `Dataset/train`. For messages only."""
    artifact: Artifact


DataType = Literal["problems", "solutions", "labels", "documents"]


class TrainingData(Schema):
    """A data set that a model was trained on, in any run that led to it."""

    label: str
    type: DataType
    artifact: Artifact | None = None
    """Unset if it is lost."""
    source: Artifact | None = None
    """Of documents: the files that they were imported from."""
    is_whole_source: bool = False
    """Of documents: none of those files' rows were sliced away or decontaminated."""


class Provenance(Schema):
    """What lineage knows of a step's model and benchmarks. It is outside the fingerprint."""

    trained_on: list[TrainingData]
    reward_model_trained_on: list[TrainingData] | None = None
    """What only the step's reward model was trained on."""
    benchmark_sources: dict[str, Artifact] = {}
    """The files that each benchmark was imported from, by its name."""


class StepDescription(Schema):
    """All that a workload is told."""

    fingerprint: str
    attempt: int
    workload: str
    """The function to call, as `module:function`."""
    follower: str | None = None
    """A context manager of this description, which each further node holds until there is a result."""
    launcher: str | None = None
    """A function that may run the workload as several processes. Every node calls it."""
    owner: str | None = None
    """The resource that began the attempt, such as `SFTRun/tuned`. For messages only."""
    settings: Json
    seed: int = 0
    inputs: list[StepInput] = []
    provenance: Provenance | None = None
    outputs: list[str]
    location: str | None = None
    """Where an import's source is now: its URI or absolute path."""
    compute: StepCompute = StepCompute()


class Heartbeat(Schema):
    """How far a running attempt has come."""

    time: float = 0
    ticks: int = 0
    """Counts the reports of the work itself, so it stands still while that hangs."""
    progress: Progress | None = None
    activity: str = ""
    metrics: Metrics = {}
    warnings: list[str] = []


class StepResult(Schema):
    outcome: Outcome
    message: str = ""
    outputs: dict[str, Artifact] = {}
    """Of a step that failed: at most its last good `checkpoint`, which a reference can then pin."""
    progress: Progress | None = None
    metrics: Metrics = {}
    warnings: list[str] = []
    software: dict[str, str] = {}
    """Versions of the packages that did the work."""


def crash_of(code: int, last_words: str = "") -> StepResult:
    """For a workload that wrote no result. A negative code is a signal."""
    if code == -signal.SIGKILL:
        return StepResult(
            outcome="crashed", message=f"the step was killed. If memory ran out, {MEMORY_ADVICE}"
        )
    how = f"died of {signal.strsignal(-code)}" if code < 0 else f"exited with code {code}"
    return StepResult(outcome="crashed", message=f"the step {how}" + f": {last_words}" * bool(last_words))

"""Every change to lineage is one of these. Each is also kept in the store, so the database can be rebuilt."""

from typing import Literal

from mathmill.api.base import Json, Schema
from mathmill.api.step import StepResult

FORMAT = 1


class Planned(Schema):
    """A resource's spec, and the steps and outputs that it now leads to."""

    type: Literal["planned"] = "planned"
    kind: str
    name: str
    spec: Json
    intent: str
    steps: dict[str, str]
    outputs: dict[str, str]


class InputEdge(Schema):
    role: str
    digest: str
    made_by: str


class AttemptStarted(Schema):
    type: Literal["attemptStarted"] = "attemptStarted"
    fingerprint: str
    attempt: int
    step_type: str
    results_version: int
    settings: Json
    seed: int
    inputs: list[InputEdge]
    # Outside the fingerprint, but recorded.
    kind: str
    name: str
    step: str
    location: str | None = None
    compute: Json
    budget: str
    runner: str


class AttemptEnded(Schema):
    type: Literal["attemptEnded"] = "attemptEnded"
    fingerprint: str
    attempt: int
    result: StepResult


class ArtifactLost(Schema):
    type: Literal["artifactLost"] = "artifactLost"
    digest: str
    key: str


Change = Planned | AttemptStarted | AttemptEnded | ArtifactLost


class Record(Schema):
    format: int
    time: float
    change: Change


def record_key(number: int) -> str:
    return f"lineage/{number:012d}.json"

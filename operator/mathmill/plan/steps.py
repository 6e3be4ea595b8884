"""Steps: functions from artifacts to artifacts, named by fingerprints."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mathmill.api.base import Json, content_hash
from mathmill.api.compute import StepCompute
from mathmill.api.resource import Key
from mathmill.api.step import StepResult


@dataclass(frozen=True)
class StepType:
    name: str
    """Hashed into fingerprints, so it never changes."""
    workload: str
    outputs: tuple[str, ...]
    runs_model: bool = False
    """Such a step takes the resource's GPUs and seed."""
    results_version: int = 1
    """Raise it when a fix changes the results."""
    follower: str | None = None
    """What each node but the first runs, as `module:function`."""
    launcher: str | None = None
    """Instead of a follower: what starts the workload's processes on each node."""
    needs_provenance: bool = False
    """Such a step is told what its `model` input was trained on."""

    @property
    def is_heavy(self) -> bool:
        """Such a step takes the resource's nodes, or a whole machine."""
        return self.runs_model or self.follower is not None


class Made(NamedTuple):
    digest: str
    by: str
    """The fingerprint of the step that made it."""


@dataclass(frozen=True)
class Product:
    """An artifact, whether or not it has been made yet."""

    label: str
    made: tuple[Made, ...] = ()
    """Newest first. Older ones were lost; work that was finished from them stays finished."""
    step: "Step | None" = None
    """The step that can make it again."""
    awaits: str = ""
    """Until it is made: what stands in the way."""


@dataclass(eq=False)
class Step:
    owner: Key
    name: str
    type: StepType
    settings: Json
    seed: int
    revision: str
    inputs: Sequence[tuple[str, Product]]
    location: str | None
    secret: str | None
    """The Secret that opens `location`."""
    compute: StepCompute
    retry: int
    fingerprint: str | None = None
    """What an attempt would run as; unknown until every input is made."""
    results: list[tuple[str, StepResult]] = field(default_factory=list)
    """The results that stand for it, newest first, each with its fingerprint."""
    outdated: bool = False
    is_urgent: bool = False
    """Where steps take turns, it goes before those that are not."""
    considered: list[str] = field(default_factory=list)
    """Every fingerprint whose result would stand for it."""

    def fingerprint_for(self, digests: Sequence[str], results_version: int) -> str:
        return content_hash(
            {
                "type": self.type.name,
                "resultsVersion": results_version,
                "settings": self.settings,
                "seed": self.seed,
                "revision": self.revision,
                "inputs": [[role, digest] for (role, _), digest in zip(self.inputs, digests, strict=True)],
            }
        )

    @property
    def identity(self) -> str | None:
        """The fingerprint of its result if it has one, and else of its next attempt."""
        return self.results[0][0] if self.results else self.fingerprint

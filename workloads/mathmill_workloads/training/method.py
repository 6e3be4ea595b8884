"""What the one loop asks of a method: where batches come from, and what their loss is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from mathmill.api.base import Json, Metrics
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.training.updater import Shares


@dataclass
class Batch[ExampleT: Example]:
    examples: Sequence[ExampleT]
    """This rank's."""
    size: int = 0
    """What the loss is a mean over, on all ranks."""
    metrics: Metrics = field(default_factory=dict)
    """With `tokens`."""
    rows: dict[str, list[Json]] = field(default_factory=dict)
    """What to add to each of the method's journals."""


class Method[ExampleT: Example](Protocol):
    """Every rank makes the same calls. Only `after_step` moves the state on, so a step can be cut short."""

    journals: Sequence[str]

    def batch(self, step: int) -> Batch[ExampleT]:
        """The batch that follows `step` finished steps."""

    def loss(self, part: Sequence[ExampleT], whole: Batch[ExampleT]) -> Shares:
        """A micro-batch's share of `loss`, and of any other figure. The shares add up to the batch's."""

    def after_step(self, row: Metrics) -> Metrics:
        """Hears a finished step's figures, to which it may add, and picks those to show."""

    def state(self) -> Json:
        """What the method needs to go on after the last finished step, with any number of ranks."""

    def restore(self, state: Json) -> None: ...

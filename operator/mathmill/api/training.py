"""Settings of the one training loop."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from mathmill.api.base import Schema

Decay = Annotated[float, Field(ge=0, lt=1)]
Schedule = Literal["constant", "step", "cosine"]

KEPT_OUTPUTS = ("model", "checkpoint")
MOST_KEPT = 100


class Optimizer(Schema):
    """AdamW, and the schedule of its rate."""

    learning_rate: PositiveFloat = 1e-6
    """The peak rate."""
    warmup_steps: NonNegativeInt = 0
    """Steps over which the rate rises linearly to its peak."""
    schedule: Schedule = "constant"
    """`step` drops to 31.6% of the peak at 80% of the run, and to 10% at 90%. `cosine` ends at 10%."""
    beta1: Decay = 0.9
    """Decay of the gradient's mean."""
    beta2: Decay = 0.95
    """Decay of the gradient's square."""
    weight_decay: NonNegativeFloat = 0
    """Decoupled weight decay, on matrices only."""
    max_gradient_norm: PositiveFloat = 1
    """The norm that gradients are clipped to."""


class Keep(Schema):
    """After which optimiser steps a run gives `model-step-N` and `checkpoint-step-N` as outputs."""

    every: PositiveInt | None = None
    """Each multiple of this many steps."""
    steps: list[PositiveInt] = Field([], max_length=MOST_KEPT)
    """These steps."""

    def up_to(self, total: int) -> list[int]:
        """Raises ValueError if they do not suit a run of this length."""
        multiples = range(self.every, total + 1, self.every) if self.every else ()
        if max([*self.steps, self.every or 0]) > total:
            raise ValueError(f"keep names a step beyond the run's {total}")
        if len(multiples) + len(self.steps) > MOST_KEPT:
            raise ValueError(f"keep names more than {MOST_KEPT} of the run's {total} steps")
        return sorted({*multiples, *self.steps})


class Stretch(Schema):
    """The part of a run that one step trains."""

    until: PositiveInt | None = None
    """The kept step at which it ends, unless that is the run's last."""

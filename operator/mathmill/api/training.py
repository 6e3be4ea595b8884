"""Settings of the one training loop."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from mathmill.api.base import Schema

Decay = Annotated[float, Field(ge=0, lt=1)]


class Optimizer(Schema):
    """AdamW, at a constant rate after any warm-up."""

    learning_rate: PositiveFloat = 1e-6
    """The peak rate."""
    warmup_steps: NonNegativeInt = 0
    """Steps over which the rate rises linearly to its peak."""
    beta1: Decay = 0.9
    """Decay of the gradient's mean."""
    beta2: Decay = 0.95
    """Decay of the gradient's square."""
    weight_decay: NonNegativeFloat = 0
    """Decoupled weight decay, on matrices only."""
    max_gradient_norm: PositiveFloat = 1
    """The norm that gradients are clipped to."""

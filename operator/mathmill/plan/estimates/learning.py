"""What a model under training holds on each GPU, alone or divided by ZeRO."""

from typing import NamedTuple

from mathmill.api.compute import StepCompute
from mathmill.plan.estimates.inputs import FP32, Model

MOST_BUCKET_ELEMENTS = 200_000_000
# DeepSpeed's defaults: the weights that ZeRO-3 keeps fetched, and the gradients that ZeRO-1 sends at once.
LIVE_PARAMETERS, ALL_REDUCED_ELEMENTS = 1_000_000_000, 500_000_000


class Learning(NamedTuple):
    weights: float
    optimiser: float
    gradients: float
    """Their sum over a batch."""
    keeps_gradients: bool = False
    """Whether that takes room between updates too."""
    in_pass: float = 0
    """Copies and buffers, while a micro-batch goes through."""
    in_step: float = 0
    """Likewise, while the optimiser steps."""

    @property
    def at_rest(self) -> float:
        return self.weights + self.optimiser + self.gradients * self.keeps_gradients


def is_divided(compute: StepCompute, ranks: int) -> bool:
    """Whether DeepSpeed holds the weights."""
    return ranks > 1 or compute.offload


def learning_of(model: Model, trained: int, value: int, compute: StepCompute, ranks: int) -> Learning:
    """`trained` are the model's own parameters, or its adapters'. `value` is a number's size in a product."""
    shape, frozen = model.shape, model.parameters * (trained != model.parameters)
    # The largest weight that has a gradient.
    largest = 0 if frozen else shape.head_parameters
    if not is_divided(compute, ranks):
        rounded = value * trained * (value < FP32)
        return Learning(
            FP32 * trained + value * frozen,
            2 * FP32 * trained,
            FP32 * trained,
            in_pass=rounded + FP32 * largest,
        )
    share, on_gpu = trained / ranks, not compute.offload
    whole, optimiser = value * (trained + frozen), 3 * FP32 * share * on_gpu
    bucket = min(trained, MOST_BUCKET_ELEMENTS)
    # Gradients are sent in fp32, and one that outgrows the bucket goes whole.
    sending = value * bucket + (value + FP32) * max(bucket, largest)
    if compute.zero == 3:
        in_use = shape.other_parameters + 2 * shape.layer_parameters / shape.layers
        # What is fetched is held twice: as it came, and by parameter.
        fetched = value * min(2 * model.parameters, 2 * LIVE_PARAMETERS + in_use)
        gradients = FP32 * share * on_gpu
        return Learning(whole / ranks * on_gpu, optimiser, gradients, True, fetched + sending, gradients)
    if compute.zero == 2:
        gradients = FP32 * share * on_gpu
        return Learning(whole, optimiser, gradients, False, sending)
    rounded = value * trained * (value < FP32)
    return Learning(
        whole, optimiser, FP32 * trained + rounded, on_gpu, sending, FP32 * min(trained, ALL_REDUCED_ELEMENTS)
    )

from typing import Annotated, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from mathmill.api.base import Schema, cluster_rules
from mathmill.api.generation import ModelReference, Precision, Prompt
from mathmill.api.resource import Needs, Reference, Spec
from mathmill.api.training import Keep, Optimizer, Stretch

STEPS, CONTEXT_LENGTH, BATCH_TOKENS = 500, 4096, 256 * 4096

_ONE_LENGTH = ("!has(self.steps) || !has(self.epochs)", "takes steps or epochs, but not both")
_KEEPS_BY_STEPS = (
    "!has(self.epochs) || !self.?keep.?every.hasValue() && size(self.?keep.?steps.orValue([])) == 0",
    "keep needs the run's length as steps, not epochs",
)
_BATCH_FITS = (
    f"self.?batchTokens.orValue({BATCH_TOKENS}) >= self.?contextLength.orValue({CONTEXT_LENGTH})",
    "batchTokens is less than contextLength",
)
_WARMUP_FITS = (
    f"has(self.epochs) || self.?optimizer.?warmupSteps.orValue(0) <= self.?steps.orValue({STEPS})",
    "optimizer.warmupSteps is more than steps",
)


class Solutions(Reference):
    """A `Dataset` of solutions."""

    prompt: Annotated[Prompt, Field(max_length=16_384)] | None = None
    """The user's turn, for rows without `messages`; `{question}` is replaced. By default, the question."""


class SFTOptimizer(Optimizer):
    """AdamW, and the schedule of its rate."""

    learning_rate: PositiveFloat = 5e-5
    """The peak rate."""
    weight_decay: NonNegativeFloat = 0.1
    """Decoupled weight decay, on matrices only."""


class SFTSettings(Schema):
    """How a model is fine-tuned."""

    steps: PositiveInt | None = None
    """Optimiser steps. With neither this nor `epochs`, there are 500."""
    epochs: PositiveFloat | None = None
    """Instead of `steps`: passes over the samples."""
    context_length: PositiveInt = CONTEXT_LENGTH
    """The longest sample, in tokens. Longer ones are left out, with a warning."""
    batch_tokens: PositiveInt = BATCH_TOKENS
    """An optimiser step takes as many whole samples as fit in this many tokens, over all devices."""
    optimizer: SFTOptimizer = SFTOptimizer()
    """The optimiser."""
    precision: Precision = "auto"
    """The arithmetic: `auto` is bf16 on a GPU and fp32 on a CPU. Master weights are always fp32."""


class SFTStepSettings(SFTSettings, Stretch):
    """The settings of a `train` step."""


class SFTSpec(SFTSettings, Spec):
    """Fine-tunes a model on worked solutions and conversations."""

    model_config = ConfigDict(
        json_schema_extra=cluster_rules(_ONE_LENGTH, _KEEPS_BY_STEPS, _BATCH_FITS, _WARMUP_FITS)
    )

    kind = "SFTRun"
    outputs = ("model", "metrics", "checkpoint")

    model: ModelReference
    """The model to start from. If it has no chat template, it gets one."""
    solutions: Annotated[list[Solutions], Needs("dataset", "solutions")] = Field(min_length=1, max_length=64)
    """What to train on. The samples of all are shuffled together."""
    keep: Keep = Keep()
    """Which checkpoints become outputs."""
    resume_from: Annotated[Reference | None, Needs("checkpoint")] = None
    """A checkpoint of a run of the same `model` to go on from. The length counts from that run's start."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        for is_broken, (_, message) in (
            (self.steps and self.epochs, _ONE_LENGTH),
            (self.epochs and self.keep.stated(), _KEEPS_BY_STEPS),
            (self.batch_tokens < self.context_length, _BATCH_FITS),
            (not self.epochs and self.optimizer.warmup_steps > (self.steps or STEPS), _WARMUP_FITS),
        ):
            if is_broken:
                raise ValueError(message)
        self.keep.up_to(self.steps or STEPS)
        return self

"""Settings shared by the kinds that train on a policy's own outputs."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from mathmill.api.base import Schema
from mathmill.api.generation import DatasetReferences, Mode, Precision, Programs, Prompt, Sampling
from mathmill.api.rewards import RewardWeights, StrictFormat
from mathmill.api.training import Optimizer

WARMUP_FITS = (
    "!has(self.steps) || self.?optimizer.?warmupSteps.orValue(0) <= self.steps",
    "optimizer.warmupSteps is more than steps",
)


class PolicySampling(Sampling):
    """How outputs are drawn: from the whole distribution, which the loss then uses too."""

    temperature: PositiveFloat = 1
    """Divides the logits, in sampling and in the loss."""


class Posing(Schema):
    """How a policy is asked, and answers."""

    mode: Mode = "cot"
    """How maths is solved: by reasoning (`cot`), by a program (`pot`), or by both in turns (`tools`)."""
    prompt: Prompt | None = None
    """The user's turn; `{question}` is replaced. By default it suits the mode, and the problem's kind."""
    programs: Programs = Programs()
    """Limits on the programs that the model writes."""
    sampling: PolicySampling = PolicySampling()
    """How outputs are drawn."""
    precision: Precision = "auto"
    """The arithmetic: `auto` is bf16 on a GPU and fp32 on a CPU. Master weights are always fp32."""


class SampleSettings(Posing):
    """The settings of a `sample` step, which judges a fixed model's outputs by rule."""

    answer_format: StrictFormat = "boxed"
    samples: PositiveInt


class Lora(Schema):
    """Low-rank adapters on the linear layers. Only they are trained."""

    rank: PositiveInt = 16
    """The rank of each adapter."""
    alpha: PositiveFloat = 32
    """An adapter's output is scaled by `alpha / rank`."""
    modules: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field([], max_length=64)
    """The layers' names, such as `q_proj`; by default, every linear layer but the output's."""


class Pace(Schema):
    every: PositiveInt | None = None
    """Steps between measurements; by default, a tenth of the run. Its start and end count too."""


class HeldOut(Pace):
    """Greedy accuracy by rule, measured during the run."""

    problems: DatasetReferences = Field(min_length=1, max_length=64)
    """The problems to measure it on."""


class PolicySettings(Posing):
    """What every method of training a policy has."""

    reward: RewardWeights = RewardWeights()
    held_out: Pace | None = None
    steps: PositiveInt | None = None
    """Optimiser steps; by default, one pass over the problems."""
    questions_per_step: PositiveInt = 16
    """Questions in each batch."""
    group_size: PositiveInt = 64
    """The outputs sampled for each question."""
    updates_per_round: PositiveInt = 1
    """Optimiser steps taken on each sampled batch."""
    overlap_sampling: bool = False
    """Samples each batch while the one before is trained on, so from weights that are one batch old."""
    kl_coefficient: NonNegativeFloat = 0.04
    """β, the weight of the KL term. At 0, no reference model is loaded."""
    clip_range: float = Field(0.2, gt=0, lt=1)
    """ε, the clip on the probability ratio."""
    optimizer: Optimizer = Optimizer()
    """The optimiser."""
    lora: Lora | None = None
    """Trains adapters instead of the weights. The model without them is then the reference."""

    @model_validator(mode="after")
    def _warmup_fits(self) -> Self:
        if self.steps is not None and self.optimizer.warmup_steps > self.steps:
            raise ValueError(WARMUP_FITS[1])
        return self

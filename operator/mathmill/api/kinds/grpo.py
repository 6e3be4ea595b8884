from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from mathmill.api.base import Schema, cluster_rules
from mathmill.api.generation import (
    DatasetReferences,
    Mode,
    ModelReference,
    Precision,
    Programs,
    Prompt,
    Sampling,
)
from mathmill.api.resource import Needs, Reference, Spec
from mathmill.api.training import Optimizer

_WARMUP_FITS = (
    "!has(self.steps) || self.?optimizer.?warmupSteps.orValue(0) <= self.steps",
    "optimizer.warmupSteps is more than steps",
)


class RuleReward(Schema):
    """Rewards an output that ends by itself with the right answer."""

    answer_format: Literal["boxed", "lastNumber"] = "boxed"
    """Where the answer must stand: in the last `\\boxed{}`, or as the last number."""
    weight: PositiveFloat = 1
    """The reward for a right answer."""


class Reward(Schema):
    """How outputs are scored."""

    rule: RuleReward = RuleReward()
    """Compares the output's answer with the problem's."""


class PolicySampling(Sampling):
    """How outputs are drawn: from the whole distribution, which the loss then uses too."""

    temperature: PositiveFloat = 1
    """Divides the logits, in sampling and in the loss."""


class GRPOSettings(Schema):
    """The settings of the `train` step."""

    model_config = ConfigDict(json_schema_extra=cluster_rules(_WARMUP_FITS))

    mode: Mode = "cot"
    """How maths is solved: by reasoning (`cot`), by a program (`pot`), or by both in turns (`tools`)."""
    prompt: Prompt | None = None
    """The user's turn; `{question}` is replaced. By default it suits the mode, and the problem's kind."""
    programs: Programs = Programs()
    """Limits on the programs that the model writes."""
    reward: Reward = Reward()
    """How outputs are scored."""
    steps: PositiveInt | None = None
    """Optimiser steps; by default, one pass over the problems."""
    questions_per_step: PositiveInt = 16
    """Questions in each batch."""
    group_size: int = Field(64, ge=2)
    """G, the outputs sampled for each question."""
    updates_per_round: PositiveInt = 1
    """Optimiser steps taken on each sampled batch."""
    kl_coefficient: NonNegativeFloat = 0.04
    """β, the weight of the KL term. At 0, no reference model is loaded."""
    clip_range: float = Field(0.2, gt=0, lt=1)
    """ε, the clip on the probability ratio."""
    sampling: PolicySampling = PolicySampling()
    """How outputs are drawn."""
    optimizer: Optimizer = Optimizer()
    """The optimiser."""
    precision: Precision = "auto"
    """The arithmetic: `auto` is bf16 on a GPU and fp32 on a CPU. Master weights are always fp32."""

    @model_validator(mode="after")
    def _warmup_fits(self) -> Self:
        if self.steps is not None and self.optimizer.warmup_steps > self.steps:
            raise ValueError(_WARMUP_FITS[1])
        return self


class GRPOSpec(GRPOSettings, Spec):
    """Trains a policy by Group Relative Policy Optimisation, with outcome supervision."""

    kind = "GRPORun"
    outputs = ("model", "metrics", "rollouts", "checkpoint")

    model: ModelReference
    """The policy to start from, which is also the reference of the KL term."""
    problems: DatasetReferences = Field(min_length=1)
    """The problems to train on."""
    resume_from: Annotated[Reference | None, Needs("checkpoint")] = None
    """A finished run of the same `model` to go on from. `steps` then counts from that run's start."""

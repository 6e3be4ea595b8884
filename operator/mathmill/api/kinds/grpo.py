from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, model_validator

from mathmill.api.base import Json, cluster_rules
from mathmill.api.generation import DatasetReferences, ModelReference
from mathmill.api.kinds.reward_model import RewardTraining
from mathmill.api.policies import WARMUP_FITS, HeldOut, PolicySettings
from mathmill.api.resource import Needs, Reference, Spec
from mathmill.api.rewards import Reward, Supervision

_PROCESS_HAS_A_MODEL = (
    "self.?supervision.orValue('') != 'process' || self.?reward.?model.hasValue()",
    "supervision: process needs reward.model",
)
_ITERATES_A_MODEL = (
    "self.?iterations.orValue(0) == 0 || self.?reward.?model.hasValue()",
    "iterations need reward.model, which they train further",
)


class GRPOSettings(PolicySettings):
    """How a policy is trained by GRPO."""

    group_size: int = Field(64, ge=2)
    """G, the outputs sampled for each question."""
    supervision: Supervision | None = None
    """Whether an output has one reward, or each of its steps; by default, as the reward model was trained."""
    scale_advantages: bool = True
    """Whether advantages are divided by the group's std. Dr. GRPO sets `false`."""
    loss_mean: Literal["output", "token", "maxTokens"] = "output"
    """Divides an output's loss by its own length, by the batch's mean length (DAPO), or by `maxTokens`."""
    clip_range_high: PositiveFloat | None = None
    """The ratio's upper clip is 1 plus this; by default, `clipRange`. DAPO sets 0.28."""
    clip: Literal["objective", "weight"] = "objective"
    """With `weight` (CISPO), the ratio is only capped, and every token keeps its gradient."""
    ratio: Literal["token", "sequence"] = "token"
    """With `sequence` (GSPO), each token takes the geometric mean of its output's ratios."""
    dynamic_sampling: int = Field(0, ge=0, le=100)
    """DAPO: groups of equal rewards are dropped, and replaced from up to this many further batches."""


class GRPOStepSettings(GRPOSettings):
    """The settings of a `train` step."""

    iteration: int = 0


class GRPOSpec(GRPOSettings, Spec):
    """Trains a policy by Group Relative Policy Optimisation: outcome, process or iterative."""

    model_config = ConfigDict(
        json_schema_extra=cluster_rules(WARMUP_FITS, _PROCESS_HAS_A_MODEL, _ITERATES_A_MODEL)
    )

    kind = "GRPORun"
    outputs = ("model", "metrics", "rollouts", "checkpoint", "reward-model")

    model: ModelReference
    """The policy to start from, which is also the reference of the KL term."""
    problems: DatasetReferences = Field(min_length=1)
    """The problems to train on."""
    reward: Reward = Reward()
    """How outputs are scored."""
    held_out: HeldOut | None = None
    """Problems on which greedy accuracy is measured during the run."""
    iterations: int = Field(0, ge=0, le=20)
    """Further runs of `steps`, each with the reward model trained further and the reference moved up."""
    retraining: RewardTraining = RewardTraining()
    """How iterations train the reward model further. What is not stated is as it was first trained."""
    resume_from: Annotated[Reference | None, Needs("checkpoint")] = None
    """A finished run of the same `model` to go on from. `steps` then counts from that run's start."""

    def stated(self, *, exclude: set[str] | None = None) -> Json:
        """In `retraining` even a default says something, since it overrides what is inherited."""
        overrides = self.model_dump(mode="json", exclude_unset=True, include={"retraining"}, exclude=exclude)
        return super().stated(exclude=exclude) | overrides

    @model_validator(mode="after")
    def _has_a_reward_model(self) -> Self:
        if self.supervision == "process" and not self.reward.model:
            raise ValueError(_PROCESS_HAS_A_MODEL[1])
        if self.iterations and not self.reward.model:
            raise ValueError(_ITERATES_A_MODEL[1])
        return self

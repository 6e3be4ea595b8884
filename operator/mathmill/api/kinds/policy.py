from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, model_validator

from mathmill.api.base import Schema, cluster_rules
from mathmill.api.generation import DatasetReferences, ModelReference
from mathmill.api.policies import WARMUP_FITS, HeldOut, PolicySettings
from mathmill.api.resource import Needs, Reference, Spec
from mathmill.api.rewards import Reward

SAMPLED_ONCE = ("rft", "dpo")
# The methods to which each of these fields means something.
_ONLY_FOR = {
    "sampler": SAMPLED_ONCE,
    "dpo": ("dpo",),
    "overlapSampling": ("onlineRft", "ppo"),
    **dict.fromkeys(("ppo", "klCoefficient", "clipRange", "updatesPerRound"), ("ppo",)),
}
_SUITS_METHOD = {
    name: (
        f"!has(self.{name}) || self.method in {list(its)}",
        f"{name} is only for method: {' or '.join(its)}",
    )
    for name, its in _ONLY_FOR.items()
}
_BY_RULE = (
    "self.method == 'ppo' || !has(self.reward) || !has(self.reward.model) && !has(self.reward.__function__)",
    "reward.model and reward.function are only for method: ppo",
)
_HAS_PAIRS = ("self.method != 'dpo' || self.?groupSize.orValue(2) > 1", "dpo needs a groupSize of 2 or more")


class DPO(Schema):
    """Direct preference optimisation."""

    beta: PositiveFloat = 5
    """β in −log σ(β·(h⁺ − h⁻)). h is a log-ratio averaged over length, so β is far above the usual 0.1."""


class PPO(Schema):
    """The value model, and generalised advantage estimation."""

    discount: float = Field(1, gt=0, le=1)
    """γ, by which each later token's reward counts less."""
    gae_lambda: float = Field(0.95, ge=0, le=1)
    """λ: at 0 an advantage rests on the value model alone, and at 1 on the rewards."""
    value_learning_rate: PositiveFloat | None = None
    """The value model's peak rate; by default, ten times the policy's."""


class PolicyRunSettings(PolicySettings):
    """The settings of the `train` step."""

    method: Literal["rft", "onlineRft", "dpo", "ppo"]
    """`rft` and `dpo` sample once, before training. `onlineRft` and `ppo` sample the live policy."""
    dpo: DPO = DPO()
    """For `dpo`."""
    ppo: PPO = PPO()
    """For `ppo`."""

    @property
    def has_reference(self) -> bool:
        return self.method == "dpo" or (self.method == "ppo" and self.kl_coefficient > 0)


class PolicySpec(PolicyRunSettings, Spec):
    """Trains a policy by rejection-sampling fine-tuning (RFT), Online RFT, DPO or PPO."""

    model_config = ConfigDict(
        json_schema_extra=cluster_rules(WARMUP_FITS, *_SUITS_METHOD.values(), _BY_RULE, _HAS_PAIRS)
    )

    kind = "PolicyRun"
    outputs = ("model", "metrics", "rollouts", "checkpoint")

    model: ModelReference
    """The policy to start from, which is also the reference of `dpo` and `ppo`."""
    problems: DatasetReferences = Field(min_length=1)
    """The problems to train on."""
    sampler: Annotated[Reference | None, Needs("model")] = None
    """For `rft` and `dpo`: another model whose outputs are trained on, which is distillation."""
    reward: Reward = Reward()
    """How outputs are scored."""
    held_out: HeldOut | None = None
    """Problems on which greedy accuracy is measured during the run."""
    resume_from: Annotated[Reference | None, Needs("checkpoint")] = None
    """A finished run of the same `model` and `method` to go on from. `steps` counts from that run's start."""

    @model_validator(mode="after")
    def _suits_its_method(self) -> Self:
        for name in self.model_dump(exclude_unset=True, exclude_none=True):
            if name in _ONLY_FOR and self.method not in _ONLY_FOR[name]:
                raise ValueError(_SUITS_METHOD[name][1])
        if self.method != "ppo" and (self.reward.model or self.reward.function):
            raise ValueError(_BY_RULE[1])
        if self.method == "dpo" and self.group_size < 2:
            raise ValueError(_HAS_PAIRS[1])
        return self

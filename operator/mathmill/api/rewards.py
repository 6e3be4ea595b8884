"""How a policy's outputs are scored."""

from typing import Annotated, Literal, Self

from pydantic import (
    ConfigDict,
    NonNegativeFloat,
    PositiveFloat,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from mathmill.api.base import Json, Schema, cluster_rules
from mathmill.api.resource import Needs, Reference

Supervision = Literal["outcome", "process"]
StrictFormat = Literal["boxed", "lastNumber"]

_SOMETHING_COUNTS = (
    "has(self.model) || has(self.__function__) || self.?rule.?weight.orValue(1.0) > 0.0",
    "rule.weight is 0, so it needs a model or a function",
)


class RuleReward(Schema):
    """Rewards an output that ends by itself with the right answer."""

    answer_format: StrictFormat = "boxed"
    """The answer is the last `\\boxed{}`, or the last number. Unset, a reward model's own format holds."""
    weight: NonNegativeFloat = 1
    """The reward for a right answer. Beside a `model` or `function`, it is 0 unless `rule` is given."""


class Weighted(Schema):
    weight: PositiveFloat = 1
    """What its score is multiplied by."""


class WeightedReference(Weighted, Reference):
    """An output of another resource, and its weight in the reward."""


class RewardWeights(Schema):
    """The reward as a step is told of it: the model and the function are among its inputs."""

    rule: RuleReward = RuleReward()
    """Compares the output's answer with the problem's. Its accuracy is logged whatever its weight."""
    model: Weighted | None = None
    function: Weighted | None = None


class Reward(RewardWeights):
    """How outputs are scored: by the weighted sum of any of these."""

    model_config = ConfigDict(json_schema_extra=cluster_rules(_SOMETHING_COUNTS))

    model: Annotated[WeightedReference | None, Needs("reward-model")] = None
    """A reward model, whose score is the chance that an output, or a step, is good."""
    function: Annotated[WeightedReference | None, Needs("function")] = None
    """A `RewardFunction`."""

    @model_validator(mode="before")
    @classmethod
    def _rule_counts_only_if_given(cls, stated: object) -> object:
        if isinstance(stated, dict) and (stated.get("model") or stated.get("function")):
            return {"rule": {"weight": 0}} | stated
        return stated

    @model_serializer(mode="wrap")
    def _given_rule_stays_given(self, dump: SerializerFunctionWrapHandler) -> Json:
        """Beside another reward, even a default says something."""
        stated: Json = dump(self)
        given = self.rule.model_dump(exclude_unset=True)
        return stated | {"rule": given | stated.get("rule", {})} if self.model or self.function else stated

    @model_validator(mode="after")
    def _something_counts(self) -> Self:
        if not (self.model or self.function or self.rule.weight):
            raise ValueError(_SOMETHING_COUNTS[1])
        return self

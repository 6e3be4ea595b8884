"""What the plans of GRPORun and PolicyRun share."""

from mathmill.api.base import Json
from mathmill.api.kinds.grpo import GRPOSpec
from mathmill.api.kinds.policy import PolicySpec
from mathmill.api.kinds.reward_model import RewardModelSettings
from mathmill.api.policies import PolicySettings
from mathmill.api.rewards import RewardWeights, RuleReward, Weighted
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product

OUTPUTS = ("model", "metrics", "rollouts", "checkpoint")


def policy_settings(spec: GRPOSpec | PolicySpec, planning: Planning, schema: type[PolicySettings]) -> Json:
    """Without the references in them, whose names must stay out of the fingerprint."""
    settings = planning.settings(schema)
    settings.get("heldOut", {}).pop("problems", None)
    references = {"model": spec.reward.model, "function": spec.reward.function}
    if weights := {name: Weighted(weight=one.weight) for name, one in references.items() if one}:
        settings["reward"] = RewardWeights(rule=rule_of(spec, planning), **weights).stated()
    return settings


def rule_of(spec: GRPOSpec | PolicySpec, planning: Planning) -> RuleReward:
    """Unless the spec says, answers are read as they were for the reward model's labels."""
    rule, reward_model = spec.reward.rule, reward_model_of(spec, planning)
    if reward_model is None or "answer_format" in rule.model_fields_set:
        return rule
    trained = RewardModelSettings.model_validate(planning.recipe(reward_model).settings)
    return rule.model_copy(update={"answer_format": trained.answer_format})


def problems_of(spec: GRPOSpec | PolicySpec, planning: Planning) -> list[Product]:
    return [planning.input(dataset, "dataset") for dataset in spec.problems]


def reward_model_of(spec: GRPOSpec | PolicySpec, planning: Planning) -> Product | None:
    return planning.input(spec.reward.model, "reward-model") if spec.reward.model else None


def policy_inputs(
    spec: GRPOSpec | PolicySpec,
    planning: Planning,
    policy: Product,
    reward_model: Product | None,
    *,
    has_reference: bool,
    resumes: bool = True,
) -> list[tuple[str, Product]]:
    inputs = [("policy", policy), *[("reference", policy)] * has_reference]
    inputs += [("problems", dataset) for dataset in problems_of(spec, planning)]
    if spec.resume_from and resumes:
        inputs.append(("checkpoint", planning.input(spec.resume_from, "checkpoint")))
    if reward_model:
        inputs.append(("reward-model", reward_model))
    if spec.reward.function:
        inputs.append(("reward-function", planning.input(spec.reward.function, "function")))
    if spec.held_out:
        inputs += [("held-out", planning.input(dataset, "dataset")) for dataset in spec.held_out.problems]
    return inputs

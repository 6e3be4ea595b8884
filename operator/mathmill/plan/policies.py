"""What the plans of GRPORun and PolicyRun share."""

from mathmill.api.base import Json
from mathmill.api.kinds.grpo import GRPOSpec
from mathmill.api.kinds.policy import PolicySpec
from mathmill.api.policies import PolicySettings
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product

OUTPUTS = ("model", "metrics", "rollouts", "checkpoint")


def policy_settings(planning: Planning, schema: type[PolicySettings]) -> Json:
    """Without the references in them, whose names must stay out of the fingerprint."""
    settings = planning.settings(schema)
    settings.get("heldOut", {}).pop("problems", None)
    for name in {"model", "function"} & (reward := settings.get("reward", {})).keys():
        reward[name] = {field: value for field, value in reward[name].items() if field == "weight"}
    return settings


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

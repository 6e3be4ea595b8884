"""Each iteration is steps of its own, so that all it makes is an output at once, and is reused."""

from mathmill.api.kinds.grpo import GRPOSettings, GRPOSpec
from mathmill.api.kinds.reward_model import RewardModelSettings
from mathmill.api.policies import Posing
from mathmill.api.validation import Fault, InvalidManifestError
from mathmill.plan.planning import Planning
from mathmill.plan.policies import (
    OUTPUTS,
    policy_inputs,
    policy_settings,
    problems_of,
    reward_model_of,
    rule_of,
)
from mathmill.plan.reward_models import overridden, plan_labels, plan_next_version, versions_up_to
from mathmill.plan.steps import Product
from mathmill.plan.training import model_step

TRAIN = model_step("grpo", "policies.grpo", OUTPUTS)


def plan(spec: GRPOSpec, planning: Planning) -> dict[str, Product]:
    policy, reward_model = planning.input(spec.model, "model"), reward_model_of(spec, planning)
    if reward_model is None:
        return _train(spec, planning, 0, policy, None)
    _check_supervision(spec, planning, reward_model)
    outputs: dict[str, Product] = {}
    made = {"reward-model": reward_model}
    for number in range(spec.iterations + 1):
        if number:
            made = _retrain(spec, planning, number, policy, made["reward-model"])
        made |= {"reference": policy} if spec.kl_coefficient else {}
        made |= _train(spec, planning, number, policy, made["reward-model"])
        outputs |= {f"{name}-{number}": product for name, product in made.items()}
        policy = made["model"]
    return {name: made[name] for name in spec.outputs} | (outputs if spec.iterations else {})


def _train(
    spec: GRPOSpec, planning: Planning, number: int, policy: Product, reward_model: Product | None
) -> dict[str, Product]:
    settings = policy_settings(spec, planning, GRPOSettings) | ({"iteration": number} if number else {})
    inputs = policy_inputs(
        spec, planning, policy, reward_model, has_reference=spec.kl_coefficient > 0, resumes=not number
    )
    return planning.step(f"train-{number}" if spec.iterations else "train", TRAIN, settings, inputs)


def _retrain(
    spec: GRPOSpec, planning: Planning, number: int, policy: Product, previous: Product
) -> dict[str, Product]:
    versions = versions_up_to(previous, planning)
    # The policy is asked and judged as it is in training.
    asked = spec.model_dump(include=set(Posing.model_fields)) | {
        "answerFormat": rule_of(spec, planning).answer_format
    }
    stated = overridden(versions[0].settings, spec.retraining.model_dump(exclude_unset=True))
    settings = RewardModelSettings.model_validate(stated | asked)
    problems = problems_of(spec, planning)
    labels = plan_labels(planning, f"label-{number}", settings, policy, problems, version=len(versions))
    made = plan_next_version(planning, (f"replay-{number}", f"reward-{number}"), settings, previous, labels)
    return {f"reward-{name}" if name in ("metrics", "report") else name: one for name, one in made.items()}


def _check_supervision(spec: GRPOSpec, planning: Planning, reward_model: Product) -> None:
    trained = planning.recipe(reward_model)
    if spec.supervision == "process" and trained.inputs and trained.settings.get("supervision") != "process":
        message = f"process needs a process reward model, but {reward_model.label} scores outcomes"
        raise InvalidManifestError([Fault(("spec", "supervision"), message)])

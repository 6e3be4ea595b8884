from mathmill.api.kinds.policy import SAMPLED_ONCE, PolicyRunSettings, PolicySpec
from mathmill.api.policies import Posing, SampleSettings
from mathmill.plan.planning import Planning
from mathmill.plan.policies import OUTPUTS, policy_inputs, policy_settings, problems_of, reward_model_of
from mathmill.plan.steps import Product
from mathmill.plan.training import model_step

SAMPLE = model_step("sample-outputs", "policies.sample", ("rollouts",))
_OFFLINE_OUTPUTS = tuple(name for name in OUTPUTS if name not in SAMPLE.outputs)
TRAIN = {
    "rft": model_step("rft", "policies.rft", _OFFLINE_OUTPUTS),
    "onlineRft": model_step("online-rft", "policies.rft", OUTPUTS),
    "dpo": model_step("dpo", "policies.dpo", _OFFLINE_OUTPUTS),
    "ppo": model_step("ppo", "policies.ppo", OUTPUTS),
}


def plan(spec: PolicySpec, planning: Planning) -> dict[str, Product]:
    policy, sampled = planning.input(spec.model, "model"), {}
    if spec.method in SAMPLED_ONCE:
        sampled = _sample(spec, planning, planning.input(spec.sampler, "model") if spec.sampler else policy)
    inputs = policy_inputs(
        spec, planning, policy, reward_model_of(spec, planning), has_reference=spec.has_reference
    )
    settings = policy_settings(spec, planning, PolicyRunSettings)
    return planning.step("train", TRAIN[spec.method], settings, [*inputs, *sampled.items()]) | sampled


def _sample(spec: PolicySpec, planning: Planning, sampler: Product) -> dict[str, Product]:
    """A step of its own, so that both methods, at any rate or length, train on the same outputs."""
    judged = {"answerFormat": spec.reward.rule.answer_format, "samples": spec.group_size}
    settings = SampleSettings.model_validate(planning.settings(Posing) | judged)
    inputs = [("policy", sampler), *(("problems", dataset) for dataset in problems_of(spec, planning))]
    return planning.step("sample", SAMPLE, settings.stated(), inputs)

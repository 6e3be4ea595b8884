from mathmill.api.kinds.grpo import GRPOSettings, GRPOSpec
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product
from mathmill.plan.training import training_step

TRAIN = training_step("grpo", GRPOSpec.outputs)


def plan(spec: GRPOSpec, planning: Planning) -> dict[str, Product]:
    model = planning.input(spec.model, "model")
    inputs = [("policy", model)]
    if spec.kl_coefficient:
        inputs.append(("reference", model))
    inputs += [("problems", planning.input(dataset, "dataset")) for dataset in spec.problems]
    if spec.resume_from:
        inputs.append(("checkpoint", planning.input(spec.resume_from, "checkpoint")))
    return planning.step("train", TRAIN, planning.settings(GRPOSettings), inputs)

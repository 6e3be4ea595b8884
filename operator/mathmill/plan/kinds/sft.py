from mathmill.api.kinds.sft import STEPS, SFTSettings, SFTSpec
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product
from mathmill.plan.tokens import plan_solutions, plan_tokenizer
from mathmill.plan.training import model_step, plan_training

TRAIN = model_step("sft", "training.sft", SFTSpec.outputs)


def plan(spec: SFTSpec, planning: Planning) -> dict[str, Product]:
    model = planning.input(spec.model, "model")
    tokenizer = plan_tokenizer(planning, model, for_chat=True)
    inputs = [("model", model), ("tokenizer", tokenizer)]
    for number, given in enumerate(spec.solutions, 1):
        dataset = planning.input(given, "dataset")
        inputs.append(
            ("samples", plan_solutions(planning, f"tokenize-{number}", tokenizer, dataset, given.prompt))
        )
    settings, total = planning.settings(SFTSettings), spec.steps or STEPS
    return plan_training(
        planning, TRAIN, settings, inputs, total=total, keep=spec.keep, resume_from=spec.resume_from
    )

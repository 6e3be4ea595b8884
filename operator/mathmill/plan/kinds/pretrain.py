from mathmill.api.kinds.pretrain import TEXT, PretrainSettings, PretrainSpec, StageSettings
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product
from mathmill.plan.tokens import plan_documents, plan_tokenizer
from mathmill.plan.training import model_step, plan_training

TRAIN = model_step("pretrain", "training.pretrain", PretrainSpec.outputs)


def plan(spec: PretrainSpec, planning: Planning) -> dict[str, Product]:
    model = planning.input(spec.model, "model")
    tokenizer = plan_tokenizer(planning, model, for_chat=False)
    sources = {source.name: source for stage in spec.all_stages for source in stage.mix}
    inputs = [("model", model)]
    for number, source in enumerate(sources.values(), 1):
        text = planning.input(source, TEXT.output_of(source.kind))
        inputs.append(("tokens", plan_documents(planning, f"tokenize-{number}", tokenizer, text)))
    stages = []
    for stage in spec.all_stages:
        weights = dict.fromkeys(sources, 0.0) | {source.name: source.weight for source in stage.mix}
        stages.append(
            StageSettings(steps=spec.steps_for(stage.tokens), weights=list(weights.values())).stated()
        )
    settings = planning.settings(PretrainSettings) | {"names": list(sources), "stages": stages}
    return plan_training(
        planning, TRAIN, settings, inputs, total=spec.steps, keep=spec.keep, resume_from=spec.resume_from
    )

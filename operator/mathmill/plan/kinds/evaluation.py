from collections.abc import Callable

from mathmill.api.base import Json
from mathmill.api.kinds.evaluation import CurveSettings, EvalSettings, EvalSpec, Shots
from mathmill.api.kinds.pretrain import PretrainSpec
from mathmill.api.resource import Key
from mathmill.api.validation import Fault, InvalidManifestError
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product, StepType
from mathmill.plan.training import LAUNCHER, kept_models

EVALUATE = StepType(
    "evaluate",
    "mathmill_workloads.evaluation.evaluate:run",
    EvalSpec.outputs,
    runs_model=True,
    launcher=LAUNCHER,
    needs_provenance=True,
)
CURVE = StepType("report-curve", "mathmill_workloads.evaluation.curve:run", ("report",))


def plan(spec: EvalSpec, planning: Planning) -> dict[str, Product]:
    settings, inputs = _protocol(spec, planning)

    def evaluate(name: str, model: Product) -> dict[str, Product]:
        return planning.step(name, EVALUATE, settings, [("model", model), *inputs])

    model = planning.input(spec.model, "model")
    if not spec.follow:
        return evaluate("evaluate", model)
    if spec.model.key in planning.outputs_of:
        return _follow(spec.model.key, planning, evaluate)
    # The run is missing or not valid. The steps that it had led to wait, so that none is stopped.
    earlier = planning.history.revisions.get(planning.resource.key)
    for name in dict.fromkeys([*(earlier.steps if earlier else ()), "evaluate", "curve"]):
        waiting = evaluate(name, model)
    return waiting


def _follow(
    run: Key, planning: Planning, evaluate: Callable[[str, Product], dict[str, Product]]
) -> dict[str, Product]:
    """Each model has the step that a plain EvalRun of it would have, so that the two share results."""
    trained = planning.outputs_of[run]
    if not (kept := kept_models(trained)):
        message = f"{run} keeps no checkpoints to follow. Set its spec.keep"
        raise InvalidManifestError([Fault(("spec", "follow"), message)])
    final = trained["model"]
    by_step = {at: evaluate(f"evaluate-{at}", model) for at, model in kept.items() if model is not final}
    settings = CurveSettings(kept=list(by_step), has_equal_batches=run.kind == PretrainSpec.kind)
    last = evaluate("evaluate", final)
    reports = [("report", made["report"]) for made in (*by_step.values(), last)]
    curve = planning.step("curve", CURVE, settings.stated(), [*reports, ("metrics", trained["metrics"])])
    if end := planning.progress_at(final):
        by_step[end] = last
    for at, made in by_step.items():
        if (step := made["report"].step) and step.results:
            planning.headline = {"step": at} | step.results[0][1].metrics
    # On one machine the run would otherwise take every turn until it ends.
    for step in planning.steps:
        step.is_urgent = True
    each = {f"{name}-step-{at}": product for at, made in by_step.items() for name, product in made.items()}
    return last | curve | each


def _protocol(spec: EvalSpec, planning: Planning) -> tuple[Json, list[tuple[str, Product]]]:
    """The step's settings, and all its inputs but the model."""
    benchmarks, examples, shots = [], list[tuple[str, Product]](), {}
    for benchmark in spec.benchmarks:
        benchmarks.append(("benchmark", dataset := planning.input(benchmark, "dataset")))
        if (few_shot := benchmark.few_shot or spec.few_shot) is None or few_shot.count == 0:
            continue
        given = len(examples) if few_shot.examples else None
        if few_shot.examples:
            examples.append(("examples", planning.input(few_shot.examples, "dataset")))
        shots[benchmark.name] = Shots(
            count=few_shot.count, preset=_preset(dataset, planning), given=given
        ).stated()
    settings = planning.settings(EvalSettings) | {"names": [benchmark.name for benchmark in spec.benchmarks]}
    scorer = (
        [("reward-model", planning.input(spec.reward_model, "reward-model"))] if spec.reward_model else []
    )
    return settings | ({"shots": shots} if shots else {}), benchmarks + examples + scorer


def _preset(dataset: Product, planning: Planning) -> str | None:
    recipe = planning.recipe(dataset)
    # One that was decontaminated has its preset a step earlier.
    imported = planning.recipe(before[0]) if (before := recipe.inputs_as("dataset")) else recipe
    return imported.settings.get("preset")

from mathmill.api.base import Json
from mathmill.api.kinds.evaluation import EvalSettings, EvalSpec, Shots
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product, StepType
from mathmill.plan.training import LAUNCHER

EVALUATE = StepType(
    "evaluate",
    "mathmill_workloads.evaluation.evaluate:run",
    EvalSpec.outputs,
    runs_model=True,
    launcher=LAUNCHER,
)


def plan(spec: EvalSpec, planning: Planning) -> dict[str, Product]:
    settings, inputs = _protocol(spec, planning)
    return planning.step(
        "evaluate", EVALUATE, settings, [("model", planning.input(spec.model, "model")), *inputs]
    )


def _protocol(spec: EvalSpec, planning: Planning) -> tuple[Json, list[tuple[str, Product]]]:
    """The step's settings, and all its inputs but the model."""
    benchmarks, examples, shots = [], list[tuple[str, Product]](), {}
    for benchmark in spec.benchmarks:
        benchmarks.append(("benchmark", dataset := planning.input(benchmark, "dataset")))
        if (few_shot := benchmark.few_shot or spec.few_shot) is None:
            continue
        given = len(examples) if few_shot.examples else None
        if few_shot.examples:
            examples.append(("examples", planning.input(few_shot.examples, "dataset")))
        shots[benchmark.name] = Shots(
            count=few_shot.count, preset=_preset(dataset, planning), given=given
        ).stated()
    settings = planning.settings(EvalSettings) | {"names": [benchmark.name for benchmark in spec.benchmarks]}
    return settings | ({"shots": shots} if shots else {}), benchmarks + examples


def _preset(dataset: Product, planning: Planning) -> str | None:
    recipe = planning.recipe(dataset)
    # One that was decontaminated has its preset a step earlier.
    imported = planning.recipe(before[0]) if (before := recipe.inputs_as("dataset")) else recipe
    return imported.settings.get("preset")

from mathmill.api.kinds.evaluation import EvalSettings, EvalSpec
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product, StepType

EVALUATE = StepType(
    "evaluate", "mathmill_workloads.evaluation.evaluate:run", EvalSpec.outputs, runs_model=True
)


def plan(spec: EvalSpec, planning: Planning) -> dict[str, Product]:
    inputs = [("model", planning.input(spec.model, "model"))]
    inputs += [("benchmark", planning.input(dataset, "dataset")) for dataset in spec.benchmarks]
    names = [dataset.name for dataset in spec.benchmarks]
    return planning.step("evaluate", EVALUATE, planning.settings(EvalSettings) | {"names": names}, inputs)

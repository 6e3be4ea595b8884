from mathmill.api.kinds.dataset import DatasetSettings, DatasetSpec
from mathmill.plan.imports import plan_import
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product, StepType

IMPORT = StepType("import-dataset", "mathmill_workloads.imports.dataset:run", DatasetSpec.outputs)


def plan(spec: DatasetSpec, planning: Planning) -> dict[str, Product]:
    return plan_import(spec, planning, IMPORT, planning.settings(DatasetSettings))

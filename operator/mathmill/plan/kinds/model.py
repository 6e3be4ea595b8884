from mathmill.api.kinds.model import ModelSettings, ModelSpec
from mathmill.plan.imports import plan_import
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product, StepType

IMPORT = StepType("import-model", "mathmill_workloads.imports.model:run", ModelSpec.outputs)


def plan(spec: ModelSpec, planning: Planning) -> dict[str, Product]:
    return plan_import(spec, planning, IMPORT, planning.settings(ModelSettings))

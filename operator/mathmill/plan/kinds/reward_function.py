from mathmill.api.kinds.reward_function import FunctionSettings, RewardFunctionSpec
from mathmill.plan.imports import plan_import
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product, StepType

IMPORT = StepType("import-function", "mathmill_workloads.imports.function:run", RewardFunctionSpec.outputs)


def plan(spec: RewardFunctionSpec, planning: Planning) -> dict[str, Product]:
    return plan_import(spec, planning, IMPORT, planning.settings(FunctionSettings))

"""Each kind's plan, in a module with the same name as its spec's."""

import importlib

from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product


def plan_steps(planning: Planning) -> dict[str, Product]:
    spec = planning.resource.spec
    module = importlib.import_module(type(spec).__module__.replace(".api.", ".plan."))
    outputs: dict[str, Product] = module.plan(spec, planning)
    return outputs

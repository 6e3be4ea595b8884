"""A run that keeps checkpoints is a chain of steps, so that each is an output as soon as it is made."""

from collections.abc import Mapping, Sequence

from mathmill.api.base import Json
from mathmill.api.resource import Reference
from mathmill.api.training import KEPT_OUTPUTS, Keep
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product, StepType

LAUNCHER = "mathmill_workloads.distributed.launch:launch"
Inputs = Sequence[tuple[str, Product]]


def model_step(name: str, module: str, outputs: tuple[str, ...]) -> StepType:
    return StepType(name, f"mathmill_workloads.{module}:run", outputs, runs_model=True, launcher=LAUNCHER)


def plan_training(
    planning: Planning,
    step_type: StepType,
    settings: Json,
    inputs: Inputs,
    *,
    total: int,
    keep: Keep,
    resume_from: Reference | None,
) -> dict[str, Product]:
    before = [("checkpoint", planning.input(resume_from, "checkpoint"))] if resume_from else []
    # Until the checkpoint is made, it is not known which kept steps lie behind it.
    start = (planning.progress_at(before[0][1]) or 0) if before else 0
    kept: dict[str, Product] = {}
    steps = [step for step in keep.up_to(total) if step > start]
    for until in (step for step in steps if step < total):
        made = planning.step(f"train-{until}", step_type, settings | {"until": until}, [*inputs, *before])
        kept |= {f"{name}-step-{until}": made[name] for name in KEPT_OUTPUTS}
        before = [(name, made[name]) for name in ("checkpoint", "metrics")]
    made = planning.step("train", step_type, settings, [*inputs, *before])
    return made | kept | {f"{name}-step-{total}": made[name] for name in KEPT_OUTPUTS if total in steps}


def kept_models(outputs: Mapping[str, Product]) -> dict[int, Product]:
    """Of a run's outputs, by optimiser step."""
    names = (name.partition("model-step-") for name in outputs)
    return {int(step): outputs[prefix + step] for _, prefix, step in names if prefix}

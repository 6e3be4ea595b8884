"""The steps that make a version of a reward model, for a RewardModelRun or an iteration of GRPO."""

from collections.abc import Sequence

from mathmill.api.base import Json
from mathmill.api.kinds.reward_model import LabelSettings, ReplaySettings, RewardModelSettings
from mathmill.plan.planning import Planning, Recipe
from mathmill.plan.steps import Product, StepType
from mathmill.plan.training import model_step

LABEL = model_step("label-outputs", "rewards.label", ("labels",))
MERGE = StepType("merge-labels", "mathmill_workloads.rewards.merge:run", ("labels",))
REPLAY = StepType("replay-labels", "mathmill_workloads.rewards.replay:run", ("replay",))
TRAIN = model_step("reward-model", "rewards.train", ("reward-model", "metrics", "report"))


def versions_up_to(reward_model: Product, planning: Planning) -> list[Recipe]:
    """How each version was trained, the newest first."""
    recipes = [planning.recipe(reward_model)]
    while earlier := recipes[-1].inputs_as("previous"):
        recipes.append(planning.recipe(earlier[0]))
    return recipes


def overridden(inherited: Json, stated: Json) -> Json:
    return inherited | {
        name: overridden(inherited.get(name, {}), value) if isinstance(value, dict) else value
        for name, value in stated.items()
    }


def plan_labels(
    planning: Planning,
    name: str,
    settings: RewardModelSettings,
    policy: Product,
    problems: Sequence[Product],
    *,
    version: int,
) -> Product:
    stated = settings.model_dump() | settings.labelling.model_dump() | {"version": version}
    used = {str(field.alias) for field in LabelSettings.model_fields.values()}
    if settings.supervision == "outcome":
        used -= {"continuations", "stepSeparators"}
    labelling = LabelSettings.model_validate({field: stated[field] for field in used})
    inputs = [("policy", policy), *(("problems", dataset) for dataset in problems)]
    return planning.step(name, LABEL, labelling.stated(), inputs)["labels"]


def plan_next_version(
    planning: Planning,
    names: tuple[str, str],
    settings: RewardModelSettings,
    previous: Product,
    labels: Product,
) -> dict[str, Product]:
    """`names` are those of the steps that draw the replay sample and train."""
    made = {"labels": labels}
    if settings.replay:
        history = [("history", recipe.input("labels")) for recipe in versions_up_to(previous, planning)]
        replay = ReplaySettings(
            share=settings.replay,
            held_out=settings.held_out,
            supervision=settings.supervision,
            seed=planning.resource.spec.seed,
        )
        made |= planning.step(names[0], REPLAY, replay.stated(), [("labels", labels), *history])
    return made | planning.step(names[1], TRAIN, settings.stated(), [("previous", previous), *made.items()])

from mathmill.api.kinds.reward_model import RewardModelSettings, RewardModelSpec
from mathmill.api.validation import Fault, InvalidManifestError
from mathmill.plan.planning import Planning, Recipe
from mathmill.plan.reward_models import (
    MERGE,
    TRAIN,
    overridden,
    plan_labels,
    plan_next_version,
    versions_up_to,
)
from mathmill.plan.steps import Product


def plan(spec: RewardModelSpec, planning: Planning) -> dict[str, Product]:
    previous = planning.input(spec.previous, "reward-model") if spec.previous else None
    versions = versions_up_to(previous, planning) if previous else []
    inherited = versions[0].settings if versions else {}
    settings = RewardModelSettings.model_validate(
        overridden(inherited, planning.settings(RewardModelSettings))
    )
    if previous and versions[0].inputs:
        _check_inherited(RewardModelSettings.model_validate(inherited), settings)

    sources = [planning.input(dataset, "dataset") for dataset in spec.labels]
    if spec.policy:
        policy = planning.input(spec.policy, "model")
        problems = [planning.input(dataset, "dataset") for dataset in spec.problems]
        if previous and not versions[0].inputs:  # Nothing may start before the settings are known.
            policy = previous
        elif not problems:
            problems = _earlier_problems(versions, planning)
        sources.append(plan_labels(planning, "label", settings, policy, problems, version=len(versions)))
    labels = sources[0]
    if len(sources) > 1:
        labels = planning.step("merge", MERGE, {}, [("labels", one) for one in sources])["labels"]

    if previous:
        return plan_next_version(planning, ("replay", "train"), settings, previous, labels)
    assert spec.model
    inputs = [("model", planning.input(spec.model, "model")), ("labels", labels)]
    return planning.step("train", TRAIN, settings.stated(), inputs) | {"labels": labels}


def _check_inherited(before: RewardModelSettings, now: RewardModelSettings) -> None:
    if now.supervision != before.supervision:
        message = f"must be {before.supervision}, as in spec.previous"
        raise InvalidManifestError([Fault(("spec", "supervision"), message)])
    if now.held_out > before.held_out:
        message = f"must be at most {before.held_out}, since spec.previous was trained on the other questions"
        raise InvalidManifestError([Fault(("spec", "heldOut"), message)])


def _earlier_problems(versions: list[Recipe], planning: Planning) -> list[Product]:
    for version in versions:
        labelled = planning.recipe(version.input("labels"))
        for recipe in (labelled, *map(planning.recipe, labelled.inputs_as("labels"))):
            if problems := recipe.inputs_as("problems"):
                return problems
    raise InvalidManifestError(
        [Fault(("spec", "problems"), "is needed, since spec.previous sampled on none")]
    )

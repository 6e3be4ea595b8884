"""An EvalRun that follows a run, and what an evaluation is told of its model's training."""

import pytest

from mathmill.api.status import Progress
from mathmill.api.step import StepDescription
from mathmill.api.validation import InvalidManifestError, parse_resource
from mathmill.plan.planner import Planner
from support.manifests import (
    dataset,
    documents,
    evaluation,
    fine_tuning,
    grpo,
    model,
    pretraining,
    ref,
    solutions,
)
from support.world import key

RUN, FOLLOWER = "PretrainRun/continued", "EvalRun/after"
TEXT = documents("text", "s3://data/text.jsonl")


@pytest.fixture
def following(world):
    world.apply(
        model(), dataset(), TEXT, pretraining(keep={"every": 2}), evaluation(model=ref(RUN), follow=True)
    )
    world.settle(until=f"{RUN}:train-2")
    return world


def finish(world, step, **fields):
    result = world.work(folder := world.begin(step))
    world.store.write(folder.result, result.model_copy(update=fields).to_bytes())
    return [folder.fingerprint, *(made.digest for made in world.end(folder).outputs.values())]


def test_each_model_is_evaluated_at_once_and_the_planner_keeps_up(following):
    planner = Planner()
    for resource in following.resources.values():
        planner.put(resource.key, resource)

    def advance(step, **fields):
        planner.replan(following.ledger.history())
        assert following.ready()[0] == step
        planner.touch(finish(following, step, **fields))
        planner.replan(following.ledger.history())
        plan, fresh = planner.plans[key(FOLLOWER)], following.decide().plans[key(FOLLOWER)]
        assert (plan.fingerprints, plan.headline) == (fresh.fingerprints, fresh.headline)
        return following.status(FOLLOWER)

    for step in (2, 4):
        advance(f"{RUN}:train-{step}")
        status = advance(f"{FOLLOWER}:evaluate-{step}", metrics={"accuracy": step / 10})
        assert (status.message, status.metrics) == (
            f"waiting for {RUN}",
            {"step": step, "accuracy": step / 10},
        )
        assert list(status.outputs)[-2:] == [f"report-step-{step}", f"samples-step-{step}"]
    advance(f"{RUN}:train", progress=Progress(step=6, total=6))
    advance(f"{FOLLOWER}:evaluate", metrics={"accuracy": 1})
    status = advance(f"{FOLLOWER}:curve")
    assert (status.phase, status.metrics) == ("Succeeded", {"step": 6, "accuracy": 1})
    assert status.outputs["samples"].digest == status.outputs["samples-step-6"].digest
    assert status.outputs["report"].digest != status.outputs["report-step-6"].digest

    following.apply(
        evaluation("kept", model=ref(RUN, output="model-step-4")), evaluation("final", model=ref(RUN))
    )
    assert following.ready() == []
    assert following.digest("EvalRun/kept") == status.outputs["report-step-4"].digest


def test_a_step_goes_on_while_its_run_is_missing(following):
    finish(following, f"{RUN}:train-2")
    following.begin(f"{FOLLOWER}:evaluate-2")
    following.delete(RUN)
    assert following.decide().stop == []
    assert following.status(FOLLOWER).message == f"waiting for {RUN}, which does not exist"


def test_a_run_that_keeps_nothing_cannot_be_followed(world):
    world.apply(model(), dataset(), TEXT, pretraining(), evaluation(model=ref(RUN), follow=True))
    assert f"spec.follow: {RUN} keeps no checkpoints" in world.status(FOLLOWER).message


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (ref("GRPORun/tuned"), "a PretrainRun or an SFTRun"),
        (ref(RUN, output="model-step-2"), "no digest or output"),
        (ref(RUN, digest="sha256:" + "0" * 64), "no digest or output"),
    ],
)
def test_what_cannot_be_followed_is_refused(reference, words):
    with pytest.raises(InvalidManifestError, match=words):
        parse_resource(evaluation(model=reference, follow=True))


def test_an_evaluation_is_told_of_all_that_its_model_was_trained_on_and_no_more(world):
    stages = [
        {"tokens": 160, "mix": [ref("Dataset/text"), ref("Dataset/watched", weight=0)]},
        {"tokens": 160, "mix": [ref("Dataset/later")]},
    ]
    world.apply(
        model(),
        dataset(),
        dataset("asked", "s3://data/asked.jsonl", decontaminate=[ref("Dataset/sums")]),
        solutions(),
        *(documents(name, f"s3://data/{name}.jsonl") for name in ("text", "watched", "later")),
        pretraining(stages=stages, keep={"steps": [2]}),
        fine_tuning(model=ref(RUN, output="model-step-2")),
        grpo(model=ref("SFTRun/instructed"), problems=[ref("Dataset/asked")]),
    ).settle()
    tuned, asked = world.digest("GRPORun/tuned"), world.digest("Dataset/asked")
    world.delete("GRPORun/tuned")
    world.delete("SFTRun/instructed")
    world.apply(solutions(uri="s3://data/edited.jsonl")).settle()

    world.apply(evaluation(model=ref("GRPORun/tuned", digest=tuned)))
    folder = world.begin(f"{FOLLOWER}:evaluate")
    told = StepDescription.model_validate_json(world.store.read(folder.description)).provenance
    assert [(one.label, one.type, one.is_whole_source) for one in told.trained_on] == [
        ("Dataset/asked", "problems", False),
        ("Dataset/worked v1", "solutions", False),
        ("Dataset/text", "documents", True),
    ]
    assert told.trained_on[0].artifact.digest == asked
    assert told.trained_on[2].source and list(told.benchmark_sources) == ["sums"]

"""Kept checkpoints, and what tokenising is reused for."""

import pytest

from mathmill.api.status import Progress
from mathmill.api.step import StepResult
from mathmill.api.validation import InvalidManifestError, parse_resource
from mathmill.lineage.graph import trace
from mathmill.plan.steps import Made
from mathmill.store import artifacts
from support.manifests import dataset, documents, evaluation, fine_tuning, model, pretraining, ref, solutions
from support.world import key

RUN = "PretrainRun/continued"


@pytest.fixture
def prepared(world):
    world.apply(model(), dataset(), documents("text", "s3://data/text.jsonl"), pretraining(keep={"every": 2}))
    while steps := [step for step in world.ready() if ":train" not in step]:
        finish(world, steps[0])
    return world


def finish(world, step, **fields):
    result = world.work(folder := world.begin(step))
    world.store.write(folder.result, result.model_copy(update=fields).to_bytes())
    world.end(folder)


def test_a_kept_checkpoint_can_be_used_while_the_run_goes_on(prepared):
    prepared.apply(evaluation(model=ref(RUN, output="model-step-2")))
    assert prepared.ready() == [f"{RUN}:train-2"]
    finish(prepared, f"{RUN}:train-2")
    assert prepared.ready() == [f"{RUN}:train-4", "EvalRun/after:evaluate"]
    assert list(prepared.status(RUN).outputs) == ["model-step-2", "checkpoint-step-2"]
    for step in ("train-4", "train"):
        finish(prepared, f"{RUN}:{step}")
    outputs = prepared.status(RUN).outputs
    assert outputs["model-step-6"].digest == outputs["model"].digest != outputs["model-step-4"].digest


def test_a_branch_keeps_only_what_lies_ahead_and_tokenises_nothing_again(prepared):
    prepared.apply(pretraining("branch", keep={"every": 1}, resumeFrom=ref(RUN, output="checkpoint-step-4")))
    for step in (2, 4):
        finish(prepared, f"{RUN}:train-{step}", progress=Progress(step=step, total=6))
    assert prepared.ready() == [f"{RUN}:train", "PretrainRun/branch:train-5"]


def test_compute_for_train_covers_every_stretch(prepared):
    prepared.apply(
        pretraining(keep={"steps": [3]}, compute={"steps": {"train": {"gpus": 8}, "tokenize": {"cpu": 4}}})
    )
    steps = prepared.decide().plans[key(RUN)].steps
    assert [(step.name, step.compute.gpus, step.compute.cpu) for step in steps] == [
        ("tokenizer", 0, None),
        ("tokenize-1", 0, "4"),
        ("train-3", 8, None),
        ("train", 8, None),
    ]


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (
            evaluation(model=ref(RUN, output="model-step-3")),
            "no output model-step-3. Choose from: checkpoint,",
        ),
        (evaluation(model=ref(RUN, output="checkpoint-step-2")), "must be model, not checkpoint-step-2"),
        (fine_tuning(resumeFrom=ref(RUN)), "must be SFTRun"),
        (
            fine_tuning(solutions=[ref("Dataset/sums")]),
            "needs type: solutions, but Dataset/sums has problems",
        ),
        (
            pretraining(
                "other", stages=[{"tokens": 80, "mix": [ref("Dataset/text"), ref("Dataset/worked")]}]
            ),
            "spec.stages[0].mix[1]: needs type: documents",
        ),
    ],
)
def test_a_wrong_reference_says_what_is_wrong(prepared, manifest, words):
    prepared.apply(solutions(), manifest)
    assert words in prepared.status(f"{manifest['kind']}/{manifest['metadata']['name']}").message


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (pretraining(keep={"steps": [7]}), "beyond the run's 6"),
        (pretraining(tokens=80 * 101, keep={"every": 1}), "more than 100"),
        (pretraining(mix=[ref("Dataset/a"), ref("CorpusIteration/a")]), "two sources are named a"),
        (fine_tuning(steps=None, epochs=1, keep={"every": 2}), "keep needs the run's length as steps"),
    ],
)
def test_impossible_runs_are_refused(manifest, words):
    with pytest.raises(InvalidManifestError, match=words):
        parse_resource(manifest)


@pytest.mark.parametrize("is_its_own", [True, False])
def test_a_run_that_diverged_goes_on_from_the_checkpoint_that_it_left(prepared, tmp_path, is_its_own):
    folder = prepared.begin(f"{RUN}:train-2")
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / "weights").write_text("good")
    place = f"{folder.checkpoints}/1" if is_its_own else "steps/other/1/checkpoints/1"
    left = artifacts.publish(prepared.store, place, tmp_path / "state")
    failure = StepResult(outcome="failed", outputs={"checkpoint": left}, progress=Progress(step=1, total=6))
    prepared.store.write(folder.result, failure.to_bytes())
    assert prepared.end(folder).outcome == ("failed" if is_its_own else "crashed")
    if is_its_own:
        prepared.apply(pretraining(keep={"every": 1}, resumeFrom=ref(RUN, digest=left.digest)))
        finish(prepared, f"{RUN}:train-2")
        digest = prepared.status(RUN).outputs["model-step-2"].digest
        made = Made(digest, prepared.ledger.history().artifacts[digest].made_by)
        edges = trace(prepared.ledger, key(RUN), [made], downstream=False).edges
        assert (left.digest, "checkpoint") in [(edge.source, edge.role) for edge in edges]

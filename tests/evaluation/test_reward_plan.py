"""What an EvalRun with a reward model plans, and is told."""

from mathmill.api.step import StepDescription
from support.manifests import (
    dataset,
    documents,
    evaluation,
    grpo,
    manifest,
    model,
    pretraining,
    ref,
    reward_model,
)

JUDGE = ref("RewardModelRun/judge")


def labels(name, **spec):
    return manifest("Dataset", name, type="labels", source={"uri": f"s3://data/{name}.jsonl"}, **spec)


def told(world, step="evaluate"):
    folder = world.begin(f"EvalRun/after:{step}")
    return StepDescription.model_validate_json(world.store.read(folder.description))


def test_an_evaluation_is_told_what_only_its_reward_model_was_trained_on(world):
    world.apply(
        model(),
        dataset(),
        dataset("asked", "s3://data/asked.jsonl"),
        labels("old"),
        labels("new", decontaminate=[ref("Dataset/sums")]),
        reward_model(
            "first", problems=[ref("Dataset/asked"), ref("Dataset/sums")], labels=[ref("Dataset/old")]
        ),
        reward_model(previous=ref("RewardModelRun/first"), labels=[ref("Dataset/new")]),
        grpo(),
    ).settle()
    provenance = told(world.apply(evaluation(rewardModel=JUDGE))).provenance
    assert [one.label for one in provenance.trained_on] == ["Dataset/sums"]
    assert {(one.label, one.type) for one in provenance.reward_model_trained_on} == {
        ("Dataset/new", "labels"),
        ("Dataset/old", "labels"),
        ("Dataset/asked", "problems"),
    }


def test_a_policy_counts_as_trained_on_the_labels_of_its_reward_model(world):
    judge = reward_model(policy=None, problems=[], labels=[ref("Dataset/old")])
    world.apply(model(), dataset(), labels("old"), judge, grpo(reward={"model": JUDGE})).settle()
    provenance = told(world.apply(evaluation())).provenance
    assert [one.label for one in provenance.trained_on] == ["Dataset/sums", "Dataset/old"]
    assert provenance.reward_model_trained_on is None


def test_each_followed_model_is_scored_by_the_reward_model(world):
    text = documents("text", "s3://data/text.jsonl")
    world.apply(model(), dataset(), text, pretraining(keep={"every": 2}), reward_model()).settle()
    world.apply(evaluation(model=ref("PretrainRun/continued"), follow=True, rewardModel=JUDGE))
    description = told(world, "evaluate-2")
    assert description.inputs[-1].artifact.digest == world.digest("RewardModelRun/judge")
    assert "rewardModel" not in description.settings

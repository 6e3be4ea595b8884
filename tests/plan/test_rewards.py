"""Versions of reward models, iterations of GRPO, and what the methods share."""

import pytest

from mathmill.api.validation import parse_resource
from mathmill.lineage.graph import trace
from mathmill.plan.steps import Made
from support.manifests import (
    dataset,
    evaluation,
    grpo,
    iterative,
    manifest,
    model,
    policy_run,
    ref,
    reward_model,
)
from support.world import key

RUN, JUDGE = "GRPORun/tuned", "RewardModelRun/judge"


@pytest.fixture
def judged(world):
    world.apply(model(), dataset(), reward_model(supervision="process", epochs=3))
    world.settle()
    return world


def steps_of(world, target):
    return {step.name: step for step in world.decide().plans[key(target)].steps}


def edges_into(world, target, output):
    """As (role, resource and output) pairs."""
    digest = world.status(target).outputs[output].digest
    root = Made(digest, world.ledger.history().artifacts[digest].made_by)
    graph = trace(world.ledger, key(target), [root], downstream=False)
    names = {node.id: f"{node.name} {node.output}" for node in graph.nodes}
    return [(edge.role, names[edge.source]) for edge in graph.edges if edge.target == digest]


def test_each_iteration_has_its_own_artifacts_and_edges(judged):
    judged.apply(iterative())
    later = [f"{step}-{number}" for number in (1, 2) for step in ("label", "replay", "reward", "train")]
    assert judged.settle() == [f"{RUN}:{step}" for step in ("train-0", *later)]
    assert edges_into(judged, RUN, "model-2") == [
        ("policy", "tuned model-1"),
        ("reference", "tuned model-1"),
        ("problems", "sums dataset"),
        ("reward-model", "tuned reward-model"),
    ]
    assert edges_into(judged, RUN, "reward-model-2") == [
        ("previous", "tuned reward-model-1"),
        ("labels", "tuned labels-2"),
        ("replay", "tuned replay-2"),
    ]
    assert edges_into(judged, RUN, "replay-2")[1:] == [
        ("history", "tuned labels-1"),
        ("history", "judge labels"),
    ]
    assert edges_into(judged, RUN, "labels-1")[0] == ("policy", "tuned model-0")
    digests = {name: output.digest for name, output in judged.status(RUN).outputs.items()}
    assert digests["reference-0"] == judged.digest("Model/base")
    assert digests["reference-2"] == digests["model-1"]
    assert digests["reward-model-0"] == judged.digest(JUDGE)
    assert (digests["model"], digests["reward-model"]) == (digests["model-2"], digests["reward-model-2"])


def test_raising_iterations_reuses_the_finished_ones(judged):
    for iterations, count in ((0, 1), (1, 4), (3, 8), (2, 0)):
        judged.apply(iterative(iterations=iterations))
        assert len(judged.settle()) == count
    assert judged.status(RUN).outputs["model"].version == 4


def test_an_iteration_can_be_used_while_the_run_goes_on(judged):
    judged.apply(iterative(), evaluation(model=ref(RUN, output="model-0")))
    assert "EvalRun/after:evaluate" in judged.settle(until=f"{RUN}:label-1")


def test_iterations_inherit_the_training_but_ask_as_the_policy_is_asked(judged):
    judged.apply(iterative(prompt="{question}?", retraining={"epochs": 1, "labelling": {"continuations": 2}}))
    steps = steps_of(judged, RUN)
    assert steps["label-2"].settings == {
        "prompt": "{question}?",
        "sampling": {"maxTokens": 4},
        "answerFormat": "lastNumber",
        "supervision": "process",
        "samples": 48,
        "continuations": 2,
        "version": 2,
    }
    assert "epochs" not in steps["reward-2"].settings  # 1 is the default, and overrides the inherited 3.
    assert steps["reward-2"].settings["optimizer"] == {"learningRate": 0.01}
    assert steps["replay-2"].settings["share"] == 0.1


def test_a_later_version_waits_for_its_settings_and_then_inherits_them(world):
    world.apply(model(), dataset(), reward_model("next", previous=ref(JUDGE), policy=ref("Model/base")))
    assert not any("next" in step for step in world.settle())
    world.apply(reward_model(supervision="process"))
    world.settle()
    assert edges_into(world, "RewardModelRun/next", "labels")[1] == ("problems", "sums dataset")
    assert (
        steps_of(world, "RewardModelRun/next")["train"].settings == steps_of(world, JUDGE)["train"].settings
    )


def test_a_pinned_version_brings_its_history(judged):
    pinned = ref(JUDGE, digest=judged.digest(JUDGE))
    del judged.resources[key(JUDGE)]
    own = manifest("Dataset", "own", type="labels", source={"uri": "s3://data/own.jsonl"})
    judged.apply(
        own, reward_model("next", previous=pinned, policy=ref("Model/base"), labels=[ref("Dataset/own")])
    )
    assert judged.settle()[-3:] == [f"RewardModelRun/next:{step}" for step in ("merge", "replay", "train")]
    assert ("history", "judge labels") in edges_into(judged, "RewardModelRun/next", "replay")


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"supervision": "outcome"}, "must be process"), ({"heldOut": 0.3}, "must be at most 0.25")],
)
def test_a_later_version_cannot_change_what_was_scored_or_held_out(judged, changes, words):
    judged.apply(reward_model("next", previous=ref(JUDGE), policy=ref("Model/base"), **changes))
    assert words in judged.status("RewardModelRun/next").message


def test_process_supervision_needs_a_process_reward_model(world):
    world.apply(model(), dataset(), reward_model(), iterative(supervision="process"))
    assert "RewardModelRun/judge scores outcomes" in world.status(RUN).message


def test_names_stay_out_of_the_fingerprint_but_weights_do_not(judged):
    judged.apply(reward_model("twin", supervision="process", epochs=3), dataset("same"))

    def fingerprint(judge=JUDGE, held_out="Dataset/sums", **more):
        judged.apply(grpo(reward={"model": ref(judge)} | more, heldOut={"problems": [ref(held_out)]}))
        judged.settle()
        return steps_of(judged, RUN)["train"].fingerprint

    assert (
        fingerprint() == fingerprint("RewardModelRun/twin", "Dataset/same") == fingerprint(rule={"weight": 0})
    )
    assert len({fingerprint(), fingerprint(rule={}), fingerprint(model=ref(JUDGE, weight=2))}) == 3


@pytest.mark.parametrize(("rule", "weight"), [({}, 0), ({"rule": {}}, 1), ({"rule": {"weight": 0.5}}, 0.5)])
def test_beside_a_model_the_rule_counts_only_if_it_is_given(rule, weight):
    spec = parse_resource(grpo(reward={"model": ref(JUDGE)} | rule)).spec
    assert spec.reward.rule.weight == weight
    assert type(spec).model_validate(spec.stated()) == spec


@pytest.mark.parametrize(
    ("rule", "read_as"), [({}, "lastNumber"), ({"rule": {"answerFormat": "boxed"}}, None)]
)
def test_answers_are_read_as_for_the_reward_models_labels_unless_the_rule_says(judged, rule, read_as):
    judged.apply(run := iterative(reward={"model": ref(JUDGE)} | rule))
    steps = steps_of(judged, RUN)
    assert steps["label-2"].settings.get("answerFormat") == read_as
    assert steps["train-0"].settings["reward"].get("rule", {}).get("answerFormat") == read_as
    assert ("answerFormat" in parse_resource(run).spec.stated()["reward"]["rule"]) == bool(rule)


def test_rft_and_dpo_share_their_samples_at_any_rate(world):
    world.apply(model(), dataset(), policy_run("rft", "a"), policy_run("dpo", "b", optimizer={}, steps=2))
    assert sum(step.endswith(":sample") for step in world.settle()) == 1
    world.apply(model("teacher", "hf://org/big"), policy_run("rft", "c", sampler=ref("Model/teacher")))
    world.settle()
    assert edges_into(world, "PolicyRun/c", "rollouts")[0] == ("policy", "teacher model")
    assert edges_into(world, "PolicyRun/c", "model")[0] == ("policy", "base model")

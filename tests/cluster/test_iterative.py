"""Iterative GRPO in real pods."""

import json

import pytest

from support.command import Command
from support.manifests import dataset, iterative, manifest, model, ref, reward_model
from support.platform.api import eventually

pytestmark = pytest.mark.slow
RUN = "GRPORun/tuned"


def lineage(command):
    graph = json.loads(command("lineage", RUN, "-o", "json"))
    # A source is pinned one way on a disk, and another in a store.
    names = {one["id"]: (one["name"], one["output"], one["id"]) for one in graph["nodes"] if one["version"]}
    return {
        (names[edge["source"]], edge["role"], names[edge["target"]])
        for edge in graph["edges"]
        if edge["role"] != "source"
    }


def test_with_a_pod_lost_in_each_step_it_has_the_lineage_of_an_unbroken_local_run(researcher):
    (researcher.folder / "brief.py").write_text("def reward(tokens):\n    return -tokens\n")
    compute = {"compute": {"cpu": 1, "gpus": 0, "checkpointSeconds": 0.5}}
    tuned = iterative(**compute)
    tuned["spec"]["reward"] |= {"function": ref("RewardFunction/brief", weight=0.01)}
    brief = manifest("RewardFunction", "brief", source={"uri": "brief.py"})
    manifests = model(uri="tiny"), dataset(uri="sums.jsonl"), brief, reward_model(**compute), tuned
    researcher.apply(*manifests)
    steps = ["train-0", *(f"{step}-{number}" for number in (1, 2) for step in ("label", "reward", "train"))]
    for step in steps:
        (pod,) = eventually(lambda step=step: researcher.pods(step), 300, researcher.describe, pause=0.2)
        researcher.as_administrator("delete", "pod", pod["metadata"]["name"], "--grace-period=0", "--force")
    researcher.wait_until_ready(RUN.lower())
    assert {step: researcher.outcomes(step) for step in steps} == {
        step: ["stopped", "succeeded"] for step in steps
    }
    tree = researcher.mathmill("lineage", RUN)
    assert "replay-2 v1 (10%)" in tree and "reward-function: RewardFunction/brief function v1" in tree

    local = Command(researcher.folder)
    local("run", local.write(*manifests))
    assert lineage(researcher.mathmill) == lineage(local)

"""DeepSpeed between real pods."""

import json

import pytest

from support import tiny
from support.command import Command
from support.manifests import documents, model, pretraining

pytestmark = pytest.mark.slow
RUN = "PretrainRun/continued"


def metrics(command, folder):
    command("pull", RUN, folder, "--output", "metrics")
    return list(map(json.loads, (command.folder / folder / "metrics.jsonl").open()))


def test_a_two_pod_run_survives_the_loss_of_a_pod_and_equals_a_local_one(researcher):
    tiny.write_problems(researcher.folder / "text.jsonl", [{"text": text} for text in tiny.texts("012+")])
    inputs = model(uri="tiny"), documents("text", "text.jsonl")
    settings = {"tokens": 80 * 500, "optimizer": {"learningRate": 1e-4, "warmupSteps": 1}}
    compute = {"cpu": "200m", "checkpointSeconds": 0.5, "steps": {"train": {"nodes": 2, "zero": 3}}}
    researcher.apply(*inputs, pretraining(compute=compute, **settings))
    researcher.wait(RUN.lower(), lambda status: status.get("progress", {}).get("step", 0) > 30)
    second = max(researcher.pods("train"), key=lambda pod: pod["spec"]["hostname"])
    researcher.as_administrator("delete", "pod", second["metadata"]["name"], "--grace-period=0", "--force")
    researcher.wait_until_ready(RUN.lower())
    assert researcher.outcomes("train") == ["stopped", "succeeded"]
    log = researcher.mathmill("logs", RUN)
    assert "2 ranks are joined by Gloo over TCP" in log and "resumed from the checkpoint" in log

    local = Command(researcher.folder)
    local("run", local.write(*inputs, pretraining(**settings)))
    for row, expected in zip(metrics(researcher.mathmill, "pods"), metrics(local, "here"), strict=True):
        assert row["loss"] == pytest.approx(expected["loss"], rel=1e-3)

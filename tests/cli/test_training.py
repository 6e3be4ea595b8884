"""Pretraining and fine-tuning through `mathmill run`, with torchrun's own processes."""

import ipaddress
import json
import signal

import psutil
import pytest
import torch
from safetensors.torch import load_file

from support import tiny
from support.command import Command
from support.manifests import documents, fine_tuning, model, pretraining, ref, solutions

TWO_RANKS = {"checkpointSeconds": 0, "steps": {"train": {"nodes": 2, "zero": 3}}}


@pytest.fixture
def command(tmp_path):
    tiny.save(tmp_path / "tiny")
    tiny.write_problems(tmp_path / "text.jsonl", [{"text": text} for text in tiny.texts("012+")])
    tiny.write_problems(tmp_path / "worked.jsonl", tiny.solutions())
    yield (command := Command(tmp_path))
    command.close()


def rows_of(command, target):
    command("pull", target, "pulled", "--output", "metrics", "--force")
    return list(map(json.loads, (command.folder / "pulled" / "metrics.jsonl").open()))


def test_a_kept_checkpoint_is_fine_tuned(command):
    kept = ref("PretrainRun/continued", output="model-step-4")
    inputs = model(uri="tiny"), documents("text", "text.jsonl"), solutions(uri="worked.jsonl")
    command("run", command.write(*inputs, pretraining(keep={"every": 4}), fine_tuning(model=kept)))
    assert [row["step"] for row in rows_of(command, "PretrainRun/continued")] == [1, 2, 3, 4, 5, 6]
    command("pull", "PretrainRun/continued", "kept", "--output", "model-step-4")
    graph = json.loads(command("lineage", "SFTRun/instructed", "-o", "json"))
    digest = command.status("PretrainRun/continued")["outputs"]["model-step-4"]["digest"]
    assert {"source": digest, "target": graph["nodes"][0]["id"], "role": "model"} in graph["edges"]
    assert next(node["output"] for node in graph["nodes"] if node["id"] == digest) == "model-step-4"


def test_two_ranks_stay_on_loopback_survive_a_kill_and_equal_one_process_in_another_home(command):
    inputs, settings = (model(uri="tiny"), solutions(uri="worked.jsonl")), {"steps": 60, "optimizer": {}}
    process = command.start("run", command.write(*inputs, fine_tuning(compute=TWO_RANKS, **settings)))
    command.wait_for("store/*/steps/*/1/checkpoints/*.json", process)
    family = psutil.Process(process.pid).children(recursive=True)
    addresses = [
        socket.laddr.ip for one in family for socket in one.net_connections() if socket.status == "LISTEN"
    ]
    assert addresses and all(ipaddress.ip_address(address).is_loopback for address in addresses)
    _, second = (one for one in family if "--ranked" in one.cmdline())
    second.send_signal(signal.SIGKILL)
    command.finish(process)
    log = command("logs", "SFTRun/instructed")
    for words in (
        "2 ranks are joined by Gloo over TCP",
        "the step was killed",
        "resumed from the checkpoint",
    ):
        assert words in log
    command("pull", "SFTRun/instructed", "shared")
    shared = rows_of(command, "SFTRun/instructed")

    command.variables["MATHMILL_HOME"] += "-alone"
    command("run", command.write(*inputs, fine_tuning(**settings)))
    command("pull", "SFTRun/instructed", "alone")
    for row, expected in zip(shared, rows_of(command, "SFTRun/instructed"), strict=True):
        assert (row["tokens"], row["loss"]) == (expected["tokens"], pytest.approx(expected["loss"], rel=1e-4))
    weights = (load_file(command.folder / name / "model.safetensors") for name in ("shared", "alone"))
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)

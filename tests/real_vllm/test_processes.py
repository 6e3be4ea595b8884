"""Engines under `mathmill run` and torchrun, and what becomes of them."""

import ipaddress
import json
import subprocess
import sys
import time

import psutil
import pytest

from support import command, tiny
from support.engines import SHAPE, VLLM, engines_of, on_gpus
from support.manifests import dataset, grpo, model

SPLIT = VLLM | {"tensorParallel": 2}


@pytest.fixture
def mathmill(tmp_path, monkeypatch):
    """The command, but on the Python that has vLLM."""
    (program := tmp_path / "mathmill").write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -P -m mathmill.cli "$@"\n'
    )
    program.chmod(0o755)
    monkeypatch.setattr(command, "PROGRAM", program)
    tiny.save(tmp_path / "tiny", **SHAPE)
    tiny.write_problems(tmp_path / "sums.jsonl")
    project = command.Command(tmp_path)
    del project.variables["CUDA_VISIBLE_DEVICES"]
    yield project
    project.close()


@pytest.mark.parametrize(
    ("compute", "lora"),
    [
        ({"gpus": 0, "nodes": 2, "sampler": SPLIT}, {"rank": 4}),
        on_gpus(2, {"gpus": 2, "sampler": SPLIT}, {"rank": 4}),
        on_gpus(2, {"gpus": 2}, None),
        on_gpus(4, {"gpus": 4, "sampler": SPLIT | {"gpus": 2}}, None),
    ],
)
def test_weights_that_zero_3_divides_reach_the_engines(mathmill, compute, lora):
    run = grpo(steps=4, groupSize=32, lora=lora, compute=compute | {"zero": 3, "checkpointSeconds": 0})
    process = mathmill.start("run", mathmill.write(model(uri="tiny"), dataset(uri="sums.jsonl"), run))
    while not mathmill.has("store/*/steps/*/1/checkpoints/*.json") and process.poll() is None:
        time.sleep(0.01)
    family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    listening = [one for member in family for one in member.net_connections() if one.status == "LISTEN"]
    mathmill.finish(process)
    assert listening and all(ipaddress.ip_address(one.laddr.ip).is_loopback for one in listening)
    assert not psutil.wait_procs(family, timeout=0)[1]
    assert "sampling with vLLM" in mathmill("logs", "GRPORun/tuned")
    mathmill("pull", "GRPORun/tuned", "pulled", "--output", "metrics")
    rows = list(map(json.loads, (mathmill.folder / "pulled" / "metrics.jsonl").open()))
    assert max(row["samplerGap"] for row in rows) < (0.05 if compute["gpus"] else 1e-4)
    assert rows[-1]["kl"] > 0.01


def test_even_an_engine_that_hangs_ends_when_its_rank_is_killed():
    code = "import os, sys, mathmill_workloads.sampling.vllm_engine.processes as processes\n"
    code += "engines = processes.Engines([os.environ], timeout=600); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as rank:
        while not (engines := engines_of(psutil.Process(rank.pid))):
            assert rank.poll() is None
            time.sleep(0.01)
        engines[0].suspend()
        rank.kill()
    assert not psutil.wait_procs(engines, timeout=60)[1]

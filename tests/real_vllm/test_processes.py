"""Engines under `mathmill run` and torchrun, and what becomes of them."""

import ipaddress
import json
import subprocess
import sys
import time
from contextlib import suppress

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
    run = grpo(steps=4, groupSize=32, lora=lora, compute=compute | {"zero": 3})
    process = mathmill.start("run", mathmill.write(model(uri="tiny"), dataset(uri="sums.jsonl"), run))
    engines, addresses, deadline = set(), set(), time.monotonic() + 400
    while process.poll() is None:
        assert time.monotonic() < deadline
        with suppress(psutil.Error):
            engines.update(engines_of(runner := psutil.Process(process.pid)))
            sockets = (one for child in runner.children(recursive=True) for one in child.net_connections())
            addresses.update(one.laddr.ip for one in sockets if one.status == "LISTEN")
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=0.5)
    mathmill.finish(process)
    assert addresses and all(ipaddress.ip_address(address).is_loopback for address in addresses)
    assert engines and not any(engine.is_running() for engine in engines)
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

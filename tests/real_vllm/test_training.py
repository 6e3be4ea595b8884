"""Steps that train through vLLM."""

import pytest
import torch

from mathmill.store.attempts import whole_checkpoints
from mathmill_workloads.policies.rounds import Rounds
from mathmill_workloads.sampling.vllm_engine.backend import Vllm
from mathmill_workloads.training.learner import Learner
from support.engines import VLLM, engines_of, on_gpus

APART = VLLM | {"gpus": 1}
TIMINGS = {f"{part}Seconds" for part in ("sampling", "grading", "reference", "update", "transfer")}


def before_round(monkeypatch, number, act):
    sample = Rounds.sample

    def acting(rounds, step, questions_used):
        if step == number:
            monkeypatch.setattr(Rounds, "sample", sample)
            act()
        return sample(rounds, step, questions_used)

    monkeypatch.setattr(Rounds, "sample", acting)


def questions_of(runs, result):
    return [(group["step"], group["question"]) for group in runs.rows(result, "rollouts")]


@pytest.mark.parametrize("gpus", [0, on_gpus(1, 1)])
def test_grpo_learns_and_a_killed_sampler_gives_a_resumed_run(runs, monkeypatch, gpus):
    given = {"compute": {"gpus": gpus, "sampler": VLLM, "checkpointSeconds": 0}, "fingerprint": "f"}
    before_round(monkeypatch, 15, lambda: engines_of()[0].kill())
    crashed = runs.train({"steps": 30}, **given)
    assert (crashed.outcome, crashed.message) == ("crashed", "the vLLM sampler crashed: its process died")
    assert whole_checkpoints(runs.steps.store, "f")[0].endswith("/checkpoints/14")
    result = runs.train({"steps": 30}, attempt=2, **given)
    rows = runs.rows(result, "metrics")
    assert [row["step"] for row in rows] == list(range(1, 31))
    assert rows[0]["reward"] < 0.15
    assert rows[-1]["reward"] > 0.5
    # Also in the first step after the crash, whose engine began with the weights of step 0.
    assert max(row["samplerGap"] for row in rows) < (0.05 if gpus else 1e-4)
    assert all(row[name] > 0 for row in rows for name in TIMINGS)
    assert not engines_of()
    assert questions_of(runs, result) == questions_of(runs, runs.train({"steps": 30}))


@pytest.mark.parametrize(("settings", "sampler"), [({}, VLLM), ({"overlapSampling": True}, APART)])
def test_stale_weights_stop_the_run(runs, monkeypatch, settings, sampler):
    def freeze():
        plain_weights, frozen = Learner.plain_weights, {}

        def stale(learner):
            return ((name, frozen.setdefault(name, one.clone())) for name, one in plain_weights(learner))

        monkeypatch.setattr(Learner, "plain_weights", stale)

    before_round(monkeypatch, 3, freeze)
    result = runs.train(settings, compute={"sampler": sampler})
    assert (result.outcome, result.progress.step) == ("failed", 4)
    assert result.message.startswith("the sampler has stale weights")
    assert not engines_of()


@pytest.mark.gpu
def test_an_engine_that_sleeps_gives_its_memory_to_the_trainer(runs, monkeypatch):
    freed, rest = [], Vllm.rest

    def measured(vllm):
        before, total = torch.cuda.mem_get_info()
        rest(vllm)
        freed.append((torch.cuda.mem_get_info()[0] - before) / total)

    monkeypatch.setattr(Vllm, "rest", measured)
    result = runs.train({"steps": 2}, compute={"gpus": 1, "sampler": {"memoryShare": 0.5}})
    assert result.outcome == "succeeded"
    assert len(freed) == 3
    assert min(freed) > 0.3

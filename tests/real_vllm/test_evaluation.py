"""Steps that sample a fixed model."""

import pytest

from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.sampling.vllm_engine.sampler import VllmSampler
from support.engines import SHAPE, VLLM, engines_of, on_gpus


def greedy(runs, result):
    return [row["greedy"] for row in runs.rows(result, "samples")]


@pytest.mark.parametrize("compute", [{"sampler": VLLM}, on_gpus(1, {"gpus": 1})])
def test_vllm_alone_holds_the_model_and_gives_the_built_in_samplers_answers(runs, monkeypatch, compute):
    runs.model = runs.store_model(initializer_range=0.2, **SHAPE)
    settings = {"sampling": {"maxTokens": 12, "stop": ["2 "]}, "precision": "fp32"}
    expected = runs.evaluate(settings)
    monkeypatch.delattr(ModelFolder, "load")
    result = runs.evaluate(settings, compute=compute)
    assert greedy(runs, result) == greedy(runs, expected)
    assert {len(row["outputs"]) for row in runs.rows(result, "samples")} == {8}
    assert not engines_of()


def test_an_engine_that_hangs_is_ended_and_the_attempt_crashes(runs, monkeypatch):
    stream = VllmSampler.stream

    def hanging(sampler, *arguments):
        engines_of()[0].suspend()
        return stream(sampler, *arguments)

    monkeypatch.setattr(VllmSampler, "stream", hanging)
    result = runs.sample(compute={"sampler": VLLM | {"timeoutSeconds": 1}})
    assert result.outcome == "crashed"
    assert "spec.compute.sampler.timeoutSeconds" in result.message
    assert not engines_of()

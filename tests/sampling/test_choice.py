"""Which sampler a step gets, and on which devices. Nothing here needs vLLM."""

import pytest
import torch

from mathmill.api.errors import InputError, MathmillError
from mathmill.api.validation import InvalidManifestError, parse_resource
from mathmill.plan.kinds import evaluation, grpo, policy
from mathmill_workloads.distributed import launch
from mathmill_workloads.models.device import Placement
from mathmill_workloads.runtime.ranks import Ranks
from mathmill_workloads.sampling import backends
from mathmill_workloads.sampling.vllm_engine.layout import lay_out
from support import manifests, tiny

GPU = Placement(torch.device("cuda"))


@pytest.mark.parametrize(
    ("compute", "words"),
    [
        (
            {"sampler": {"backend": "builtin", "gpus": 1}},
            "compute.sampler: gpus and tensorParallel are for vLLM",
        ),
        ({"sampler": {"gpus": 3, "tensorParallel": 2}}, "compute.sampler: gpus must be a multiple of"),
        ({"gpus": 2, "sampler": {"gpus": 2}}, "compute: sampler.gpus must be fewer than gpus"),
        ({"gpus": 6, "sampler": {"tensorParallel": 4}}, "gpus must be a multiple of sampler.tensorParallel"),
        (
            {"steps": {"train": {"gpus": 1, "sampler": {"gpus": 1}}}},
            "steps.train: sampler.gpus must be fewer",
        ),
        ({"sampler": {"memoryShare": 80}}, "compute.sampler.memoryShare"),
    ],
)
def test_what_is_impossible_is_refused_by_its_field(compute, words):
    with pytest.raises(InvalidManifestError, match=words):
        parse_resource(manifests.grpo(compute=compute))


@pytest.mark.parametrize(
    ("sampler", "placement", "is_installed", "expected"),
    [
        ({}, GPU, True, True),
        ({}, GPU, False, False),
        ({}, tiny.CPU, True, False),
        ({"gpus": 2}, tiny.CPU, False, False),
        ({"backend": "builtin"}, GPU, True, False),
        ({"backend": "vllm"}, tiny.CPU, True, True),
        ({"backend": "vllm"}, GPU, False, None),
        ({"tensorParallel": 2}, GPU, False, None),
    ],
)
def test_vllm_is_the_default_on_a_gpu(steps, monkeypatch, caplog, sampler, placement, is_installed, expected):
    monkeypatch.setattr(backends, "find_spec", lambda _: is_installed)
    context = steps.context("", {}, [], compute={"sampler": sampler})
    if expected is None:
        with pytest.raises(MathmillError, match=r"pip install \"mathmill\[vllm\]\""):
            backends.uses_vllm(context, placement)
    else:
        assert backends.uses_vllm(context, placement) == expected
    assert ("The built-in sampler is used" in caplog.text) == (not sampler and not is_installed)


def engines_by_rank(steps, monkeypatch, compute, step_type, *, seen=8, in_pod=True):
    """On a job's last machine, with as many ranks as the launcher starts there."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: seen)
    description = steps.context("", {}, step_type.outputs, compute=compute).description
    here = launch._ranks_here(launch._for_the_trainer(description), in_pod)
    count, is_trained = here * (description.compute.nodes if in_pod else 1), step_type is grpo.TRAIN
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(here))
    layouts = (
        lay_out(description.compute, Ranks(index, count, count > 1), GPU, is_trained=is_trained)
        for index in range(count - here, count)
    )
    return [[list(engine) for engine in layout.engines] for layout in layouts]


@pytest.mark.parametrize(
    ("compute", "step_type", "in_pod", "expected"),
    [
        ({"gpus": None}, grpo.TRAIN, False, [[[0]]]),
        ({"gpus": 2, "nodes": 3}, grpo.TRAIN, True, [[[0]], [[1]]]),
        ({"gpus": 4, "sampler": {"tensorParallel": 2}}, grpo.TRAIN, True, [[[0, 1]], [], [[2, 3]], []]),
        ({"gpus": 4, "nodes": 2, "sampler": {"gpus": 3}}, grpo.TRAIN, True, [[[1], [2], [3]]]),
        ({"gpus": 5, "sampler": {"gpus": 2, "tensorParallel": 2}}, grpo.TRAIN, True, [[[3, 4]], [], []]),
        ({"gpus": 3, "nodes": 2, "sampler": {"gpus": 1}}, grpo.TRAIN, False, [[[4]], [], [[5]], []]),
        ({"gpus": 2, "sampler": {"gpus": 1}}, evaluation.EVALUATE, True, [[[0]], [[1]]]),
        ({"gpus": 2, "sampler": {"gpus": 1}}, policy.SAMPLE, False, [[[0]], [[1]]]),
    ],
)
def test_each_gpu_has_one_engine_or_only_trains(steps, monkeypatch, compute, step_type, in_pod, expected):
    assert engines_by_rank(steps, monkeypatch, compute, step_type, in_pod=in_pod) == expected


@pytest.mark.parametrize(
    ("compute", "words"),
    [
        ({"gpus": 8, "sampler": {"gpus": 2}}, "asks for more than the 1 of this machine"),
        ({"gpus": None, "sampler": {"gpus": 1}}, "spec.compute.sampler.gpus must be fewer than gpus"),
        ({"gpus": 2, "sampler": {"tensorParallel": 2}}, "spec.compute.sampler.tensorParallel is 2"),
    ],
)
def test_a_machine_with_too_few_gpus_is_refused(steps, monkeypatch, compute, words):
    with pytest.raises(InputError, match=words):
        engines_by_rank(steps, monkeypatch, compute, grpo.TRAIN, seen=1, in_pod=False)

import random
from dataclasses import replace

import pytest

from mathmill.api.kinds import grpo as grpo_api
from mathmill.api.kinds import specs
from mathmill.api.source import ResolvedSource
from mathmill.plan.decide import Observed
from mathmill.plan.kinds import grpo as grpo_plan
from mathmill.plan.planning import LocalSource
from support.manifests import dataset, evaluation, grpo, model, ref
from support.world import key

TRAIN, EVALUATE = "GRPORun/tuned:train", "EvalRun/after:evaluate"


@pytest.fixture
def settled(world):
    assert len(world.apply(model(), dataset(), grpo(), evaluation()).settle()) == 6
    return world


def test_apply_order_is_irrelevant(world):
    manifests = [model(), dataset(), grpo(), evaluation()]
    random.Random(0).shuffle(manifests)
    done = [name for one in manifests for name in world.apply(one).settle()]
    assert len(done) == len(set(done)) == 6
    assert world.status("EvalRun/after").phase == "Succeeded"


@pytest.mark.parametrize(
    "edit",
    [
        {"compute": {"gpus": 8, "image": "other", "microBatchTokens": 5, "env": {"A": "b"}}},
        {"retry": 9},
        {"suspend": True},
        {"klCoefficient": 0.04, "seed": 0, "sampling": {"maxTokens": 4, "temperature": 1}},
    ],
)
def test_what_is_outside_the_fingerprint_reruns_nothing(settled, edit):
    assert settled.apply(grpo(**edit)).settle() == []
    assert settled.status("GRPORun/tuned").phase == "Succeeded"


@pytest.mark.parametrize("edit", [{"steps": 7}, {"seed": 1}, {"revision": "again"}, {"klCoefficient": 0}])
def test_an_edit_reruns_its_own_steps_and_dependants_follow(settled, edit):
    assert settled.apply(grpo(**edit)).settle() == [TRAIN, EVALUATE]
    status = settled.status("GRPORun/tuned")
    assert (status.observed_generation, status.outputs["model"].version) == (2, 2)


def test_reverting_an_edit_reuses_the_result_and_its_version(settled):
    settled.apply(grpo(steps=7)).settle()
    assert settled.apply(grpo()).settle() == []
    status = settled.status("GRPORun/tuned")
    assert (status.observed_generation, status.outputs["model"].version) == (3, 1)


def test_names_are_outside_the_fingerprint_unless_an_output_holds_them(settled):
    assert settled.apply(dataset("renamed")).settle() == ["Dataset/renamed:resolve"]
    assert settled.apply(grpo("twin", problems=[ref("Dataset/renamed")])).settle() == []
    assert settled.digest("GRPORun/twin") == settled.digest("GRPORun/tuned")
    assert settled.apply(evaluation(benchmarks=[ref("Dataset/renamed")])).settle() == [EVALUATE]


def test_a_remote_source_is_resolved_again_only_for_a_new_name_source_or_revision(world):
    world.apply(dataset()).settle()
    world.luck = "the file has changed"
    assert world.apply(dataset(select={"take": 1})).settle() == ["Dataset/sums:import"]
    for edited in (dataset(revision="2"), dataset(uri="s3://data/other.jsonl"), dataset("new")):
        assert [name.split(":")[1] for name in world.apply(edited).settle()] == ["resolve", "import"]


def test_a_local_source_is_known_by_its_hashes_wherever_it_is(world):
    def settle_with(root, pin):
        resolved = ResolvedSource(files=[{"name": "sums.jsonl", "pin": pin}])
        world.observed = Observed({key("Dataset/sums"): LocalSource(root, resolved)})
        world.luck = pin
        return len(world.apply(dataset(uri="sums.jsonl")).settle())

    assert [settle_with("/a", "sha256:1"), settle_with("/b", "sha256:1"), settle_with("/b", "sha256:2")] == [
        2,
        0,
        2,
    ]


def test_a_path_fails_where_no_runner_can_read_it(world):
    status = world.apply(dataset(uri="sums.jsonl")).status("Dataset/sums")
    assert (status.phase, status.message) == (
        "Failed",
        "spec.source.uri: a path works only with `mathmill run`",
    )


def test_steps_that_need_no_gpu_request_none_and_a_step_can_be_overridden(world):
    compute = {"gpus": 4, "cpu": "8", "steps": {"import": {"cpu": "500m"}}}
    plans = world.apply(model(compute=compute), grpo(compute={"gpus": 4})).decide().plans
    asked = [(step.compute.gpus, step.compute.threads) for plan in plans.values() for step in plan.steps]
    assert asked == [(0, 8), (0, 1), (4, None)]
    status = world.apply(grpo(compute={"steps": {"trian": {}}})).status("GRPORun/tuned")
    assert status.message == "spec.compute.steps.trian: there is no step trian. Did you mean train?"


def test_a_new_field_at_its_default_reruns_nothing(settled, monkeypatch):
    class Settings(grpo_api.GRPOSettings):
        novelty: int = 0

    class Spec(Settings, grpo_api.GRPOSpec):
        __module__ = grpo_api.__name__

    monkeypatch.setitem(specs(), "GRPORun", Spec)
    monkeypatch.setattr(grpo_plan, "GRPOSettings", Settings)
    assert settled.apply(grpo()).settle() == []
    assert settled.apply(grpo(novelty=1)).settle() == [TRAIN, EVALUATE]


def test_results_from_before_a_fix_are_outdated_and_kept_only_by_unedited_resources(settled, monkeypatch):
    monkeypatch.setattr(grpo_plan, "TRAIN", replace(grpo_plan.TRAIN, results_version=3))
    assert settled.settle() == settled.apply(grpo(retry=5)).settle() == []
    assert settled.status("GRPORun/tuned").outdated
    settled.apply(grpo(steps=7)).decide()
    assert settled.apply(grpo()).ready() == [TRAIN]


def test_a_new_resource_does_not_reuse_an_outdated_result_nor_disturb_its_user(settled, monkeypatch):
    before = settled.digest("GRPORun/tuned")
    monkeypatch.setattr(grpo_plan, "TRAIN", replace(grpo_plan.TRAIN, results_version=2))
    assert settled.apply(grpo("twin")).settle() == ["GRPORun/twin:train"]
    assert not settled.status("GRPORun/twin").outdated
    assert settled.digest("GRPORun/tuned") == before != settled.digest("GRPORun/twin")

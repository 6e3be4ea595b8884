"""Several ranks under real DeepSpeed, against one process with none."""

import pytest
import torch
from safetensors.torch import load_file

from mathmill.plan.reward_models import LABEL
from mathmill.store.attempts import whole_checkpoints
from mathmill_workloads import solving
from support import tiny
from support.manifests import DIVERGING, REWARD_MODEL
from support.ranks import RankPool
from support.reward_models import train_reward_model
from support.runs import untimed

METHODS = ["pretrain", "fine_tune", "train"]
# Three groups, which two ranks cannot share evenly.
SETTINGS = {"train": {"questionsPerStep": 3, "groupSize": 31, "updatesPerRound": 2}}
SMALL_PASSES = {"microBatchTokens": 20}


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    pool = RankPool(2, tmp_path_factory.mktemp("ranks"))
    yield pool
    pool.close()


def run(runs, method, settings=None, compute=None, **fields):
    settings = SETTINGS.get(method, {}) | (settings or {})
    return getattr(runs, method)(settings, compute=SMALL_PASSES | (compute or {}), **fields)


def assert_alike(runs, result, expected):
    torch.testing.assert_close(runs.weights(result), runs.weights(expected), atol=2e-4, rtol=0)
    rows, expected_rows = (untimed(runs.rows(one, "metrics")) for one in (result, expected))
    # The gradient's norm is among these. Adam alone would hide a gradient of the wrong scale.
    assert rows == [pytest.approx(row, rel=1e-3, abs=1e-5) for row in expected_rows]
    assert all(row["gradientNorm"] > 1e-3 for row in rows)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("zero", [1, 2, 3])
def test_two_ranks_make_the_single_process_update(runs, two, method, zero):
    alone, shared = run(runs, method), run(runs, method, compute={"zero": zero}, on=two)
    assert_alike(runs, shared, alone)
    assert shared.metrics["allReduceGBps"] > 0
    assert shared.software["deepspeed"]
    if method == "train":
        assert shared.outputs["rollouts"].digest == alone.outputs["rollouts"].digest


@pytest.mark.parametrize(
    ("method", "zero"), [("rft", 3), ("onlineRft", 2), ("dpo", 3), ("ppo", 2), ("ppo", 3)]
)
def test_the_other_methods_make_it_too_and_resume_on_one(runs, two, method, zero):
    settings = {"steps": 3, "questionsPerStep": 3, "groupSize": 47, "heldOut": {"every": 2}}
    settings |= {"optimizer": {"learningRate": 0.001}}
    given = {"more_inputs": [("held-out", runs.problems)], "sampled": runs.sample(on=two)}
    assert given["sampled"].outputs["rollouts"].digest == runs.sample().outputs["rollouts"].digest
    alone = runs.train_by(method, settings, **given)
    budget = 8 if "rft" in method.lower() else 60  # These train on few outputs, and need several passes.
    shared = {"compute": {"microBatchTokens": budget, "zero": zero}, "fingerprint": "f"}
    assert runs.train_by(method, settings, **given, **shared, on=two, stop_after_step=2).outcome == "stopped"
    assert_alike(runs, runs.train_by(method, settings, **given, **shared, attempt=2), alone)


def test_two_ranks_label_alike_and_train_the_same_reward_model_and_policy(runs, two):
    stepping = {"supervision": "process", "stepSeparators": ["+", "?"]}
    asked = {name: REWARD_MODEL[name] for name in ("prompt", "answerFormat", "sampling")}
    inputs, settings = (
        [("policy", runs.model), ("problems", runs.problems)],
        {"samples": 47, "continuations": 3},
    )
    labelled = [
        runs.run(LABEL.workload, asked | stepping | settings, LABEL.outputs, inputs, on=on)
        for on in (None, two)
    ]
    assert labelled[0].outputs["labels"].digest == labelled[1].outputs["labels"].digest

    settings = stepping | {"batchSize": 141, "optimizer": {"learningRate": 0.001}}
    rows = runs.rows(labelled[0], "labels")
    alone, shared = (train_reward_model(runs, settings, {"zero": 3}, rows, on=on) for on in (None, two))
    weights = (
        load_file(runs.steps.path(one, "reward-model") / "model.safetensors") for one in (alone, shared)
    )
    torch.testing.assert_close(*weights, atol=2e-5, rtol=0)

    settings = {"steps": 2, "reward": {"model": {}}, "optimizer": {"learningRate": 0.001}}
    judge = [("reward-model", alone.outputs["reward-model"])]
    assert_alike(runs, runs.train(settings, judge, on=two), runs.train(settings, judge))


@pytest.mark.parametrize("zero", [2, 3])
def test_two_ranks_train_the_same_adapters(runs, two, zero):
    lora = {"lora": {"rank": 3}}
    compute = {"zero": zero, "activationCheckpointing": True, "microBatchTokens": 100}
    assert run(runs, "train", lora, compute, on=two, fingerprint="f", stop_after_step=2).outcome == "stopped"
    shared = run(runs, "train", lora, compute, on=two, fingerprint="f", attempt=2)
    assert_alike(runs, shared, run(runs, "train", lora))
    assert runs.rows(shared, "metrics")[0]["kl"] == 0


@pytest.mark.parametrize(
    ("architecture", "model", "compute"),
    [
        ("llama", {}, {"zero": 2, "offload": True, "activationCheckpointing": True}),
        (
            "llama",
            {"tie_word_embeddings": True},
            {"zero": 3, "offload": True, "activationCheckpointing": True},
        ),
        ("llama", {"hidden_size": 320, "intermediate_size": 401, "vocab_size": 333}, {"zero": 3}),
        ("mixtral", {"num_local_experts": 4}, {"zero": 3}),
        ("bloom", {}, {"zero": 3, "activationCheckpointing": True}),
    ],
)
def test_saving_memory_changes_no_update(runs, two, architecture, model, compute):
    runs.model = runs.store_model(architecture, **model)
    settings = {"steps": 3, "optimizer": {"learningRate": 0.001, "maxGradientNorm": 0.1}}
    assert_alike(runs, run(runs, "fine_tune", settings, compute, on=two), run(runs, "fine_tune", settings))


@pytest.mark.parametrize("zero", [2, 3])
def test_a_rank_with_no_work_keeps_pace(runs, two, zero):
    settings = {"batchTokens": 16}
    assert_alike(
        runs, run(runs, "pretrain", settings, {"zero": zero}, on=two), run(runs, "pretrain", settings)
    )


@pytest.mark.parametrize("zero", [1, 2, 3])
def test_under_bf16_the_master_weights_are_fp32_from_first_to_last(runs, two, zero):
    settings = {"precision": "bf16", "optimizer": {}, "steps": 2}
    result = run(runs, "train", settings, {"zero": zero}, on=two)
    change = (
        runs.weights(result)["lm_head.weight"] - tiny.network(initializer_range=0.02).lm_head.weight
    ).abs()
    assert 0 < change.median() <= change.max() < 3e-6
    first, _ = runs.rows(result, "metrics")
    assert first["kl"] == 0
    exact, _ = runs.rows(run(runs, "train", settings | {"precision": "fp32"}), "metrics")
    assert first["gradientNorm"] == pytest.approx(exact["gradientNorm"], rel=0.2)
    assert '"dtype": "float32"' in (runs.steps.path(result, "model") / "config.json").read_text()


@pytest.mark.parametrize("method", METHODS)
def test_a_run_goes_on_with_other_ranks_and_stages_and_a_slow_store(runs, two, method):
    unbroken = run(runs, method)
    for step, (on, zero) in enumerate([(two, 3), (two, 2), (None, 2), (two, 1)], 1):
        fields = {"fingerprint": "f", "attempt": step, "stop_after_step": step, "upload_seconds": 0.2}
        assert run(runs, method, compute={"zero": zero}, on=on, **fields).outcome == "stopped"
        assert whole_checkpoints(runs.steps.store, "f")[0] == f"steps/f/{step}/checkpoints/{step}"
    assert_alike(runs, run(runs, method, compute={"zero": 3}, on=two, fingerprint="f", attempt=5), unbroken)


def test_a_damaged_shard_makes_every_rank_pass_over_the_checkpoint(runs, two):
    unbroken = run(runs, "pretrain", compute={"checkpointSeconds": 0}, on=two, fingerprint="f")
    (key,) = whole_checkpoints(runs.steps.store, "f")
    runs.steps.store.write(f"{key}/optimizer-00001.safetensors", b"damaged")
    again = run(runs, "pretrain", on=two, fingerprint="f", attempt=2)
    assert again.outputs["model"].digest == unbroken.outputs["model"].digest
    assert "damaged checkpoint" in again.warnings[0]


@pytest.mark.parametrize("zero", [2, 3])
def test_divergence_stops_every_rank_and_leaves_a_checkpoint_to_branch_from(runs, two, zero):
    wild = DIVERGING | {"stages": [{"steps": 40, "weights": [1, 1]}]}
    failed = run(runs, "pretrain", wild, {"zero": zero, "checkpointSeconds": 0}, on=two)
    assert failed.outcome == "failed"
    assert failed.outputs["checkpoint"].digest in failed.message


def test_an_evaluation_is_shared_out_and_resumes_on_other_ranks(runs, two, monkeypatch):
    alone = runs.evaluate()
    assert runs.evaluate(on=two).outputs["samples"].digest == alone.outputs["samples"].digest
    monkeypatch.setattr(solving, "CPU_CHUNK", 24)
    assert runs.evaluate(fingerprint="f", stop_after_step=3).outcome == "stopped"
    resumed = runs.evaluate(on=two, fingerprint="f", attempt=2)
    assert [one.digest for one in resumed.outputs.values()] == [one.digest for one in alone.outputs.values()]

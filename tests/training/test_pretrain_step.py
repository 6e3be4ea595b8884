import math
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from mathmill.api.kinds.pretrain import PretrainOptimizer
from mathmill.api.training import Optimizer
from mathmill_workloads.tokens.stream import TokenStream
from mathmill_workloads.training.mixture import Mixture
from mathmill_workloads.training.schedule import learning_rate
from support import tiny
from support.manifests import DIVERGING
from support.runs import untimed


def stages(*pairs):
    return {"stages": [{"steps": steps, "weights": weights} for steps, weights in pairs]}


@pytest.mark.parametrize("compute", [{}, {"activationCheckpointing": True, "microBatchTokens": 16}])
def test_it_matches_a_plain_loop_on_transformers_own_loss(runs, compute):
    result = runs.pretrain(stages((4, [1, 0])), compute=compute)
    plain, stream = tiny.network(initializer_range=0.02), TokenStream(runs.steps.store, runs.sources[0], 0)
    groups = [{"params": [one], "weight_decay": 0.1 * (one.ndim > 1)} for one in plain.parameters()]
    optimizer = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95))
    for step, row in enumerate(runs.rows(result, "metrics")):
        tokens = torch.from_numpy(stream.read(80 * step, 81)).unfold(0, 17, 16)
        (loss := plain(input_ids=tokens, labels=tokens).loss).backward()
        norm = torch.nn.utils.clip_grad_norm_(plain.parameters(), 1)
        assert (row["loss"], row["gradientNorm"]) == pytest.approx((loss.item(), norm.item()), rel=1e-3)
        optimizer.step()
        optimizer.zero_grad()
    torch.testing.assert_close(runs.weights(result), plain.state_dict(), atol=2e-4, rtol=0)
    held_out = torch.from_numpy(stream.held_out(17))[None]
    result = runs.pretrain(stages((4, [1, 0])) | {"heldOut": {"tokens": 16}})
    assert result.metrics["heldOutLoss/sums"] == pytest.approx(
        plain(held_out, labels=held_out).loss.item(), rel=1e-3
    )


@pytest.mark.parametrize("gpus", [0, pytest.param(1, marks=pytest.mark.gpu)])
def test_stages_change_the_mix_and_forgetting_shows(runs, gpus):
    settings = stages((20, [1, 0]), (20, [0, 3])) | {"heldOut": {"every": 100}}
    result = runs.pretrain(settings, compute={"gpus": gpus})
    rows = runs.rows(result, "metrics")
    first, middle, last = rows[0], rows[19], rows[39]
    assert [row["step"] for row in rows if "heldOutLoss/sums" in row] == [20, 40]
    assert middle["heldOutLoss/sums"] < first["heldOutLossAtStart/sums"] - 0.5
    assert last["heldOutLoss/sums"] > middle["heldOutLoss/sums"] + 0.5
    assert last["heldOutLoss/puzzles"] < middle["heldOutLoss/puzzles"] - 0.5
    assert [(row["stage"], row["share/sums"]) for row in (middle, last)] == [(1, 1), (2, 0.5)]
    assert last["epochs/sums"] == 1600 / TokenStream(runs.steps.store, runs.sources[0], 0).size
    assert result.metrics["heldOutLossAtStart/sums"] == first["heldOutLossAtStart/sums"]


@given(st.lists(st.floats(0, 100), min_size=1, max_size=6).filter(any), st.integers(1, 9))
def test_each_source_keeps_within_two_sequences_of_its_weight_and_skips_nothing(weights, sequences):
    mixture, places = Mixture(), []
    for step in range(1, 30):
        drawn, mixture = mixture.draw(dict(enumerate(weights)), sequences, 7)
        places += drawn
        counts = Counter(source for source, _ in places)
        for source, weight in enumerate(weights):
            assert abs(counts[source] - weight / sum(weights) * step * sequences) < (2 if weight else 1e-9)
    for source, count in counts.items():
        assert [start for its, start in places if its == source] == list(range(0, 7 * count, 7))


def test_the_papers_schedule_and_cosine():
    paper = [
        learning_rate(PretrainOptimizer(), done, 10_000) / 4.2e-4
        for done in (0, 1999, 7999, 8000, 8999, 9000)
    ]
    assert paper == pytest.approx([1 / 2000, 1, 1, 0.316, 0.316, 0.1])
    cosine = Optimizer(learning_rate=1, warmup_steps=2, schedule="cosine")
    assert [learning_rate(cosine, done, 5) for done in range(5)] == pytest.approx([0.5, 1, 1, 0.55, 0.1])


def test_stretches_and_stops_give_the_weights_of_one_unbroken_run(runs):
    settings = stages((3, [2, 1]), (3, [1, 5]))
    unbroken, first = runs.pretrain(settings), runs.pretrain(settings | {"until": 2})
    before = [(name, first.outputs[name]) for name in ("checkpoint", "metrics")]
    for attempt, step in enumerate([3, 5], 1):
        stopped = runs.pretrain(
            settings,
            before,
            fingerprint="f",
            attempt=attempt,
            stop_after_step=step,
            compute={"microBatchTokens": 80 // 2},
        )
        assert (stopped.outcome, stopped.progress.step) == ("stopped", step)
    resumed = runs.pretrain(settings, before, fingerprint="f", attempt=3)
    torch.testing.assert_close(runs.weights(resumed), runs.weights(unbroken), atol=1e-4, rtol=0)
    expected = [pytest.approx(row, rel=1e-4) for row in untimed(runs.rows(unbroken, "metrics"))]
    assert untimed(runs.rows(resumed, "metrics")) == expected
    assert runs.pretrain(settings, before).outputs["model"].digest == unbroken.outputs["model"].digest


def test_a_branch_goes_on_in_each_source_whatever_its_new_place(runs):
    checkpoint = [("checkpoint", runs.pretrain().outputs["checkpoint"])]
    assert "must be more than the 6" in runs.pretrain(None, checkpoint).message
    assert (
        "must hold 80 tokens" in runs.pretrain(stages((9, [1, 1])) | {"batchTokens": 160}, checkpoint).message
    )
    runs.sources.reverse()
    branch = runs.pretrain(
        stages((8, [1, 0])) | {"names": ["puzzles", "sums"], "contextLength": 40}, checkpoint
    )
    assert [row["step"] for row in runs.rows(branch, "metrics")] == [7, 8]
    assert branch.metrics["share/puzzles"] == (160 + 160) / 640


def test_a_config_alone_starts_from_seeded_random_weights_which_only_pretraining_takes(runs):
    folder = tiny.save(runs.steps.folder / "bare")
    (folder / "model.safetensors").unlink()
    runs.model = runs.steps.artifact(folder)
    first, again, other = (runs.pretrain(seed=seed) for seed in (1, 1, 2))
    assert first.outputs["model"].digest == again.outputs["model"].digest != other.outputs["model"].digest
    assert first.metrics["heldOutLossAtStart/sums"] == pytest.approx(math.log(tiny.VOCABULARY), abs=0.2)
    assert AutoModelForCausalLM.from_pretrained(runs.steps.path(first, "model")).config.hidden_size == 32
    assert "only a PretrainRun can start from it" in runs.evaluate().message


def test_what_cannot_work_is_refused_before_training(runs):
    result = runs.pretrain({"contextLength": 513, "batchTokens": 513})
    assert (result.outcome, runs.checks) == ("rejected", 0)
    assert "reads at most 512 tokens. Lower spec.contextLength" in result.message


def test_divergence_names_its_cause_and_leaves_the_last_good_checkpoint(runs):
    failed = runs.pretrain(DIVERGING | stages((40, [1, 1])), compute={"checkpointSeconds": 0})
    assert failed.outcome == "failed"
    assert "is nan, after an update at a rate of 100. Lower spec.optimizer.learningRate" in failed.message
    step = failed.progress.step
    calm = stages((step + 1, [1, 1])) | {"optimizer": {"learningRate": 1e-9, "warmupSteps": 0}}
    (row,) = runs.rows(runs.pretrain(calm, [("checkpoint", failed.outputs["checkpoint"])]), "metrics")
    assert row["step"] == step + 1


def test_a_checkpoint_that_a_stop_left_untested_is_not_offered_if_it_proves_bad(runs):
    settings = DIVERGING | stages((40, [1, 1])) | {"heldOut": {"every": 99}}
    failed = runs.pretrain(settings, compute={"checkpointSeconds": 0, "microBatchTokens": 16})
    fields = {"fingerprint": "f", "compute": {"microBatchTokens": 16}}
    assert runs.pretrain(settings, stop_after_step=failed.progress.step + 1, **fields).outcome == "stopped"
    again = runs.pretrain(settings, attempt=2, **fields)
    assert (again.outcome, again.outputs, "digest" in again.message) == ("failed", {}, False)


def test_a_source_that_a_branch_adds_is_measured_before_it_is_trained_on(runs):
    first = runs.pretrain()
    runs.sources[1] = runs.store_tokens(tiny.texts("3 "))
    settings = stages((8, [1, 1])) | {"names": ["sums", "new"]}
    row, _ = runs.rows(runs.pretrain(settings, [("checkpoint", first.outputs["checkpoint"])]), "metrics")
    assert [name for name in row if "AtStart" in name] == ["heldOutLossAtStart/new"]

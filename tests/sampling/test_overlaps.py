"""Grading during sampling, sampling ahead of training, and what corrects for that."""

import threading
from itertools import chain

import pytest
import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from mathmill.api.kinds.grpo import GRPOSettings
from mathmill_workloads.judging import Judge
from mathmill_workloads.policies.grpo_loss import grpo_loss
from mathmill_workloads.policies.rft import rft_loss
from mathmill_workloads.policies.rollout import Rollout, tokens_in
from mathmill_workloads.sampling.waves import WaveSampler
from mathmill_workloads.training.method import Batch
from support import tiny
from support.objectives import TEMPERATURE, nudged, update, with_log_probs

AHEAD = {"overlapSampling": True, "groupSize": 48}


def groups_of(runs, result, step):
    return [group for group in runs.rows(result, "rollouts") if group["step"] == step]


def test_outputs_are_graded_while_others_are_sampled_with_the_same_result(runs, monkeypatch):
    expected, judging, judge, sample = runs.sample(), threading.Event(), Judge.judge, WaveSampler.sample

    def stream(sampler, requests, decoding):
        last, *others = enumerate(chain(*sample(sampler, requests, decoding)))
        judging.clear()
        yield from ({number: one} for number, one in reversed(others))
        assert judging.wait(60)
        yield dict([last])

    monkeypatch.setattr(WaveSampler, "stream", stream, raising=False)
    monkeypatch.setattr(Judge, "judge", lambda *arguments: (judging.set(), judge(*arguments))[1])
    assert runs.rows(runs.sample(), "rollouts") == runs.rows(expected, "rollouts")


@pytest.mark.parametrize("updates", [1, 2])
def test_a_batch_that_is_sampled_ahead_comes_from_the_weights_of_one_batch_before(runs, updates):
    settings = AHEAD | {"updatesPerRound": updates, "steps": 3 * updates}
    result = runs.train(settings)
    rows = runs.rows(result, "metrics")
    assert [row["staleness"] for row in rows] == [0] * updates + [updates] * 2 * updates
    assert rows[0]["samplerGap"] < 1e-4 < 0.01 < rows[-1]["samplerGap"]
    unmoved = runs.train(settings | {"overlapSampling": False, "optimizer": {"learningRate": 1e-30}})
    assert groups_of(runs, result, updates + 1) == groups_of(runs, unmoved, updates + 1)
    assert groups_of(runs, result, 2 * updates + 1) != groups_of(runs, unmoved, 2 * updates + 1)


def test_a_run_that_samples_ahead_learns_and_resumes_with_no_question_lost_or_repeated(runs):
    settings = AHEAD | {"steps": 14, "groupSize": 16, "dynamicSampling": 1}
    assert runs.train(settings, fingerprint="f", stop_after_step=4).outcome == "stopped"
    result = runs.train(settings, fingerprint="f", attempt=2)
    rows, asked = runs.rows(result, "metrics"), [one["question"] for one in runs.rows(result, "rollouts")]
    assert [row["staleness"] for row in rows] == [0, 1, 1, 1, 0, *[1] * 9]
    assert {row["questions"] for row in rows} == {4, 8}
    assert all(len(set(asked[at : at + 12])) == 12 for at in range(0, len(asked) - 11, 12))
    assert rows[-1]["reward"] > rows[0]["reward"] + 0.1


def test_online_rft_compares_the_sampler_even_when_nothing_is_right(runs):
    runs.problems = runs.store_problems([{"question": "1+1?", "answer": "99"}])
    runs.model = runs.store_model(initializer_range=0.2)
    (row,) = runs.rows(
        runs.train_by("onlineRft", {"steps": 1, "groupSize": 4, "precision": "bf16"}), "metrics"
    )
    assert row["reward"] == 0 < row["samplerGap"] < 0.06


def test_the_importance_weights_are_those_of_trl(tmp_path):
    config = GRPOConfig(
        output_dir=str(tmp_path / "trl"),
        num_generations=4,
        per_device_train_batch_size=8,
        max_completion_length=10,
        temperature=TEMPERATURE,
        loss_type="grpo",
        beta=0.04,
        use_bias_correction_kl=False,
        vllm_importance_sampling_mode="token_truncate",
        bf16=False,
        gradient_checkpointing=False,
        use_cpu=True,
        report_to="none",
    )
    problems, folder = (
        Dataset.from_dict({"prompt": ["1+2?", "3?"]}),
        tiny.save(tmp_path, initializer_range=0.2),
    )
    trainer = GRPOTrainer(
        str(folder), lambda **_: [1, 0, 0, 1, 0, 1, 0, 0], args=config, train_dataset=problems
    )
    trainer.model.train()
    trainer.current_gradient_accumulation_steps = 1
    nudged(trainer.ref_model, 1)
    batch = trainer._generate_and_score_completions([row for row in problems for _ in range(4)])
    # So far from the policy that weights are truncated.
    trainer.use_vllm, batch["sampling_per_token_logps"] = True, -5 * torch.rand(batch["completion_ids"].shape)

    def unpadded(name, part):
        masks = batch[f"{part}_mask"].bool()
        return [tuple(row[mask].tolist()) for row, mask in zip(batch[name], masks, strict=True)]

    fields = unpadded("prompt_ids", "prompt"), unpadded("completion_ids", "completion")
    fields += batch["advantages"].tolist(), unpadded("sampling_per_token_logps", "completion")
    rollouts = [Rollout(*own, is_off_policy=True) for own in zip(*fields, strict=True)]
    with_log_probs(rollouts, "reference_log_probs", nudged(tiny.network(), 1))
    (theirs := trainer.compute_loss(trainer.model, batch)).backward()
    policy, whole = tiny.model(), Batch(rollouts, 8, tokens_in(rollouts))
    settings = GRPOSettings(sampling={"temperature": TEMPERATURE})
    ours = update(policy, rollouts, 30, lambda part: grpo_loss(policy, settings, part, whole))
    assert trainer._metrics["train"]["sampling/frac_modified_importance_sampling_ratio"][0] > 0
    assert ours["loss"] == pytest.approx(theirs.item(), abs=1e-5)
    torch.testing.assert_close(
        tiny.gradients(policy.network), tiny.gradients(trainer.model), atol=5e-6, rtol=1e-3
    )


def test_online_rft_weighs_each_token_likewise():
    rollouts = [Rollout((2, 3), (4, 5, 6, 1), 1.0, [-9.0, -0.1, -2.0, -0.5], is_off_policy=True)]
    policy, plain = tiny.model(), tiny.network()
    update(policy, rollouts, 99, lambda part: rft_loss(policy, part, 1, TEMPERATURE))
    (log_probs,) = tiny.padded_log_probs(plain, rollouts, TEMPERATURE)
    weights = (log_probs.detach().exp() / torch.tensor(rollouts[0].sampler_log_probs).exp()).clamp(max=3)
    (-(weights * log_probs).mean()).backward()
    torch.testing.assert_close(tiny.gradients(policy.network), tiny.gradients(plain), atol=5e-6, rtol=1e-3)

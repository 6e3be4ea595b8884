from collections import Counter

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from mathmill.store.attempts import whole_checkpoints
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.tokenizer import Tokenizer
from mathmill_workloads.sampling.waves import WaveSampler
from support import tiny
from support.manifests import STEADY
from support.runs import untimed


@pytest.mark.parametrize(
    ("architecture", "precision", "gpus"),
    [
        ("llama", "fp32", 0),
        ("llama", "bf16", 0),
        ("bloom", "fp32", 0),
        pytest.param("llama", "auto", 1, marks=pytest.mark.gpu),
        pytest.param("bloom", "auto", 1, marks=pytest.mark.gpu),
    ],
)
def test_it_learns_and_gives_a_folder_that_transformers_loads(runs, architecture, precision, gpus):
    runs.model = runs.store_model(architecture)
    result = runs.train(STEADY | {"precision": precision}, compute={"gpus": gpus})
    rows = runs.rows(result, "metrics")
    assert [row["step"] for row in rows] == list(range(1, 31))
    assert rows[0]["reward"] < 0.1
    assert rows[-1]["reward"] > 0.5
    assert rows[0]["kl"] == 0 < rows[-1]["kl"]
    assert max(row["samplerGap"] for row in rows) < (1e-4 if precision == "fp32" else 0.05)
    folder = runs.steps.path(result, "model")
    assert AutoTokenizer.from_pretrained(folder).decode([3, 6, 4]) == "1+2"
    assert AutoModelForCausalLM.from_pretrained(folder).config.model_type == architecture


def test_rollouts_account_for_the_metrics_and_cut_off_outputs_earn_nothing(runs):
    result = runs.train()
    groups = runs.rows(result, "rollouts")
    for row in runs.rows(result, "metrics"):
        outputs = [one for group in groups if group["step"] == row["step"] for one in group["outputs"]]
        assert len(outputs) == 4 * 16
        assert row["tokens"] == sum(one["tokens"] for one in outputs)
        assert row["reward"] == sum(one["reward"] for one in outputs) / 64
    outputs = [one for group in groups for one in group["outputs"]]
    right_but_cut_off = [one for one in outputs if one["cutOff"] and one["response"].endswith((" 3", "?3"))]
    assert right_but_cut_off
    assert not any(one["reward"] for one in right_but_cut_off)


def test_by_default_it_takes_one_pass_over_the_problems(runs):
    questions = Counter(group["question"] for group in runs.rows(runs.train({"steps": None}), "rollouts"))
    assert list(questions.values()) == [1] * 12


def test_the_seed_decides_the_run(runs):
    first, again, other = (runs.train(seed=seed).outputs["model"].digest for seed in (1, 1, 2))
    assert first == again != other


def test_training_uses_the_sampled_ids_and_not_the_text(runs, monkeypatch):
    sampled, scored = [], []
    sample, log_probs = WaveSampler.sample, LanguageModel.log_probs

    def noting_sample(*arguments):
        groups = sample(*arguments)
        sampled.extend(one.tokens for group in groups for one in group)
        return groups

    def noting_log_probs(model, examples, temperature):
        scored.extend(one.completion for one in examples if torch.is_grad_enabled())
        return log_probs(model, examples, temperature)

    monkeypatch.setattr(WaveSampler, "sample", noting_sample)
    monkeypatch.setattr(LanguageModel, "log_probs", noting_log_probs)
    monkeypatch.setattr(Tokenizer, "decode", lambda _, completions: ["0"] * len(completions))
    runs.train({"steps": 1})
    assert sorted(scored) == sorted(sampled)
    assert any(tokens[-1] == tiny.EOS for tokens in scored)


def test_a_rate_of_one_in_a_million_moves_a_bf16_checkpoint(runs):
    folder = tiny.save(runs.steps.folder / "half")
    start = tiny.network(initializer_range=0.02).bfloat16()
    start.save_pretrained(folder)
    runs.model = runs.steps.artifact(folder)
    trained = runs.weights(runs.train({"optimizer": {}, "precision": "bf16", "groupSize": 64}))[
        "lm_head.weight"
    ]
    change = (trained - start.lm_head.weight).abs()
    assert trained.dtype == torch.float32
    assert 0 < change.median() < 1e-5


def test_gradients_are_clipped_and_the_rate_warms_up(runs):
    optimizer = {"learningRate": 0.01, "warmupSteps": 1, "maxGradientNorm": 1e-3}
    result = runs.train({"steps": 1, "groupSize": 64, "optimizer": optimizer})
    moments = load_file(runs.steps.path(result, "checkpoint") / "optimizer.safetensors")
    first_moment = torch.cat([one.flatten() for name, one in moments.items() if name.endswith("/exp_avg")])
    assert runs.rows(result, "metrics")[0]["gradientNorm"] > 0.01
    assert first_moment.norm().item() == pytest.approx(0.1 * 1e-3, rel=1e-3)
    rows = runs.rows(runs.train({"optimizer": optimizer | {"warmupSteps": 4}}), "metrics")
    assert [row["learningRate"] for row in rows] == pytest.approx([0.0025, 0.005, 0.0075, 0.01, 0.01, 0.01])


def test_a_round_serves_several_updates_against_its_old_policy(runs):
    result = runs.train({"updatesPerRound": 3, "groupSize": 64, "optimizer": {"learningRate": 0.03}})
    rows = runs.rows(result, "metrics")
    assert {group["step"] for group in runs.rows(result, "rollouts")} == {1, 4}
    assert [row["clipRate"] > 0 for row in rows] == [False, True, True, False, True, True]
    assert rows[0]["tokens"] == rows[1]["tokens"] == rows[2]["tokens"]


def test_groups_with_equal_rewards_still_feel_the_kl_term(runs):
    first = runs.train({"steps": 10})
    runs.problems = runs.store_problems([{"question": "1+1?", "answer": "99"}])
    result = runs.train({"steps": 11}, [("checkpoint", first.outputs["checkpoint"])])
    (row,) = runs.rows(result, "metrics")
    assert row["spreadRate"] == 0
    assert row["loss"] == pytest.approx(0.04 * row["kl"], rel=1e-4)
    assert row["gradientNorm"] > 1e-3


@pytest.mark.parametrize("updates", [1, 3])
def test_stopped_anywhere_it_resumes_to_the_same_weights(runs, updates):
    settings, compute = {"updatesPerRound": updates, "steps": 7}, {"microBatchTokens": 60}
    unbroken = runs.train(settings, compute=compute)
    checks, attempt = runs.checks, 0
    assert any(row["gradientNorm"] for row in runs.rows(unbroken, "metrics"))
    for attempt, stop in enumerate([2, checks // 3, 1, checks // 8, checks // 8 + 1], 1):
        assert (
            runs.train(
                settings, compute=compute, fingerprint="f", attempt=attempt, stop_at_check=stop
            ).outcome
            == "stopped"
        )
    resumed = runs.train(settings, compute=compute, fingerprint="f", attempt=attempt + 1)
    assert runs.checks < checks
    for output in ("model", "rollouts"):
        assert resumed.outputs[output].digest == unbroken.outputs[output].digest
    assert untimed(runs.rows(resumed, "metrics")) == untimed(runs.rows(unbroken, "metrics"))


def test_the_timer_keeps_one_checkpoint_and_a_damaged_one_is_passed_over(runs):
    unbroken = runs.train(fingerprint="f", compute={"checkpointSeconds": 0})
    (key,) = whole_checkpoints(runs.steps.store, "f")
    assert key.endswith("/1/checkpoints/5")
    runs.steps.store.write(f"{key}/weights.safetensors", b"damaged")
    again = runs.train(fingerprint="f", attempt=2)
    assert again.outputs["model"].digest == unbroken.outputs["model"].digest
    assert "damaged checkpoint" in again.warnings[0]


def test_resume_from_goes_on_as_one_longer_run_would(runs):
    settings = {"updatesPerRound": 2}
    checkpoint = [("checkpoint", runs.train(settings | {"steps": 3}).outputs["checkpoint"])]
    branch = runs.train(settings, checkpoint)
    assert branch.outputs["model"].digest == runs.train(settings).outputs["model"].digest
    assert [row["step"] for row in runs.rows(branch, "metrics")] == [4, 5, 6]
    assert "has 3 steps, which must be more than the 3" in runs.train({"steps": 3}, checkpoint).message
    runs.model = runs.store_model(seed=1)
    assert "spec.model must be the model" in runs.train(settings, checkpoint).message


@pytest.mark.parametrize(
    ("settings", "answer", "cause"),
    [
        ({"sampling": {"maxTokens": 1}}, "3", "were cut off. Raise spec.sampling.maxTokens"),
        ({"sampling": {"maxTokens": 40}, "reward": {}}, "3", "no answer in the boxed format"),
        ({"sampling": {"maxTokens": 40}}, "99", "every answer was wrong"),
    ],
)
def test_it_says_when_and_why_rewards_have_no_spread(runs, settings, answer, cause):
    runs.problems = runs.store_problems([{"question": "1+2?", "answer": answer}])
    result = runs.train(settings | {"steps": 4})
    (warning,) = result.warnings
    assert "No group had any reward spread in steps 1 to 3" in warning
    assert cause in warning
    # With nothing to learn, rounding noise must not become a step of Adam.
    torch.testing.assert_close(
        runs.weights(result), tiny.network(initializer_range=0.02).state_dict(), atol=0, rtol=0
    )


def test_a_prompt_too_long_is_refused_before_any_work(runs):
    runs.problems = runs.store_problems(
        [{"question": "1?", "answer": "1"}, {"question": "2+" * 255, "answer": "1"}]
    )
    result = runs.train()
    assert (result.outcome, runs.checks) == ("rejected", 0)
    for part in ("problem 2 of Test/problems", "2+2+2", "510 tokens", "maxTokens (4)", "512"):
        assert part in result.message


def test_a_run_that_diverges_stops_with_its_cause(runs):
    result = runs.train({"optimizer": {"learningRate": 1e30}, "groupSize": 64, "updatesPerRound": 6})
    assert result.outcome == "failed"
    assert "Lower spec.optimizer.learningRate" in result.message


def test_running_out_of_memory_says_where_and_what_to_lower(runs, monkeypatch):
    monkeypatch.setattr(LanguageModel, "log_probs", lambda *_: torch.empty(1 << 50))
    result = runs.train()
    assert result.outcome == "failed"
    assert result.message.startswith("memory ran out while scoring with the reference")
    assert "microBatchTokens" in result.message


def test_a_manifest_for_a_cluster_runs_here_with_a_warning(runs):
    result = runs.train({"steps": 1}, compute={"gpus": 8, "nodes": 2})
    assert result.outcome == "succeeded"
    assert result.warnings[0].startswith("compute asks for")

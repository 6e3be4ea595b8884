"""GRPO and PPO with a learned reward, a function, and their weighted sum."""

import json
import statistics

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from support import tiny

LAST_NUMBER = {"answerFormat": "lastNumber"}
# Another tokenizer than the policy's. Ċ is a newline.
LETTERS = "Ċ" + tiny.ALPHABET[::-1]


def store_judge(runs, supervision):
    config = tiny.network(vocab_size=2 + len(LETTERS)).config
    config.num_labels, config.pad_token_id = 1, None
    judge = AutoModelForSequenceClassification.from_config(config).eval()
    judge.save_pretrained(folder := runs.steps.folder / "judge")
    tiny.tokenizer(LETTERS).save_pretrained(folder)
    (folder / "reward.json").write_text(json.dumps({"supervision": supervision, "stepSeparators": ["+"]}))

    @torch.no_grad()
    def chance(question, text, *, ended):
        tokens = [2 + LETTERS.index(sign) for sign in f"{question}Ċ{text}"] + [tiny.EOS] * ended
        return judge(torch.tensor([tokens])).logits.sigmoid().item()

    return [("reward-model", runs.steps.artifact(folder))], chance


def store_function(runs, code):
    (folder := runs.steps.folder / "function").mkdir(exist_ok=True)
    (folder / "reward.py").write_text(code)
    (folder / "function.json").write_text(json.dumps({"file": "reward.py", "function": "reward"}))
    return [("reward-function", runs.steps.artifact(folder))]


def outputs_of(runs, result):
    """Without those that spell a special token, which the oracle cannot encode."""
    groups = runs.rows(result, "rollouts")
    return [(row["question"], one) for row in groups for one in row["outputs"] if "<" not in one["response"]]


@pytest.mark.parametrize("method", ["grpo", "ppo"])
def test_the_reward_is_the_weighted_sum_and_accuracy_is_logged_beside_it(runs, method):
    given, chance = store_judge(runs, "outcome")
    given += store_function(runs, "def reward(tokens):\n    return -tokens")
    reward = {"rule": LAST_NUMBER | {"weight": 3}, "model": {"weight": 2}, "function": {"weight": 0.1}}
    settings = {"reward": reward, "steps": 1, "groupSize": 32}
    result = runs.train(settings, given) if method == "grpo" else runs.train_by(method, settings, given)
    for question, one in outputs_of(runs, result):
        learned = chance(question, one["response"], ended=not one["cutOff"])
        assert one["reward"] == pytest.approx(
            3 * one["correct"] + 2 * learned - 0.1 * one["tokens"], abs=1e-5
        )
    (row,) = runs.rows(result, "metrics")
    assert row["accuracy"] == result.metrics["accuracy"] > 0
    assert row["reward"] == pytest.approx(
        3 * row["accuracy"] + 2 * row["modelReward"] + row["functionReward"] / 10
    )


def test_steps_are_scored_in_the_reward_models_tokens_and_credited_in_the_policys(runs):
    given, chance = store_judge(runs, "process")
    reward = {"rule": LAST_NUMBER, "model": {}}
    result = runs.train({"reward": reward, "steps": 1, "sampling": {"maxTokens": 12}}, given)
    outputs = outputs_of(runs, result)
    assert any(len(one["steps"]) > 1 for _, one in outputs)
    for question, one in outputs:
        text = ""
        for step in one["steps"]:
            text, is_last = text + step["text"], step is one["steps"][-1]
            # Each character is one of the policy's tokens.
            assert step["end"] == (one["tokens"] if is_last else len(text)) - 1
            learned = chance(question, text, ended=is_last and not one["cutOff"])
            assert step["reward"] == pytest.approx(learned + is_last * one["correct"], abs=1e-5)
    for group in runs.rows(result, "rollouts"):
        pooled = [step["reward"] for one in group["outputs"] for step in one["steps"]]
        mean, std = statistics.mean(pooled), statistics.stdev(pooled) + 1e-4
        for one in group["outputs"]:
            assert one["advantage"] == pytest.approx(
                sum((step["reward"] - mean) / std for step in one["steps"])
            )


def test_a_process_reward_model_can_supervise_outcomes_by_its_worst_step(runs):
    given, _ = store_judge(runs, "process")
    settings = {"reward": {"rule": {"weight": 0}, "model": {}}, "steps": 1, "sampling": {"maxTokens": 12}}
    by_step, whole = (
        outputs_of(runs, runs.train(settings | {"supervision": one}, given)) for one in ("process", "outcome")
    )
    assert [min(step["reward"] for step in one["steps"]) for _, one in by_step] == pytest.approx(
        [one["reward"] for _, one in whole]
    )
    assert not any("steps" in one for _, one in whole)


def test_a_function_alone_is_learned_and_its_fault_stops_the_run(runs):
    settings = {"reward": {"rule": LAST_NUMBER | {"weight": 0}, "function": {}}, "steps": 10}
    result = runs.train(
        settings, store_function(runs, "def reward(response):\n    return response.count('+')")
    )
    first, *_, last = runs.rows(result, "metrics")
    assert first["functionReward"] < 1 < 3 < last["functionReward"]
    assert last["accuracy"] == 0
    failed = runs.train(settings, store_function(runs, "def reward(response):\n    return 1 / 0"))
    assert failed.outcome == "rejected"
    assert "reward.py, line 2" in failed.message

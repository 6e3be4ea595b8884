import pytest

from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.tokenizer import Tokenizer
from support import tiny
from support.runs import untimed

METHODS = ["rft", "onlineRft", "dpo", "ppo"]


def pass_at_1(runs, model):
    before, runs.model = runs.model, model
    score, runs.model = runs.evaluate({"samples": 32}).metrics["pass@1"], before
    return score


@pytest.fixture
def trained_on(monkeypatch):
    completions, log_probs = [], LanguageModel.log_probs

    def noting(model, examples, *arguments):
        completions.extend(one.completion for one in examples)
        return log_probs(model, examples, *arguments)

    monkeypatch.setattr(LanguageModel, "log_probs", noting)
    return completions


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns(runs, method):
    result = runs.train_by(method, {"steps": 15})
    assert pass_at_1(runs, result.outputs["model"]) > pass_at_1(runs, runs.model) + 0.1


@pytest.mark.parametrize(("method", "more"), [("dpo", {}), ("ppo", {"updatesPerRound": 2})])
def test_stopped_anywhere_it_resumes_to_the_same_weights(runs, method, more):
    settings = {"steps": 4, "groupSize": 32, "heldOut": {"every": 1}} | more
    given = {"more_inputs": [("held-out", runs.problems)], "sampled": runs.sample()}
    unbroken = runs.train_by(method, settings, **given)
    checks = runs.checks
    for attempt, stop in enumerate([2, checks // 3, 1, checks // 5], 1):
        stopped = runs.train_by(
            method, settings, **given, fingerprint="f", attempt=attempt, stop_at_check=stop
        )
        assert stopped.outcome == "stopped"
    resumed = runs.train_by(method, settings, **given, fingerprint="f", attempt=5)
    assert runs.checks < checks
    assert resumed.outputs["model"].digest == unbroken.outputs["model"].digest
    assert untimed(runs.rows(resumed, "metrics")) == untimed(runs.rows(unbroken, "metrics"))


def test_the_value_model_learns_what_an_output_will_earn(runs):
    runs.model = runs.train({"steps": 12}).outputs["model"]
    frozen = {"steps": 25, "optimizer": {"learningRate": 1e-9}, "ppo": {"valueLearningRate": 0.003}}
    first, *_, last = runs.rows(runs.train_by("ppo", frozen | {"groupSize": 16}), "metrics")
    assert first["value"] == 0
    assert last["value"] == pytest.approx(last["reward"], abs=0.15)
    assert last["valueLoss"] < first["valueLoss"] / 2


def test_rft_trains_on_the_very_tokens_of_the_right_outputs(runs, trained_on, monkeypatch):
    sampled = runs.sample()
    monkeypatch.setattr(Tokenizer, "encode_written", None)
    result = runs.train_by("rft", {"steps": None, "questionsPerStep": 1}, sampled=sampled)
    outputs = [one for row in runs.rows(sampled, "rollouts") for one in row["outputs"]]
    assert sorted(trained_on) == sorted(tuple(one["tokenIds"]) for one in outputs if one["correct"])
    assert runs.rows(result, "metrics")[-1]["epochs"] == 1


def test_a_teacher_with_another_tokenizer_is_distilled_through_text(runs, trained_on):
    folder = tiny.save(runs.steps.folder / "teacher")
    tiny.tokenizer(tiny.ALPHABET[::-1]).save_pretrained(folder)
    sampled = runs.sample(sampler=runs.steps.artifact(folder))
    runs.train_by("rft", {"steps": None, "questionsPerStep": 1}, sampled=sampled)
    outputs = [one for row in runs.rows(sampled, "rollouts") for one in row["outputs"]]
    texts = [one["response"] for one in outputs if one["correct"] and "<s>" not in one["response"]]
    assert len(texts) > 5
    assert {(*(2 + tiny.ALPHABET.index(sign) for sign in text), tiny.EOS) for text in texts} <= set(
        trained_on
    )


@pytest.mark.parametrize(("method", "lack"), [("rft", "a right answer"), ("dpo", "both a right answer and")])
def test_with_nothing_to_train_on_it_says_so(runs, method, lack):
    runs.problems = runs.store_problems([{"question": "1+1?", "answer": "99"}])
    result = runs.train_by(method)
    assert result.outcome == "rejected"
    assert f"no question got {lack}" in result.message


def test_online_rft_goes_on_through_batches_with_no_right_answer(runs):
    runs.problems = runs.store_problems([{"question": "1+1?", "answer": "99"}])
    result = runs.train_by("onlineRft", {"steps": 3, "groupSize": 4})
    assert [(row["loss"], row["gradientNorm"]) for row in runs.rows(result, "metrics")] == [(0, 0)] * 3
    assert "No group had any reward spread" in result.warnings[0]


def test_a_checkpoint_serves_only_its_own_method(runs):
    checkpoint = [("checkpoint", runs.train_by("onlineRft", {"steps": 1}).outputs["checkpoint"])]
    for method in ("rft", "ppo"):
        assert "spec.method must be as it was" in runs.train_by(method, {}, checkpoint).message


def test_held_out_accuracy_is_an_evaluations(runs):
    held_out = runs.store_problems([{"question": f"{a}+3?", "answer": "3"} for a in range(4)])
    result = runs.train({"steps": 11, "heldOut": {"every": 4}}, [("held-out", held_out)])
    rows = runs.rows(result, "metrics")
    assert [row["step"] for row in rows if "heldOutAccuracy" in row] == [4, 8, 11]
    assert not result.warnings
    assert result.outputs["model"].digest == runs.train({"steps": 11}).outputs["model"].digest
    runs.problems = held_out
    assert rows[0]["heldOutAccuracyAtStart"] == runs.evaluate().metrics["accuracy"] < 1
    runs.model = result.outputs["model"]
    assert result.metrics["heldOutAccuracy"] == runs.evaluate().metrics["accuracy"] == 1


def test_dynamic_sampling_fills_the_batch_with_groups_that_differ(runs):
    result = runs.train({"steps": 3, "groupSize": 8, "dynamicSampling": 20, "optimizer": {}})
    groups, rows = runs.rows(result, "rollouts"), runs.rows(result, "metrics")
    kept = [group for group in groups if not group.get("dropped")]
    assert len(kept) == 3 * 4 < len(groups) == sum(row["questions"] for row in rows)
    assert all(len({one["reward"] for one in group["outputs"]}) == 2 for group in kept)
    assert sum(row["tokens"] for row in rows) == sum(
        one["tokens"] for group in kept for one in group["outputs"]
    )
    assert len({group["question"] for group in groups[:12]}) == 12

import json
from functools import partial
from statistics import fmean

import pytest

from mathmill.api.step import Provenance, TrainingData
from mathmill_workloads import judging, solving
from mathmill_workloads.models.tokenizer import Tokenizer
from mathmill_workloads.rewards.steps import split_steps
from support.reward_models import Oracle, store_labels, train_reward_model


def report(runs, result):
    return json.loads((runs.steps.path(result, "report") / "report.json").read_text())


@pytest.mark.parametrize("gpus", [0, pytest.param(1, marks=pytest.mark.gpu)])
def test_the_report_follows_from_the_samples(runs, gpus):
    runs.model = runs.train({"steps": 3}).outputs["model"]
    other = runs.store_problems([{"question": "1?", "answer": "7"}])
    result = runs.evaluate({"names": ["sums", "other"]}, [("benchmark", other)], compute={"gpus": gpus})
    benchmarks = report(runs, result)["benchmarks"]
    rows, scores = (
        [row for row in runs.rows(result, "samples") if row["benchmark"] == "sums"],
        benchmarks["sums"],
    )
    right = [[one["correct"] for one in row["outputs"]] for row in rows]
    assert 0 < scores["pass@1"] < scores["pass@2"] < scores["pass@4"] < scores["pass@8"]
    assert scores["pass@1"] == pytest.approx(fmean(map(fmean, right))) == scores["maj@1"]
    assert scores["pass@8"] == fmean(map(any, right))
    assert scores["accuracy"] == fmean(row["greedy"]["correct"] for row in rows)
    assert all(
        low <= scores[name] <= high and low < high for name, (low, high) in scores["intervals"].items()
    )
    assert (scores["problems"], benchmarks["other"]["problems"], benchmarks["other"]["pass@8"]) == (12, 1, 0)
    assert result.metrics["sums/maj@8"] == scores["maj@8"]


def test_a_reward_model_scores_every_sample_and_changes_nothing_else(runs, monkeypatch):
    monkeypatch.setattr(solving, "CPU_CHUNK", 32)
    trained = train_reward_model(runs, {"supervision": "process"})
    seen = TrainingData(
        label="Dataset/seen", type="labels", artifact=store_labels(runs, [{"question": "1+2?"}])
    )
    scored = partial(
        runs.evaluate,
        more_inputs=[("reward-model", trained.outputs["reward-model"])],
        provenance=Provenance(trained_on=[], reward_model_trained_on=[seen]),
    )
    plain, result = runs.evaluate(), scored()
    assert scored(fingerprint="f", stop_at_check=runs.checks // 2).outcome == "stopped"
    assert scored(fingerprint="f", attempt=2).outputs["samples"].digest == result.outputs["samples"].digest

    oracle, rows = Oracle(runs.steps.path(trained, "reward-model")), runs.rows(result, "samples")
    scores = report(runs, result)["benchmarks"]["sums"]
    picks = [max(row["outputs"], key=lambda one: one["reward"]) for row in rows]
    assert result.metrics["best@8"] == scores["best@8"] == fmean(one["correct"] for one in picks)
    assert result.metrics["weighted@8"] == scores["weighted@8"]
    for row in rows:
        for one in row["outputs"]:
            chances = oracle.chances(row["question"], split_steps(one["response"], [" "]), one["cutOff"])
            assert one.pop("reward") == pytest.approx(min(chances), abs=1e-5)
    assert rows == runs.rows(plain, "samples")
    assert "reward" not in json.dumps(report(runs, plain))
    assert scores["rewardModelTrainedOn"] == {"Dataset/seen": 1} and "trainedOn" not in scores
    assert "the reward model was trained on problems of sums (1 of 12" in result.warnings[0]


def test_one_sample_is_greedy(runs):
    result = runs.evaluate({"samples": 1})
    assert report(runs, result)["protocol"]["sampling"]["temperature"] == 0
    assert all(
        row["outputs"][0]["response"] == row["greedy"]["response"] for row in runs.rows(result, "samples")
    )


@pytest.mark.parametrize(
    "answers",
    [["2", "2", r"\frac12", "0.5", "1/2"], ["2", r"2\%", r"2 \text{ million}", "7", "7"]],
    ids=["equal answers vote together", "the gold answer joins no votes"],
)
def test_votes_are_grouped_by_mathematical_equality(runs, monkeypatch, answers):
    monkeypatch.setattr(
        Tokenizer,
        "decode",
        lambda _, completions: [rf"\boxed{{{one}}}" for one in answers[: len(completions)]],
    )
    runs.problems = runs.store_problems([{"question": "1+1?", "answer": "2"}])
    scores = report(runs, runs.evaluate({"samples": 5, "answerFormat": "lenient"}))["benchmarks"]["sums"]
    assert (scores["pass@5"], scores["maj@5"]) == (1, 0)


def test_a_graders_failure_is_counted_and_shown(runs, monkeypatch):
    monkeypatch.setattr(Tokenizer, "decode", lambda *_: [r"\boxed{9^{9^{9^9}}}"])
    grader = judging.Grader
    monkeypatch.setattr(judging, "Grader", lambda: grader(timeout=0.2))
    runs.problems = runs.store_problems([{"question": "1+1?", "answer": "2"}])
    result = runs.evaluate({"samples": 1, "answerFormat": "lenient"})
    assert report(runs, result)["benchmarks"]["sums"]["graderErrors"] == 1
    assert "timed out" in result.warnings[0]


def test_a_stopped_evaluation_resumes_to_the_same_report(runs, monkeypatch):
    monkeypatch.setattr(solving, "CPU_CHUNK", 8)
    unbroken, checks = runs.evaluate(), runs.checks
    assert len({row["question"] for row in runs.rows(unbroken, "samples")}) == 12
    assert runs.evaluate(fingerprint="f", stop_at_check=checks // 2).outcome == "stopped"
    resumed = runs.evaluate(fingerprint="f", attempt=2)
    assert runs.checks < checks
    assert [one.digest for one in resumed.outputs.values()] == [
        one.digest for one in unbroken.outputs.values()
    ]

"""The `label` step, on tiny models."""

import re
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from mathmill.api.policies import SampleSettings
from mathmill.plan.reward_models import LABEL
from mathmill_workloads import judging, solving
from mathmill_workloads.grading import Verdict
from mathmill_workloads.rewards.label_sets import targets_of
from mathmill_workloads.sampling import Decoding, derive_seeds
from mathmill_workloads.sampling.draws import Draws
from mathmill_workloads.survey import Survey
from mathmill_workloads.writing import Opening, Writer
from support import tiny
from support.tutor import ANSWERS

MOST_TOKENS, CONTINUATIONS = 9, 7
OUTCOME = {
    "prompt": "{question}",
    "answerFormat": "lastNumber",
    "samples": 12,
    "sampling": {"maxTokens": MOST_TOKENS},
}
PROCESS = {"supervision": "process", "stepSeparators": ["+", " ", "?"], "continuations": CONTINUATIONS}


def label(runs, settings=None, **fields):
    inputs = [("policy", runs.model), ("problems", runs.problems)]
    return runs.run(LABEL.workload, OUTCOME | (settings or {}), LABEL.outputs, inputs, **fields)


def ends_in_three(text):
    return [int(number) for number in re.findall(r"\d+", text)[-1:]] == [3]


@torch.no_grad()
def continued_by(network, prompt, tokens, seed):
    """One token at a time, with no cache and no batch."""
    draws = Draws([seed], Decoding(MOST_TOKENS, frozenset()))
    while len(tokens) < MOST_TOKENS and tokens[-1] != tiny.EOS:
        logits = network(torch.tensor([prompt + tokens])).logits[:, -1]
        tokens += tuple(draws.draw(logits, np.array([0]))[0].tolist())
    return tokens


@pytest.fixture
def plain_rule(monkeypatch):
    """A rule simple enough for the test to apply too."""

    def grade(_grader, _problems, responses, _format):
        return [Verdict(ends_in_three(text), text) for text in responses]

    monkeypatch.setattr(judging, "grade_answers", grade)


@pytest.fixture
def written(monkeypatch):
    """Every output that is written, with its opening."""
    seen, write = [], Writer.write

    def watched(writer, requests, openings, *rest, **named):
        outputs = write(writer, requests, openings, *rest, **named)
        each = [one for request, one in zip(requests, openings, strict=True) for _ in request.seeds]
        seen.extend(zip(each, outputs, strict=True))
        return outputs

    monkeypatch.setattr(Writer, "write", watched)
    return seen


def test_an_outcome_label_is_the_rules_verdict(runs):
    result = label(runs, {"samples": 50})
    rows = runs.rows(result, "labels")
    assert all(len(row["steps"]) == 1 and row["labels"] == [] for row in rows)
    assert not any(row["correct"] for row in rows if row.get("cutOff"))
    simple = [row for row in rows if re.fullmatch("[0-3]", row["steps"][0])]
    assert {(row["steps"][0] == "3", row["correct"]) for row in simple} == {(True, True), (False, False)}
    right = sum(targets_of(row, "outcome") == [True] for row in rows)
    assert (result.metrics, result.warnings) == ({"solutions": 600, "accuracy": right / 600}, [])


@pytest.mark.usefixtures("plain_rule")
def test_step_labels_are_those_of_drawing_every_continuation_through_transformers(runs, written):
    result = label(runs, PROCESS | {"questions": 2, "samples": 24, "version": 1}, seed=5)
    rows, tokenizer = runs.rows(result, "labels"), tiny.tokenizer()
    network = AutoModelForCausalLM.from_pretrained(runs.steps.folder / "model")
    outputs = [output for opening, output in written if not opening]
    every_draw = 0

    def is_good(question, prompt, prefix):
        nonlocal every_draw
        every_draw += CONTINUATIONS
        whole = [
            one.tokens for one in outputs if one.prompt == prompt and one.tokens[: len(prefix)] == prefix
        ]
        seeds = derive_seeds(CONTINUATIONS - len(whole), *derive_seeds(1, 5, 1, question, *prefix))
        whole += [continued_by(network, prompt, prefix, seed) for seed in seeds]
        return any(one[-1] == tiny.EOS and ends_in_three(tokenizer.decode(one)) for one in whole)

    for row, output in zip(rows, outputs, strict=True):
        assert "".join(row["steps"]) == output.text
        ends = accumulate(len(tokenizer.encode(step)) for step in row["steps"][:-1])
        expected = [is_good(row["question"], output.prompt, output.tokens[:end]) for end in ends]
        assert row["labels"] == [*expected, not output.cut_off and ends_in_three(output.text)]
    assert {one for row in rows if not row["correct"] for one in row["labels"][:-1]} == {True, False}
    labels = [one for row in rows for one in row["labels"]]
    assert result.metrics["goodSteps"] == sum(labels) / len(labels)

    continued = [(one.output.prompt, one.tokens) for one, _ in written if one]
    assert max(map(continued.count, continued)) == CONTINUATIONS - 1
    assert len(continued) < 0.75 * every_draw
    right = [output for row, output in zip(rows, outputs, strict=True) if row["correct"]]
    assert right and not any(one.output is output for one, _ in written if one for output in right)


@pytest.mark.usefixtures("plain_rule")
def test_labels_do_not_depend_on_stopping_or_on_how_the_work_is_cut_up(runs, monkeypatch):
    settings = PROCESS | {"questions": 4}
    whole = label(runs, settings)
    monkeypatch.setattr(solving, "CPU_CHUNK", 12)
    assert label(runs, settings).outputs["labels"].digest == whole.outputs["labels"].digest
    checks = runs.checks
    stopped = label(runs, settings, fingerprint="f", stop_at_check=checks * 2 // 3)
    assert stopped.outcome == "stopped"
    resumed = label(runs, settings, fingerprint="f", attempt=2)
    assert (resumed.outputs["labels"].digest, resumed.metrics) == (
        whole.outputs["labels"].digest,
        whole.metrics,
    )
    assert runs.checks < checks * 2 // 3


@pytest.mark.usefixtures("plain_rule")
def test_each_version_goes_on_to_other_questions_and_other_outputs(runs):
    def rows_of(version, questions, seed=0):
        return runs.rows(label(runs, {"version": version, "questions": questions}, seed=seed), "labels")

    first, second, third = ({row["question"] for row in rows_of(version, 5)} for version in range(3))
    assert (len(first | second), len(third), len(first | second | third)) == (10, 5, 12)
    assert {row["question"] for row in rows_of(0, 5, seed=1)} != first
    before, after = rows_of(0, 100), rows_of(1, 100)
    assert [row["question"] for row in before] == [row["question"] for row in after]
    assert (len(before), before != after) == (144, True)


@pytest.mark.usefixtures("plain_rule")
@pytest.mark.parametrize("settings", [{}, PROCESS], ids=["outcome", "process"])
def test_a_graders_error_leaves_a_solution_out_and_changes_no_label(runs, monkeypatch, settings):
    sound, grade = runs.rows(label(runs, settings), "labels"), judging.grade_answers

    def failing(*given):
        failed = Verdict(False, None, "it timed out")
        return [failed if "2" in one.extracted else one for one in grade(*given)]

    monkeypatch.setattr(judging, "grade_answers", failing)
    result = label(runs, settings)
    rows = runs.rows(result, "labels")
    assert all(row in sound for row in rows) and any(row["correct"] for row in rows)
    judged = [row for row in sound if row.get("cutOff") or "2" not in "".join(row["steps"])]
    assert len(rows) < len(judged) if settings else rows == judged
    (warning,) = result.warnings
    assert "is left out" in warning and "it timed out" in warning


def test_it_fails_if_the_grader_leaves_nothing(runs, monkeypatch):
    failed = Verdict(False, None, "it crashed")
    monkeypatch.setattr(judging.Judge, "judge", lambda _, pairs: [failed] * len(pairs))
    assert "no solution could be labelled" in (message := label(runs).message) and "it crashed" in message


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sampling": {"maxTokens": 1}}, "raise sampling.maxTokens"),
        ({"answerFormat": "boxed", "sampling": {"maxTokens": 30}}, "answerFormat"),
    ],
)
def test_outputs_with_no_answer_at_all_are_refused_with_the_cause(runs, settings, cause):
    result = label(runs, PROCESS | {"questions": 2} | settings)
    assert result.outcome == "rejected"
    assert "outputs gave an answer" in result.message and cause in result.message


def test_equal_labels_are_warned_of(runs):
    runs.problems = runs.store_problems([{"question": "1+1?", "answer": "99"}])
    (warning,) = label(runs, {"samples": 40}).warnings
    assert "All labels are equal" in warning


@pytest.mark.parametrize(("mode", "question", "answer"), [("tools", "retry", "5"), ("pot", "program", "32")])
def test_going_on_from_any_token_of_a_greedy_output_gives_that_output_again(
    runs, tutor, mode, question, answer
):
    runs.model = runs.steps.artifact(tutor)
    runs.problems = runs.store_problems([{"question": question, "answer": answer}])
    settings = {"mode": mode, "samples": 1, "prompt": "{question}", "sampling": {"maxTokens": 150}}
    context = runs.steps.context("", settings, [], [("policy", runs.model), ("problems", runs.problems)])
    with Survey(context, context.settings(SampleSettings), "") as survey:
        survey.judge.prepare(problems := survey.problems)
        ((first,),) = survey.solver.solve(problems, [[0]], temperature=0)
        assert first.verdict.correct and first.output.text.strip() == ANSWERS[question]
        openings = [Opening.through(first.output, at) for at in range(len(first.output.tokens) - 1)]
        groups = survey.solver.solve(problems * len(openings), [[0]] * len(openings), 0, openings=openings)
    for (again,) in groups:
        assert again.verdict == first.verdict
        assert again.output.log_probs == pytest.approx(first.output.log_probs, abs=1e-3)
        assert replace(again.output, log_probs=first.output.log_probs) == first.output


def test_steps_that_end_in_or_after_a_tools_output_are_labelled(runs, tutor):
    runs.model = runs.steps.artifact(tutor)
    runs.problems = runs.store_problems([{"question": "retry", "answer": answer} for answer in "56"])
    settings = {"mode": "tools", "answerFormat": "boxed", "samples": 1, "stepSeparators": ["\n"]}
    settings |= {"continuations": 2, "sampling": {"maxTokens": 150, "temperature": 0.01}}
    right, wrong = runs.rows(label(runs, PROCESS | settings), "labels")
    assert "".join(right["steps"]).strip() == ANSWERS["retry"] and right["steps"] == wrong["steps"]
    assert (right["labels"], wrong["labels"]) == ([True] * 5, [False] * 5)

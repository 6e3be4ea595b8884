"""Reports and comparisons, from rows of samples."""

import json

import pytest

from mathmill.api.errors import InputError
from mathmill.api.kinds.evaluation import EvalSettings
from mathmill_workloads.evaluation.comparison import Evaluation, compare, problems_in
from mathmill_workloads.evaluation.report import score_benchmark


def row(answers, question="q", each=None, **facets):
    """An answer is a letter, of which `r` is right; `-` is none."""
    votes = facets.get("answerType") not in ("code", "proof")
    outputs = [
        {
            "response": f"so it is {answer}",
            "extracted": None if answer == "-" else answer,
            "correct": answer == "r",
            "tokens": 4,
            "cutOff": False,
            "vote": answers.index(answer) if votes and answer != "-" else None,
        }
        | (each or {})
        for answer in answers
    ]
    known = {"benchmark": "sums", "question": question, "answer": "r", "graderErrors": 0}
    return known | {"greedy": outputs[0], "outputs": outputs} | facets


def evaluation(label, rows, **protocol):
    report = {"protocol": EvalSettings().model_dump() | protocol, "warnings": []}
    return Evaluation(label, report, problems_in(rows))


def rows(*answers):
    return [row(some, f"question {number}") for number, some in enumerate(answers)]


def test_diversity_counts_answers_and_shared_phrases():
    scores = score_benchmark([row("rr"), row("ra"), row("--")])
    assert scores["distinctAnswers"] == 1
    # "so it is" is one of three phrases, in one problem of three.
    assert scores["textDiversity"] == pytest.approx(2 / 3 / 3)
    assert not {"textDiversity", "distinctAnswers", "toolCalls", "byLevel"} & set(score_benchmark([row("r")]))


@pytest.mark.parametrize("kind", ["code", "proof"])
def test_without_a_vote_there_is_no_majority(kind):
    scores = score_benchmark([row("ra-a", answerType=kind)])
    assert (scores["pass@4"], scores["noAnswerRate"]) == (1, 0.25)
    assert "maj@" not in json.dumps(scores) and "distinctAnswers" not in scores
    assert score_benchmark([row("--")])["maj@2"] == 0


def rewarded(answers, rewards, **facets):
    made = row(answers, **facets)
    for output, reward in zip(made["outputs"], rewards, strict=True):
        output["reward"] = reward
    return made


def test_rewards_give_best_of_k_and_a_weighted_vote_everywhere():
    samples = [
        rewarded("raa-", [0.7, 0.3, 0.3, 0.9], question="1", level="easy"),
        rewarded("raab", [0.7, 0.4, 0.4, 0.1], question="2", level="hard"),
    ]
    scores = score_benchmark(samples)
    levels = [(one["maj@4"], one["best@4"], one["weighted@4"]) for one in scores["byLevel"].values()]
    assert levels == [(0, 0, 1), (0, 1, 0)]
    assert scores["best@1"] == scores["weighted@1"] == scores["pass@1"]
    assert {"best@2", "weighted@2"} < set(scores["intervals"])
    assert "weighted@" not in json.dumps(score_benchmark([samples[0] | {"answerType": "code"}]))

    better = [samples[0], rewarded("raab", [0.9, 0.4, 0.4, 0.1], question="2")]
    comparison = compare(
        [evaluation("a", samples, rewardModel="1"), evaluation("b", better, rewardModel="2")]
    )
    assert comparison.benchmarks["sums"].scores["weighted@4"][1].difference == 0.5
    assert 'rewardModel is "2", not "1"' in comparison.warnings[0]
    plain = compare([evaluation("a", samples), evaluation("b", [row("raa-", "1")])])
    assert "best@4" not in plain.benchmarks["sums"].scores


def test_tool_errors_are_a_share_of_the_calls():
    calls = [{"toolCalls": 3, "toolErrors": 1}, {"toolCalls": 1, "toolErrors": 0}]
    scores = score_benchmark(row("ra", each=counts) for counts in calls)
    assert (scores["toolCalls"], scores["toolErrors"], scores["toolErrorRate"]) == (2, 0.5, 0.25)
    assert "toolErrorRate" not in score_benchmark([row("r", each={"toolCalls": 0, "toolErrors": 0})])


def test_a_level_or_subject_is_scored_as_a_benchmark_of_its_own():
    hard = [row("ar", level="10", subject="Algebra"), row("aa", level="10")]
    scores = score_benchmark([*hard, row("rr", level="2", subject="Algebra"), row("ra")])
    assert [(name, one["problems"]) for name, one in scores["byLevel"].items()] == [("2", 1), ("10", 2)]
    assert scores["byLevel"]["10"].items() <= score_benchmark(hard).items()
    assert scores["bySubject"]["Algebra"]["pass@1"] == 0.75


@pytest.mark.parametrize(
    ("after", "finding"),
    [
        (["rrra"] * 30 + ["aaaa"] * 30, "Maj@4 rose and Pass@4 did not"),
        (["rrra"] * 18 + ["aaaa"] * 42, "Maj@4 rose and Pass@4 fell"),
        (["rrra"] * 60, None),
        (["rrra"] * 2 + ["aaar"] * 28 + ["aaaa"] * 30, None),
    ],
)
def test_it_says_when_only_the_vote_improved(after, finding):
    before = evaluation("a", rows(*["aaar"] * 30, *["aaaa"] * 30))
    findings = compare([before, evaluation("b", rows(*after))]).benchmarks["sums"].findings
    assert [one.partition(".")[0] for one in findings] == ([f"b: {finding}"] if finding else [])


def test_problems_pair_up_by_their_text_and_only_shared_scores_are_shown():
    before = [*rows("rr", "aa", "ra"), row("aa", "question 0")]
    after = [*reversed(rows("rrrr", "rrrr")), row("aaaa", "question 0"), row("r", benchmark="other")]
    comparison = compare([evaluation("a", before), evaluation("b", after)])
    sums = comparison.benchmarks["sums"]
    assert list(sums.scores) == ["accuracy", "pass@1", "pass@2", "maj@1", "maj@2"]
    assert (sums.problems, sums.scores["pass@1"][1].difference) == (3, pytest.approx(1 / 3))
    assert comparison.warnings == [
        "the problems of sums differ (4 in a, 3 in b); only the 3 in common are compared",
        "b: left out, since not all have them: other",
    ]
    for unlike, words in ((row("r", benchmark="x"), "a has sums; b has x"), (row("r"), "none are in common")):
        with pytest.raises(InputError, match=words):
            compare([evaluation("a", before), evaluation("b", [unlike])])


def test_protocols_are_contrasted_and_warnings_repeated():
    released = Evaluation("a", {"protocol": {"prompt": "x" * 99 + "{question}"}}, problems_in(rows("r")))
    details = {"sums": {"shots": 8, "prompts": {"math/en": "…"}}, "other": {"shots": 1}}
    newer = evaluation("b", rows("r"), prompt="x" * 99 + "\x1b{question}", mode="pot", benchmarks=details)
    newer.report["warnings"].append("it was trained on them")
    assert compare([released, newer]).warnings == [
        "a: its report is too old to say what the model was trained on",
        'the protocol of b differs from a\'s: mode is "pot", not "cot"; '
        f'prompt is …{"x" * 15}\\u001b{{question}}", not …{"x" * 15}{{question}}"; '
        "benchmarks.sums.shots is 8, not 0",
        "b: it was trained on them",
    ]

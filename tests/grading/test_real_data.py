import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from mathmill_workloads.grading import Grader, last_boxed

benchmark = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "grading.py")))

GOLD_FIELDS = {
    "cmath_test": "golden",
    "gaokao_mathcloze": "answer",
    "math500": "answer",
    "math_train": "answer",
}


def read_golds(data_dir, name):
    rows = benchmark.read_rows(data_dir / "benchmarks" / name)
    return sorted({row[GOLD_FIELDS[name]] for row in rows} - {"", None})


def boxed(answer):
    return rf"The answer is $\boxed{{{answer.strip('$')}}}$."


def test_agrees_with_the_labels_at_least_as_often_as_math_verify(data_dir):
    for name, examples in benchmark.labelled_sets(data_dir).items():
        agreement, _ = benchmark.measure(benchmark.mathmill, examples)
        baseline, _ = benchmark.measure(benchmark.math_verify_alone, examples)
        assert agreement >= max(baseline, benchmark.AGREEMENT_TARGETS.get(name, 0)), name


def test_the_last_number_of_a_gsm8k_solution_is_its_answer(data_dir):
    rows = benchmark.read_rows(data_dir / "benchmarks" / "gsm8k_test")
    pairs = [(row["answer"].rpartition("####")[2].replace(",", "") + ".0", row["answer"]) for row in rows]
    with Grader() as grader:
        assert all(verdict.correct for verdict in grader.grade(pairs, "lastNumber"))


def test_every_math_solution_has_a_box_that_it_earns_credit_for(data_dir):
    solutions = [row["solution"] for row in benchmark.read_rows(data_dir / "benchmarks" / "math_test")]
    golds = [last_boxed(solution) for solution in solutions]
    assert all(golds)
    with Grader() as grader:
        verdicts = grader.grade(list(zip(golds, solutions, strict=True)), "boxed")
    # A few solutions box two roots as alternatives, and the last box alone is only part of that.
    assert all(
        verdict.correct or verdict.extracted != gold for gold, verdict in zip(golds, verdicts, strict=True)
    )
    assert sum(verdict.correct for verdict in verdicts) > 0.99 * len(solutions)


@pytest.mark.parametrize("name", GOLD_FIELDS)
def test_a_gold_answer_equals_itself(data_dir, name):
    golds = read_golds(data_dir, name)
    with Grader() as grader:
        verdicts = grader.grade([(gold, boxed(gold)) for gold in golds], "boxed")
    assert [gold for gold, verdict in zip(golds, verdicts, strict=True) if not verdict.correct] == []


@pytest.mark.parametrize("name", GOLD_FIELDS)
def test_a_gold_answer_with_one_digit_changed_is_wrong(data_dir, name):
    pairs = [
        (gold, boxed(re.sub(r"\d", lambda digit: str(int(digit[0]) % 9 + 1), gold, count=1)))
        for gold in read_golds(data_dir, name)
        if re.search(r"\d", gold)
    ]
    with Grader(workers=1, timeout=30) as grader:
        verdicts = grader.grade(pairs, "boxed")
    assert [
        pair for pair, verdict in zip(pairs, verdicts, strict=True) if verdict.correct or verdict.error
    ] == []

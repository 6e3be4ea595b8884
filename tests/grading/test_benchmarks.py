"""Each preset's real file, graded against itself. docs/presets.md explains the exceptions."""

import random
from collections import Counter, defaultdict

import pytest

from mathmill_workloads.answers import grade_answers
from mathmill_workloads.grading.options import options_of
from mathmill_workloads.problems import problem_of
from support.presets import FILES, stored_rows

GRADED = [preset for preset in FILES if preset not in ("humaneval", "mbpp", "minif2f")]


@pytest.fixture
def missed(grader):
    def count(problems, responses, answer_format="boxed"):
        verdicts = grade_answers(grader, problems, responses, answer_format)
        assert not any(verdict.error for verdict in verdicts)
        return sum(not verdict.correct for verdict in verdicts)

    return count


def problems_of(data_dir, preset):
    return [problem_of(row) for row in stored_rows(data_dir, preset)]


def boxed(answer):
    return rf"So it is $\boxed{{{answer}}}$."


@pytest.mark.parametrize("preset", GRADED)
def test_reference_answers_all_score(data_dir, missed, preset):
    problems = problems_of(data_dir, preset)
    assert missed(problems, [boxed(problem.answer) for problem in problems]) == 0


@pytest.mark.parametrize("preset", GRADED)
def test_shuffled_answers_score_about_chance(data_dir, missed, preset):
    tasks = defaultdict(list)
    for problem in problems_of(data_dir, preset):
        tasks[problem.subject if preset == "bbh" else None].append(problem)
    total = right = chance = 0
    for problems in tasks.values():
        answers = [problem.answer for problem in problems]
        random.Random(0).shuffle(answers)
        total += len(problems)
        right += len(problems) - missed(problems, list(map(boxed, answers)))
        chance += sum(count**2 for count in Counter(answers).values()) / len(answers)
    print(f"{preset}: shuffled {right / total:.1%}, chance {chance / total:.1%}")
    assert abs(right - chance) <= 3 * chance**0.5 + 1


@pytest.mark.parametrize(("preset", "exceptions"), [("gsm8k", 37), ("math", 7), ("ocw", 1)])
def test_worked_solutions_score(data_dir, missed, preset, exceptions):
    solutions = [row["solution"] for row in stored_rows(data_dir, preset)]
    assert missed(problems_of(data_dir, preset), solutions, "lenient") <= exceptions


@pytest.mark.parametrize(
    ("preset", "exceptions"), [("sat", 0), ("mmlu", 3), ("gaokao-mathqa", 0), ("bbh", 0)]
)
def test_the_right_options_text_scores(data_dir, missed, preset, exceptions):
    problems = [one for one in problems_of(data_dir, preset) if one.answer in options_of(one.question)]
    texts = [options_of(problem.question)[problem.answer] for problem in problems]
    assert missed(problems, list(map(boxed, texts))) == exceptions
    labelled = [f"The answer is ({one.answer}) {text}" for one, text in zip(problems, texts, strict=True)]
    assert missed(problems, labelled, "lenient") == 0

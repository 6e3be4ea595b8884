import random
from statistics import fmean

import pytest

from mathmill_workloads.rewards.report import Scored, figures_of, headline_of


def random_questions(chance, count):
    """With many equal chances, some of them on a bin's edge, and labels that stop short."""
    questions = []
    for _ in range(count):
        questions.append(solutions := [])
        for _ in range(chance.randint(1, 5)):
            chances = [chance.randint(0, 20) / 20 for _ in range(chance.randint(1, 4))]
            targets = [chance.random() < 0.3 + 0.7 * one for one in chances][: chance.randint(0, 6)]
            solutions.append(Scored(chances, targets, chance.choice([True, False, None])))
    return questions


def test_the_figures_equal_those_of_brute_force():
    questions = random_questions(random.Random(0), 80)
    figures = figures_of(questions, "process")
    solutions = [one for question in questions for one in question]
    pairs = [pair for one in solutions for pair in zip(one.chances, one.targets, strict=False)]
    good, bad = ([chance for chance, target in pairs if target == side] for side in (True, False))
    bins = [[pair for pair in pairs if min(9, round(pair[0] * 20) // 2) == place] for place in range(10)]

    # As ProcessBench scores: the first wrong step, or -1.
    def first_error(labels):
        return next((at for at, label in enumerate(labels) if not label), -1)

    matches = [
        (first_error(one.targets), first_error([chance >= 0.5 for chance in one.chances]))
        for one in solutions
        if False in one.targets or len(one.targets) == len(one.chances)
    ]
    wrong = fmean(label == said for label, said in matches if label != -1)
    faultless = fmean(label == said for label, said in matches if label == -1)
    known = [
        [(min(one.chances), one.outcome) for one in some if one.outcome is not None] for some in questions
    ]
    known = [some for some in known if len(some) > 1]
    assert headline_of(figures) == pytest.approx(
        {
            "accuracy": fmean((chance >= 0.5) == target for chance, target in pairs),
            "majorityAccuracy": max(len(good), len(bad)) / len(pairs),
            "auc": fmean((one > other) + (one == other) / 2 for one in good for other in bad),
            "calibrationError": sum(abs(sum(one - its for one, its in some)) for some in bins) / len(pairs),
            "firstErrorF1": 2 * wrong * faultless / (wrong + faultless),
            "pass@1": fmean(fmean(right for _, right in some) for some in known),
            "best@N": fmean(fmean(right for one, right in some if one == max(some)[0]) for some in known),
        }
    )
    recalls = fmean(one >= 0.5 for one in good), fmean(one < 0.5 for one in bad)
    assert figures["balancedAccuracy"] == pytest.approx(fmean(recalls))
    assert figures["bestOfN"]["pass@N"] == fmean(any(right for _, right in some) for some in known)
    assert figures["calibration"]["brier"] == pytest.approx(fmean((one - its) ** 2 for one, its in pairs))
    assert [one["labels"] for one in figures["calibration"]["bins"]] == list(map(len, bins))
    assert (figures["questions"], figures["labels"], figures["good"]) == (80, len(pairs), len(good))


def test_copies_of_a_solution_do_not_narrow_an_interval():
    questions = random_questions(random.Random(1), 60)
    once, often = (figures_of([some * copies for some in questions], "process") for copies in (1, 10))
    for name, (low, high) in once["intervals"].items():
        assert low < once[name] < high
        assert often["intervals"][name] == pytest.approx((low, high))


def test_the_interval_of_the_gain_covers_the_truth():
    chance, covered = random.Random(2), 0
    for _ in range(200):
        questions = []
        for _ in range(50):
            is_good, is_right = chance.random() < 0.7, chance.random() < 0.8
            questions.append([Scored([float(is_good == is_right)], [is_good], None)] * chance.randint(1, 6))
        low, high = figures_of(questions, "outcome")["intervals"]["gain"]
        covered += low <= 0.1 <= high
    assert 184 <= covered <= 199


def test_a_figure_that_the_labels_cannot_give_is_left_out():
    figures = figures_of([[Scored([0.2, 0.9], [True, True], True)]], "process")
    assert headline_of(figures) == pytest.approx(
        {"accuracy": 0.5, "majorityAccuracy": 1, "calibrationError": 0.45}
    )
    never = figures_of([[Scored([1.0], [False], None), Scored([1.0], [True], None)]], "process")
    assert never["firstError"]["f1"] == 0
    assert headline_of(figures_of([], "process")) == {}

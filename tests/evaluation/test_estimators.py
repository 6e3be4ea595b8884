import random
from collections import Counter
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mathmill_workloads.evaluation.estimators import interval, majority_at, pass_at


def vote(answers):
    counts = Counter(answer for answer in answers if answer)
    winners = [answer for answer, count in counts.items() if count == max(counts.values())]
    return ("right" in winners) / max(1, len(winners))


@given(st.lists(st.sampled_from(["right", "right", "a", "b", "c", None]), min_size=1, max_size=9))
def test_the_estimators_equal_the_mean_over_every_subset(answers):
    wrong = Counter(answer for answer in answers if answer not in ("right", None))
    samples, right = len(answers), answers.count("right")
    for k in range(1, samples + 1):
        subsets = list(combinations(answers, k))
        assert pass_at(k, samples, right) == pytest.approx(fmean("right" in subset for subset in subsets))
        assert majority_at(k, samples, right, list(wrong.values())) == pytest.approx(
            fmean(map(vote, subsets))
        )


def test_the_most_samples_allowed_do_not_overflow():
    assert majority_at(1, 1024, 300, [400, 200, 1, 1]) == pytest.approx(300 / 1024)
    assert majority_at(512, 1024, 600, [400, 20]) == pytest.approx(1)


def test_known_wilson_intervals():
    assert interval([1.0] * 81 + [0.0] * 182) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert interval([0.0] * 20) == pytest.approx((0, 0.1611), abs=1e-4)


@pytest.mark.parametrize(
    ("problems", "samples", "shape"), [(30, 1, (1, 3)), (64, 4, (0.3, 6)), (64, 16, (2, 2))]
)
def test_intervals_cover_the_truth_about_as_often_as_they_claim(problems, samples, shape):
    chance, covered = random.Random(0), []
    for _ in range(400):
        rates = [chance.betavariate(*shape) for _ in range(problems)]
        low, high = interval([fmean(chance.random() < rate for _ in range(samples)) for rate in rates])
        covered.append(low <= shape[0] / sum(shape) <= high)
    assert 0.92 <= fmean(covered) <= 0.985

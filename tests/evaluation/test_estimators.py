import random
from collections import Counter
from itertools import combinations
from statistics import fmean, quantiles

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mathmill_workloads.evaluation.estimators import (
    best_at,
    interval,
    majority_at,
    paired_interval,
    pass_at,
    weighted_at,
)


def vote(answers):
    counts = Counter(answer for answer in answers if answer)
    winners = [answer for answer, count in counts.items() if count == max(counts.values())]
    return ("right" in winners) / max(1, len(winners))


@given(st.lists(st.sampled_from(["right", "right", "a", "b", "c", None]), min_size=1, max_size=9))
def test_the_estimators_equal_the_mean_over_every_subset(answers):
    wrong = Counter(answer for answer in answers if answer not in ("right", None))
    samples, right = len(answers), answers.count("right")
    majorities = majority_at(range(1, samples + 1), samples, right, list(wrong.values()))
    for k in range(1, samples + 1):
        subsets = list(combinations(answers, k))
        assert pass_at(k, samples, right) == pytest.approx(fmean("right" in subset for subset in subsets))
        assert majorities[k - 1] == pytest.approx(fmean(map(vote, subsets)))


RIGHT = 0


def best(samples):
    most = max(reward for _, reward in samples)
    return fmean(vote == RIGHT for vote, reward in samples if reward == most)


def weighted_vote(samples):
    totals = {vote: sum(one for its, one in samples if its == vote) for vote, _ in samples}
    totals.pop(None, None)
    winners = [vote for vote, total in totals.items() if total == max(totals.values())]
    return (RIGHT in winners) / max(1, len(winners))


@given(
    st.lists(
        st.tuples(st.sampled_from([RIGHT, 1, 2, None]), st.sampled_from([0, 0.125, 0.25, 0.375, 1])),
        min_size=1,
        max_size=8,
    )
)
def test_best_of_k_and_the_weighted_vote_equal_the_mean_over_every_subset(samples):
    votes, rewards = zip(*samples, strict=True)
    for k in range(1, len(samples) + 1):
        subsets = list(combinations(samples, k))
        assert best_at([k], rewards, [vote == RIGHT for vote in votes]) == pytest.approx(
            [fmean(map(best, subsets))]
        )
        assert weighted_at(k, votes, rewards, {RIGHT: 1}) == pytest.approx(fmean(map(weighted_vote, subsets)))


def test_a_weighted_vote_of_too_many_subsets_is_near_the_exact_one_and_unbiased():
    chance, errors = random.Random(0), []
    for _ in range(30):
        votes = chance.choices([RIGHT, 1, 2, None], k=32)
        (exact,) = majority_at([8], 32, votes.count(RIGHT), [votes.count(1), votes.count(2)])
        errors.append(weighted_at(8, votes, [0.1] * 32, {RIGHT: 1}) - exact)
    assert max(map(abs, errors)) < 0.1 and abs(fmean(errors)) < 0.015


def test_the_most_samples_allowed_do_not_overflow():
    assert majority_at([1, 1024], 1024, 100, [800, 60, 1, 1]) == pytest.approx([100 / 1024, 0])
    assert best_at([1, 512], [0.9] + [0.1] * 1023, [True] + [False] * 1023) == pytest.approx([1 / 1024, 0.5])
    assert majority_at([512], 1024, 600, [400, 20]) == pytest.approx([1])
    assert majority_at([2, 512, 1024], 1024, 1, [1] * 1023) == pytest.approx([1 / 1024] * 3)


def test_the_chances_of_all_the_answers_add_up_to_one():
    blocs = [12, 12, 9, 5, 5, 3, 2, 2, 2, *[1] * 12]
    ks = [1, 2, 4, 8, 16, 32, 64]
    chances = [majority_at(ks, 64, size, blocs[:at] + blocs[at + 1 :]) for at, size in enumerate(blocs)]
    assert list(map(sum, zip(*chances, strict=True))) == pytest.approx([1] * len(ks))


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


def differences(chance, problems, samples, gain, churn):
    """The second model solves a `gain` of what the first does not, and a `churn` of problems are redrawn."""
    for _ in range(problems):
        before = chance.betavariate(0.5, 1)
        after = chance.betavariate(0.5, 1) if chance.random() < churn else before
        after += gain * (1 - after)
        # As in an evaluation, both meet the same luck.
        lucks = [chance.random() for _ in range(samples)]
        yield fmean([(luck < after) - (luck < before) for luck in lucks])


@pytest.mark.parametrize(
    ("problems", "samples", "gain", "churn"),
    [(30, 1, 0.1, 0.5), (100, 1, 0.03, 0), (200, 1, 0, 1), (40, 8, 0.05, 0.1), (60, 8, 0.1, 1)],
)
def test_paired_intervals_cover_the_truth_about_as_often_as_they_claim(problems, samples, gain, churn):
    chance = random.Random(0)
    found = [paired_interval(list(differences(chance, problems, samples, gain, churn))) for _ in range(400)]
    coverage = fmean(low <= gain * 2 / 3 <= high for low, high in found)
    # Where few problems differ much, it errs on the safe side.
    assert 0.93 <= coverage <= (0.985 if churn >= 0.5 else 1)


@pytest.mark.parametrize("samples", [1, 16])
def test_a_paired_interval_agrees_with_the_bootstrap(samples):
    chance = random.Random(0)
    observed = list(differences(chance, 500, samples, 0.1, 0.3))
    low, *_, high = quantiles((fmean(chance.choices(observed, k=500)) for _ in range(2000)), n=40)
    assert paired_interval(observed) == pytest.approx((low, high), abs=0.06 * (high - low))


def test_no_difference_on_a_few_problems_is_not_certainty():
    assert paired_interval([0.0] * 18) == pytest.approx((-0.1386, 0.1386), abs=1e-4)
    assert paired_interval([1e-16] * 18) == pytest.approx((-0.1386, 0.1386), abs=1e-4)

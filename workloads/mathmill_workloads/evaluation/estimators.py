"""One problem's chance of a right answer from K samples, as a mean over its subsets; and intervals.

`mathmill compare` uses these too, so they need only the standard library.
"""

import math
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations, groupby
from operator import itemgetter, mul
from statistics import NormalDist, fmean

_Z = NormalDist().inv_cdf(0.975)
# A weighted vote has no closed form. Where there are more subsets than the first, it takes the second.
MOST_SUBSETS, DRAWN_SUBSETS = 1024, 256


def pass_at(k: int, samples: int, right: int) -> float:
    return 1 - math.comb(samples - right, k) / math.comb(samples, k)


def best_at(ks: Sequence[int], rewards: Sequence[float], correct: Sequence[bool]) -> list[float]:
    """For each k, the chance that the best rewarded of k samples is right. Lots break ties."""
    wins, below = [0.0] * len(ks), 0
    for _, group in groupby(sorted(zip(rewards, correct, strict=True)), key=itemgetter(0)):
        tied = [is_right for _, is_right in group]
        for at, k in enumerate(ks if any(tied) else ()):
            wins[at] += fmean(tied) * (math.comb(below + len(tied), k) - math.comb(below, k))
        below += len(tied)
    return [min(1.0, won / math.comb(below, k)) for k, won in zip(ks, wins, strict=True)]


def weighted_at(
    k: int, votes: Sequence[int | None], rewards: Sequence[float], rightness: Mapping[int, float]
) -> float:
    """The chance that the answer with the most reward among k samples is right. Lots break ties.

    A vote of None abstains. `rightness` is above 0 for the answers that it holds.
    """
    if not rightness:
        return 0.0
    subsets, won = _subsets(len(votes), k), 0.0
    for subset in subsets:
        blocs = defaultdict[int, list[float]](list)
        for sample in subset:
            if (vote := votes[sample]) is not None:
                blocs[vote].append(rewards[sample])
        if not rightness.keys().isdisjoint(blocs):
            most = max(totals := list(map(math.fsum, blocs.values())))
            tied = [
                rightness.get(vote, 0) for vote, total in zip(blocs, totals, strict=True) if total == most
            ]
            won += sum(tied) / len(tied)
    return won / len(subsets)


@lru_cache(maxsize=64)
def _subsets(samples: int, k: int) -> list[tuple[int, ...]]:
    """Samples are independent, so that any fixed subsets of them give an unbiased mean."""
    if math.comb(samples, k) <= MOST_SUBSETS:
        return list(combinations(range(samples), k))
    chance = random.Random(0)
    # Of a generator's methods, only `random` is promised to be the same in every Python.
    return [tuple(sorted(range(samples), key=lambda _: chance.random())[:k]) for _ in range(DRAWN_SUBSETS)]


def majority_at(ks: Sequence[int], samples: int, bloc_size: int, other_blocs: Sequence[int]) -> list[float]:
    """For each k, the chance that an answer with `bloc_size` votes wins a vote of k samples.

    `other_blocs` holds the votes for each other answer. Samples with no answer abstain, and lots break ties.
    """
    wins, rivals = [0.0] * len(ks), tuple(sorted(other_blocs))
    for votes in range(1, bloc_size + 1):
        rivals = tuple(size for size in rivals if size >= votes)
        beaten, harmless = _ways_to_beat(rivals, votes), _binomials(samples - bloc_size - sum(rivals))
        own = _binomials(bloc_size)[votes]
        for at, k in enumerate(ks):
            if k >= votes:
                wins[at] += own * _ways_together(k - votes, beaten, harmless)
    return [won / _binomials(samples)[k] for k, won in zip(ks, wins, strict=True)]


@lru_cache(maxsize=4096)
def _ways_to_beat(rivals: tuple[int, ...], votes: int) -> list[float]:
    """By size, the subsets in which no rival has more than `votes`. One with t ties counts 1/(t + 1).

    It is a product of polynomials. Each is packed into one integer, so that Python multiplies it natively.
    """
    lots = math.lcm(*range(1, len(rivals) + 2))
    slot_bytes = (sum(rivals) + lots.bit_length()) // 8 + 1
    slot = 8 * slot_bytes
    # by_ties[t] leaves out the samples of the t rivals that tie.
    by_ties = [1]
    for size in rivals:
        fewer = sum(math.comb(size, taken) << slot * taken for taken in range(votes))
        tie = math.comb(size, votes)
        by_ties = [
            fewer * same + tie * below for same, below in zip([*by_ties, 0], [0, *by_ties], strict=True)
        ]
    total = sum(lots // (ties + 1) * ways << slot * votes * ties for ties, ways in enumerate(by_ties))
    packed = total.to_bytes(slot_bytes * (votes * len(rivals) + 1), "little")
    starts = range(0, len(packed), slot_bytes)
    return [int.from_bytes(packed[start : start + slot_bytes], "little") / lots for start in starts]


def _ways_together(size: int, one: Sequence[float], other: Sequence[float]) -> float:
    """The ways to take `size` samples from two sets, given each one's ways by size."""
    least = max(0, size - len(other) + 1)
    ways: float = sum(map(mul, one[least : size + 1], other[size - least :: -1]))
    return ways


@lru_cache(maxsize=2048)
def _binomials(count: int) -> list[float]:
    row = [1]
    for taken in range(count):
        row.append(row[-1] * (count - taken) // (taken + 1))
    return list(map(float, row))


def interval(scores: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean of per-problem scores between 0 and 1.

    It is Wilson's, with the number of problems scaled up by how much less the scores vary than coin tosses.
    """
    mean, count = fmean(scores), float(len(scores))
    if min(scores) < max(scores) and (squares := _squared_deviations(scores)):
        count = max(count, count * (count - 1) * mean * (1 - mean) / squares)
    centre = mean + _Z**2 / (2 * count)
    half_width = _Z * math.sqrt(max(0.0, mean * (1 - mean)) / count + _Z**2 / (4 * count**2))
    low, high = ((centre + side * half_width) / (1 + _Z**2 / count) for side in (-1, 1))
    return max(0.0, min(low, mean)), min(1.0, max(high, mean))


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean of per-problem differences between -1 and 1.

    It is the normal one, after adding two made-up problems that differ as much as any does, one each way.
    Without them it would be far too narrow when few problems differ. For right-or-wrong scores it is
    Bonett and Price's adjusted interval.
    """
    # Rounding in a Maj@K must not pass for a tiny, and so very certain, difference.
    largest = round(max(map(abs, differences)), 9) or 1.0
    padded, mean = [*differences, largest, -largest], fmean(differences)
    half_width = _Z * math.sqrt(_squared_deviations(padded)) / len(padded)
    low, high = fmean(padded) - half_width, fmean(padded) + half_width
    return max(-1.0, min(low, mean)), min(1.0, max(high, mean))


def _squared_deviations(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values)

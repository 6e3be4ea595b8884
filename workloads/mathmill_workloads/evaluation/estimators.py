"""Pass@K and Maj@K of one problem, as exact means over every K of its samples; and confidence intervals."""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist, fmean, variance

import numpy as np
from numpy.typing import NDArray

_Z = NormalDist().inv_cdf(0.975)


def pass_at(k: int, samples: int, right: int) -> float:
    return 1 - math.comb(samples - right, k) / math.comb(samples, k)


def majority_at(k: int, samples: int, bloc_size: int, other_blocs: Sequence[int]) -> float:
    """The chance that one answer, with `bloc_size` votes, wins a vote of k samples. Ties are drawn by lot.

    `other_blocs` holds the votes for each other answer; samples with no answer abstain.
    """
    return float(_winning_subsets(samples, bloc_size, tuple(sorted(other_blocs)))[k] / math.comb(samples, k))


@lru_cache(maxsize=4096)
def _winning_subsets(samples: int, bloc_size: int, other_blocs: tuple[int, ...]) -> NDArray[np.float64]:
    """By size, how many subsets the answer wins. A tie with t rivals counts 1/(t + 1)."""
    wins = np.zeros(samples + 1)
    for votes in range(1, bloc_size + 1):
        rivals = [bloc for bloc in other_blocs if bloc >= votes]
        harmless = samples - bloc_size - sum(rivals)
        # ways[t, n]: the ways to pick n other samples so that t rivals tie, and none has more votes.
        ways = np.zeros((len(rivals) + 1, samples - bloc_size + 1))
        ways[0, : harmless + 1] = [float(math.comb(harmless, n)) for n in range(harmless + 1)]
        for bloc in rivals:
            before, ways = ways, np.zeros_like(ways)
            for taken in range(votes + 1):
                tie = int(taken == votes)
                kept = before[: len(before) - tie, : before.shape[1] - taken]
                ways[tie:, taken:] += float(math.comb(bloc, taken)) * kept
        shares = (ways / np.arange(1, len(ways) + 1)[:, None]).sum(0)
        wins[votes : votes + len(shares)] += float(math.comb(bloc_size, votes)) * shares
    return wins


def interval(scores: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean of per-problem scores between 0 and 1.

    It is Wilson's, with the number of problems scaled up by how much less the scores vary than coin tosses.
    """
    mean, count = fmean(scores), float(len(scores))
    if count > 1 and (spread := variance(scores)) > 0:
        count = max(count, count * mean * (1 - mean) / spread)
    centre = mean + _Z**2 / (2 * count)
    half_width = _Z * math.sqrt(max(0.0, mean * (1 - mean)) / count + _Z**2 / (4 * count**2))
    low, high = ((centre + side * half_width) / (1 + _Z**2 / count) for side in (-1, 1))
    return max(0.0, min(low, mean)), min(1.0, max(high, mean))

"""The order of the data: a function of the seed and the position alone, so a resumed run needs no state."""

from functools import lru_cache

import numpy as np

from mathmill_workloads.models.prefix_tree import Indices


def shuffled_index(position: int, size: int, seed: int) -> int:
    """Each pass holds every index once, in an order of its own."""
    return int(permutation(size, seed, position // size)[position % size])


@lru_cache(maxsize=2)
def permutation(size: int, seed: int, epoch: int) -> Indices:
    return np.random.default_rng([seed, epoch]).permutation(size)

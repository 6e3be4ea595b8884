"""Sequences merged by their common prefixes, so that each shared token is computed once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Tokens = tuple[int, ...]
Indices = NDArray[np.int64]


def common_length(first: Tokens, second: Tokens) -> int:
    different = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(different, min(len(first), len(second)))


class PrefixTree:
    """A node is a token. Nodes are in depth-first order, so node j's subtree is the range [j, ends[j])."""

    def __init__(self, sequences: Sequence[Tokens]) -> None:
        tokens: list[int] = []
        positions: list[int] = []
        ends = np.empty(sum(map(len, sequences)), dtype=np.int64)
        path: Indices = ends[:0].copy()
        previous: Tokens = ()
        # For each sequence, the nodes of its tokens.
        self.paths = [path] * len(sequences)
        for index in sorted(range(len(sequences)), key=sequences.__getitem__):
            sequence = sequences[index]
            shared, first_new = common_length(previous, sequence), len(tokens)
            ends[path[shared:]] = first_new
            tokens += sequence[shared:]
            positions += range(shared, len(sequence))
            path = self.paths[index] = np.concatenate([path[:shared], np.arange(first_new, len(tokens))])
            previous = sequence
        ends[path] = len(tokens)
        self.tokens, self.positions, self.ends = tokens, positions, ends[: len(tokens)]

    def __len__(self) -> int:
        return len(self.tokens)

    def ancestors(self, node: int) -> Indices:
        return np.flatnonzero(self.ends[:node] > node)

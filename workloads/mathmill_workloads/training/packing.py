"""Fills each batch with whole samples, in a seeded order. The model keeps them apart, and pads nothing."""

import math

import numpy as np

from mathmill_workloads.models.prefix_tree import Indices
from mathmill_workloads.training.order import permutation


class Packing:
    def __init__(self, lengths: Indices, batch_tokens: int, seed: int, epochs: float | None) -> None:
        self._lengths, self._batch_tokens, self._seed = lengths, batch_tokens, seed
        self._end = max(1, round(epochs * len(lengths))) if epochs else math.inf
        self._most_samples = batch_tokens // int(lengths.min())

    def batch_from(self, position: int) -> Indices:
        """The samples that follow the first `position` of the run. Each pass holds every sample once."""
        parts, room = [self._lengths[:0]], self._batch_tokens
        while position < self._end:
            epoch, offset = divmod(position, len(self._lengths))
            most = int(min(self._most_samples, self._end - position))
            following = permutation(len(self._lengths), self._seed, epoch)[offset : offset + most]
            fitting = following[: self._lengths[following].cumsum().searchsorted(room, "right")]
            parts.append(fitting)
            if len(fitting) < len(following):
                break
            position, room = position + len(fitting), room - int(self._lengths[fitting].sum())
        return np.concatenate(parts)

    def count_batches(self, position: int) -> int:
        batches = 0
        while position < self._end:
            batches, position = batches + 1, position + len(self.batch_from(position))
        return batches

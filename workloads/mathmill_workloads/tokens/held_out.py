"""Chooses the documents to hold out: those with the lowest hashes, as far as they fit the budget."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

SHARE, MOST_TOKENS = 0.01, 1 << 20
# Tasks offer more than can be taken, since some documents will be too long.
_SURPLUS, _LEAST_OFFERED = 3, 64
_MOST_BYTES_A_TOKEN = 3

Offer = list[tuple[int, int]]
"""Hashes of texts, each with the tokens that training would lose: those of all its copies."""


class Quota(NamedTuple):
    """How many documents a task offers, so that the offers together stay small for any corpus."""

    share: float
    least: int

    @classmethod
    def among(cls, tasks: int, compressed_bytes: int) -> "Quota":
        share = min(SHARE, MOST_TOKENS * _MOST_BYTES_A_TOKEN / compressed_bytes)
        return cls(_SURPLUS * share, max(2, _LEAST_OFFERED // tasks))

    def offer(self, tokens_by_hash: Counter[int]) -> Offer:
        return sorted(tokens_by_hash.items())[: max(self.least, math.ceil(self.share * len(tokens_by_hash)))]


def text_hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)


def choose(offers: Iterable[Offer], tokens: int) -> list[int]:
    """The hashes to hold out. There are none if all the texts are the same."""
    costs = Counter[int]()
    for offer in offers:
        costs.update(dict(offer))
    if len(costs) < 2:
        return []
    chosen, room = [], min(SHARE * tokens, MOST_TOKENS)
    for candidate, cost in sorted(costs.items()):
        if cost <= room:
            chosen.append(candidate)
            room -= cost
    return chosen or [min(sorted(costs), key=costs.__getitem__)]

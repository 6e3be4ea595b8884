"""Which source each sequence comes from. It is not left to chance, so real shares keep to the weights."""

from collections.abc import Mapping
from typing import NamedTuple


class Mixture(NamedTuple):
    used: Mapping[str, int] = {}
    """The tokens taken from each source, which is also the place in its stream."""
    owed: Mapping[str, float] = {}
    """The sequences by which each source is behind its weight."""

    def draw(
        self, weights: Mapping[str, float], sequences: int, length: int
    ) -> tuple[list[tuple[str, int]], "Mixture"]:
        """Each sequence's source and start, and the mixture that follows them."""
        total = sum(weights.values())
        shares = {source: weight / total for source, weight in weights.items() if weight}
        used = dict.fromkeys(weights, 0) | dict(self.used)
        owed = {source: self.owed.get(source, 0.0) for source in shares}
        places = []
        for _ in range(sequences):
            for source, share in shares.items():
                owed[source] += share
            chosen = max(owed, key=owed.__getitem__)
            places.append((chosen, used[chosen]))
            owed[chosen] -= 1
            used[chosen] += length
        return places, Mixture(used, owed)

"""Reads a `tokens` artifact as an endless shuffled stream, in which a position is all the state there is."""

import threading
from bisect import bisect_left
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mathmill.api.step import Artifact
from mathmill.store import Store
from mathmill_workloads.tokens.shards import HELD_OUT_FILE, INDEX_FILE, Documents, Index
from mathmill_workloads.tokens.stored import StoredFiles

GROUP_SHARDS = 8
# Held-out documents are cut no shorter than this where there is room, or their tokens would lack context.
EXCERPT_TOKENS, LEAST_EXCERPTS = 512, 8

_Shards = dict[int, Documents]


class _Place(NamedTuple):
    """Where a group of shards stands in the stream."""

    start: int
    end: int
    shards: list[int]


class _Group:
    """The documents of a few shards, shuffled together without being moved."""

    def __init__(self, place: _Place, shards: _Shards, seed: int) -> None:
        self.place, self.shards = place, shards
        bounds = [shards[number].bounds for number in place.shards]
        lengths = np.concatenate([np.diff(one) for one in bounds])
        order = _shuffled(len(lengths), seed, 1, place.start)
        self._owners = np.repeat(place.shards, [len(one) - 1 for one in bounds])[order]
        self._ends_in_shard = np.concatenate([one[1:] for one in bounds])[order]
        self._ends = place.start + np.cumsum(lengths[order], dtype=np.int64)

    def fill(self, target: NDArray[np.int64], start: int) -> int:
        """Copies tokens until the target or the group ends, and says how many."""
        count, filled = min(len(target), self.place.end - start), 0
        document = int(np.searchsorted(self._ends, start, side="right"))
        while filled < count:
            left, end = int(self._ends[document]) - start - filled, int(self._ends_in_shard[document])
            tokens = self.shards[self._owners[document]].tokens[end - left : end][: count - filled]
            target[filled : filled + len(tokens)] = tokens
            filled, document = filled + len(tokens), document + 1
        return count


class TokenStream:
    """For one thread, reading mostly forward: going back to an earlier group fetches it again."""

    def __init__(self, store: Store, artifact: Artifact, seed: int) -> None:
        self._files, self._seed = StoredFiles(store, artifact), seed
        shards = Index.model_validate_json(self._files.read(INDEX_FILE)).shards
        self._names, self._sizes = list(shards), np.array(list(shards.values()), np.int64)
        self.size = int(self._sizes.sum())
        self._group: _Group | None = None
        self._ahead: tuple[_Place, Future[_Shards]] | None = None

    def read(self, start: int, count: int) -> NDArray[np.int64]:
        tokens, filled = np.empty(count, np.int64), 0
        while filled < count:
            filled += self._group_at(start + filled).fill(tokens[filled:], start + filled)
        return tokens

    def held_out(self, most: int) -> NDArray[np.int64]:
        """The beginnings of held-out documents, each cut at the least length that gives `most` in all."""
        if HELD_OUT_FILE not in self._files.entries:
            return np.empty(0, np.int64)
        documents = Documents.in_file(self._files.read(HELD_OUT_FILE))
        lengths = np.diff(documents.bounds)
        enough = bisect_left(range(lengths.max()), most, key=lambda cut: int(np.minimum(lengths, cut).sum()))
        cut = max(enough, min(EXCERPT_TOKENS, most // LEAST_EXCERPTS))
        return np.concatenate([document[:cut] for document in documents.split()])[:most].astype(np.int64)

    def _group_at(self, position: int) -> _Group:
        if self._group and self._group.place.start <= position < self._group.place.end:
            return self._group
        place = self._place_of(position)
        held, self._group = self._held_of(place), None
        ahead, self._ahead = self._ahead, None
        shards = ahead[1].result() if ahead and ahead[0] == place else self._fetch(place, held)
        self._group = _Group(place, shards, self._seed)
        if len(self._names) > GROUP_SHARDS:  # Or the next group is these same shards.
            self._fetch_ahead(self._place_of(place.end))
        return self._group

    def _place_of(self, position: int) -> _Place:
        epoch, offset = divmod(position, self.size)
        order = _shuffled(len(self._names), self._seed, 0, epoch)
        groups = -(-len(order) // GROUP_SHARDS)
        firsts = np.arange(groups + 1) * len(order) // groups
        starts = np.append(0, np.cumsum(self._sizes[order]))[firsts]
        group = int(np.searchsorted(starts, offset, side="right")) - 1
        start, end = (epoch * self.size + int(one) for one in starts[group : group + 2])
        return _Place(start, end, order[firsts[group] : firsts[group + 1]].tolist())

    def _held_of(self, place: _Place) -> _Shards:
        held = self._group.shards if self._group else {}
        return {number: held[number] for number in place.shards if number in held}

    def _fetch(self, place: _Place, held: _Shards) -> _Shards:
        missing = (number for number in place.shards if number not in held)
        return held | {number: Documents.in_file(self._files.read(self._names[number])) for number in missing}

    def _fetch_ahead(self, place: _Place) -> None:
        fetched, held = Future[_Shards](), self._held_of(place)

        def fetch() -> None:
            try:
                fetched.set_result(self._fetch(place, held))
            except Exception as error:
                fetched.set_exception(error)

        # Not an executor, whose threads would keep a stopped step alive while the store is slow.
        threading.Thread(target=fetch, daemon=True).start()
        self._ahead = place, fetched


def _shuffled(count: int, *seeds: int) -> NDArray[np.intp]:
    """From raw bits, which NumPy promises to keep between its versions, unlike `permutation`."""
    bits = np.random.PCG64([seed % 2**64 for seed in seeds]).random_raw(count)
    return np.argsort(bits, kind="stable")

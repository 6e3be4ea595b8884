"""A queue that holds each item once, for a time, and retries with backoff."""

import heapq
import time
from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import count

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 30


class Agenda[ItemT: Hashable]:
    def __init__(self) -> None:
        self._due: dict[ItemT, float] = {}
        self._heap: list[tuple[float, int, ItemT]] = []
        self._order = count()
        self._failures: Counter[ItemT] = Counter()

    def add(self, items: Iterable[ItemT], delay: float = 0) -> None:
        """An item that is already due sooner stays so."""
        due = time.monotonic() + delay
        for item in items:
            if due < self._due.get(item, float("inf")):
                self._due[item] = due
                heapq.heappush(self._heap, (due, next(self._order), item))

    def retry(self, item: ItemT) -> None:
        self.add([item], retry_seconds(self._failures[item]))
        self._failures[item] += 1

    def forgive(self, item: ItemT) -> None:
        self._failures.pop(item, None)

    def take(self, most: int) -> list[ItemT]:
        """Those that are due, longest due first."""
        taken: list[ItemT] = []
        while len(taken) < most and self.seconds_to_next() == 0:
            taken.append(item := heapq.heappop(self._heap)[2])
            del self._due[item]
        return taken

    def seconds_to_next(self) -> float:
        while self._heap and self._due.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return max(0, self._heap[0][0] - time.monotonic()) if self._heap else float("inf")


def retry_seconds(failures: int) -> float:
    return min(FIRST_RETRY_SECONDS * 2.0 ** min(failures, 10), LONGEST_RETRY_SECONDS)

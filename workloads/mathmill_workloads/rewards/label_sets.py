"""Labelled solutions: which are held out, what a reward model learns from each, and where each is stored."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import accumulate
from pathlib import Path

import numpy as np

from mathmill.api.base import Json
from mathmill.api.rewards import Supervision
from mathmill_workloads.imports.labels import question_key


def question_hash(question: str) -> int:
    """Of 64 bits."""
    return int.from_bytes(hashlib.sha256(question_key(question).encode()).digest()[:8])


def is_held_out(question: str, share: float) -> bool:
    """By the question alone, so that no version, seed or other solution of it moves it across."""
    return question_hash(question) < share * 2**64


def outcome_of(row: Json) -> bool | None:
    """With no verdict, one wrong step makes a solution wrong, and good steps throughout make it right."""
    if row.get("correct") is not None:
        return bool(row["correct"])
    if not all(row["labels"]):
        return False
    return True if len(row["labels"]) == len(row["steps"]) else None


def targets_of(row: Json, supervision: Supervision) -> list[bool]:
    """None at all if the row teaches nothing."""
    if supervision == "process":
        return list(row["labels"])
    outcome = outcome_of(row)
    return [] if outcome is None else [outcome]


class LabelIndex:
    """The rows of some files under one numbering. Only their offsets are held in memory."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files, self._offsets = files, []
        for file in files:
            with file.open("rb") as lines:
                self._offsets.append(np.fromiter(accumulate(map(len, lines), initial=0), np.int64)[:-1])
        self.firsts = np.cumsum([0, *map(len, self._offsets)])
        """The number of each file's first row, and then the count of all rows."""

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def rows(self, numbers: Iterable[int]) -> Iterator[Json]:
        with ExitStack() as stack:
            opened = [stack.enter_context(file.open("rb")) for file in self._files]
            for number in numbers:
                owner = int(self.firsts.searchsorted(number, "right")) - 1
                opened[owner].seek(self._offsets[owner][number - self.firsts[owner]])
                yield json.loads(opened[owner].readline())

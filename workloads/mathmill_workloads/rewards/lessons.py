"""Labelled solutions as a reward model reads them: those that it learns from, and those held out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mathmill.api.base import Json
from mathmill.api.errors import InputError
from mathmill.api.kinds.reward_model import RewardModelSettings
from mathmill_workloads.imports.labels import LABELS_FILE
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.rewards.label_sets import (
    LabelIndex,
    is_held_out,
    outcome_of,
    question_hash,
    targets_of,
)
from mathmill_workloads.rewards.model import Reading, Worked, limit_of, readings_of, steps_in
from mathmill_workloads.runtime.context import StepContext

Facts = NDArray[np.void]
_FACTS = np.dtype(
    [("row", "i8"), ("question", "u8"), ("tokens", "i4"), ("labels", "i4"), ("good", "i4"), ("heldOut", "?")]
)
_ROWS_AT_ONCE = 1024


@dataclass
class Lesson(Reading):
    targets: Sequence[bool]
    """Of its first steps."""
    outcome: bool | None
    is_held_out: bool


class Lessons:
    """`training` and `held_out` hold a few facts of each solution. Its text is read when it is needed."""

    def __init__(self, context: StepContext, settings: RewardModelSettings, start: ModelFolder) -> None:
        self._context, self._settings, self._tokenizer = context, settings, start.tokenizer
        given = [context.input("labels"), *context.inputs("replay")]
        self._index = LabelIndex([one.folder / LABELS_FILE for one in given])
        own = context.ranks.share(range(len(self._index)))
        facts = np.concatenate(context.together(lambda: self._facts_of(own)))
        useful, limit = len(facts), limit_of(start)
        facts = facts[facts["tokens"] <= limit]
        self.training = facts[~facts["heldOut"]]
        self.held_out = facts[facts["heldOut"] & ~self._is_replayed(facts)]
        self.longest = int(facts["tokens"].max(initial=0))
        self.counts = {
            "solutions": len(self.training),
            "questions": len(np.unique(self.training["question"])),
            "labels": int(self.training["labels"].sum()),
            "good": int(self.training["good"].sum()),
            "replayed": int(self._is_replayed(self.training).sum()),
        }
        self.left_out = {"unlabelled": len(self._index) - useful, "tooLong": useful - len(facts)}
        lack = "no step labels" if settings.supervision == "process" else "no known outcome"
        causes = {
            f"have {lack}": self.left_out["unlabelled"],
            f"are longer than the {limit:,} tokens that {start.label} reads": self.left_out["tooLong"],
        }
        self._check(causes)

    def read(self, facts: Facts) -> list[Lesson]:
        return self._lessons(list(self._index.rows(facts["row"])))

    def _is_replayed(self, facts: Facts) -> NDArray[np.bool_]:
        is_replayed: NDArray[np.bool_] = facts["row"] >= self._index.firsts[1]
        return is_replayed

    def _facts_of(self, numbers: Sequence[int]) -> Facts:
        return np.fromiter(self._each_fact(numbers), _FACTS)

    def _each_fact(self, numbers: Sequence[int]) -> Iterable[tuple[int, ...]]:
        for first in range(0, len(numbers), _ROWS_AT_ONCE):
            self._context.raise_if_stopping()
            self._context.report_activity(f"reading the labels {first:,}/{len(numbers):,}")
            rows = list(self._index.rows(some := numbers[first : first + _ROWS_AT_ONCE]))
            for number, row, one in zip(some, rows, self._lessons(rows), strict=True):
                # An outcome alone is enough for best-of-N.
                if one.targets or (one.is_held_out and one.outcome is not None):
                    sizes = len(one.inputs), len(one.targets), sum(one.targets)
                    yield number, question_hash(row["question"]), *sizes, one.is_held_out

    def _lessons(self, rows: Sequence[Json]) -> list[Lesson]:
        settings, lessons = self._settings, []
        for row, reading in zip(
            rows, readings_of(self._tokenizer, list(map(self._worked, rows))), strict=True
        ):
            targets = targets_of(row, settings.supervision)
            held_out = is_held_out(row["question"], settings.held_out)
            one = reading if held_out else reading.first(len(targets))
            lessons.append(Lesson(one.prompt, one.completion, one.places, targets, outcome_of(row), held_out))
        return lessons

    def _worked(self, row: Json) -> Worked:
        is_cut = self._settings.supervision == "process" and row["labels"]
        steps = row["steps"] if is_cut else steps_in("".join(row["steps"]), self._settings)
        return Worked(row["question"], steps, row.get("cutOff", False))

    def _check(self, causes: dict[str, int]) -> None:
        total, settings = len(self._index), self._settings
        if not len(self.training):
            causes |= {"are held out": len(self.held_out)}
            why = ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
            raise InputError(
                f"none of the {total:,} labelled solutions can train a model with {settings.supervision} "
                f"supervision: {why or 'there are none'}"
            )
        if self.counts["good"] in (0, self.counts["labels"]):
            said = "good" if self.counts["good"] else "bad"
            raise InputError(
                f"all {self.counts['labels']:,} training labels say {said}, and a reward model needs both "
                "kinds. Add labels, or problems that the policy solves only sometimes"
            )
        for cause, count in causes.items():
            if count:
                self._context.warn(cause, f"{count:,} of {total:,} solutions {cause}, and were left out")

"""Turns a file's rows into labelled solutions, which a reward model learns from."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mathmill.api.errors import InputError
from mathmill.api.kinds.dataset import DatasetSettings
from mathmill_workloads.imports.cells import is_blank, spaced_text_of, text_in, unpacked
from mathmill_workloads.imports.marks import Marks, mark_of
from mathmill_workloads.imports.problems import ProblemReader, Tally
from mathmill_workloads.imports.selection import Entry
from mathmill_workloads.imports.tables.row import Row

LABELS_FILE = "labels.jsonl"
_LABELLED = ("labels", "firstError", "correct")


def question_key(question: str) -> str:
    """Equal for questions that differ only in case, width and whitespace."""
    return "".join(unicodedata.normalize("NFKC", question).casefold().split())


class LabelReader(ProblemReader):
    needs = "a question, a solution and a label"
    lacks = "no question, solution or label, or an empty step"

    def __init__(self, settings: DatasetSettings) -> None:
        super().__init__(settings)
        fields = settings.fields
        stated = {
            "steps": fields.steps,
            "solution": fields.solution,
            "labels": fields.labels,
            "firstError": fields.first_error,
            "correct": fields.correct,
            "cutOff": None,
        }
        self._stated = {part: [name] for part, name in stated.items() if name}
        self._names = {part: self.layout.extras.get(part, [part]) for part in stated} | self._stated
        # A column that the user names is not overruled by one that merely has our name.
        for pair in (("steps", "solution"), ("labels", "firstError")):
            if self._stated.keys() & pair:
                self._names |= {part: [] for part in pair if part not in self._stated}
        self.columns = [*self.columns, *(name for names in self._names.values() for name in names)]
        self._marks = defaultdict[str, Marks](Marks)
        self.assumed_faultless = Tally()

    def read(self, rows: Iterable[Row]) -> Iterator[Entry]:
        self._marks.clear()  # Each file may mark in its own way.
        return super().read(rows)

    def _required(self, row: Row) -> dict[str, Sequence[str]]:
        required = super()._required(row) | self._stated
        del required["answer"]
        for parts in (("steps", "solution"), _LABELLED):
            if not self._stated.keys() & parts:
                required[" or ".join(parts)] = [name for part in parts for name in self._names[part]]
        return required

    def _entry(self, row: Row) -> Entry | None:
        if not self._has(row, "question", question := self._question(row)):
            return None
        listed = self._listed_steps(row)
        steps = listed or [text_in(row, *self._names["solution"])]
        if not all(step.strip() for step in steps):
            empty = next(number for number, step in enumerate(steps) if not step.strip())
            part = f"step {empty}, counting from 0, is empty" if listed else "there is no solution"
            self._leave_out(row, f"{part}. Fill it in")
            return Entry(question, None)
        correct = self._verdict(row, "correct")
        labels = self._labels(row, len(listed), correct)
        if not labels and correct is None:
            self._leave_out(row, "the solution has no label. Fill one in")
            return Entry(question, None)
        steps = [step if step.endswith("\n") else step + "\n" for step in steps[:-1]] + steps[-1:]
        stored = {"question": question, "steps": steps, "labels": labels, "correct": correct}
        return Entry(question, stored | ({"cutOff": True} if self._verdict(row, "cutOff") else {}))

    def _listed_steps(self, row: Row) -> list[str]:
        cell, place = self._cell(row, "steps")
        if is_blank(cell := unpacked(cell)):
            return []
        if not isinstance(cell, list):
            raise InputError(
                f'{place} must hold a list, such as ["First…", "Then…"]. '
                "For a solution in one piece, set spec.fields.solution instead"
            )
        return [spaced_text_of(step, place, "a step") for step in cell]

    def _labels(self, row: Row, steps: int, correct: bool | None) -> list[bool]:
        labels = self._marks["labels"].verdicts(*self._cell(row, "labels"))
        cell, place = self._cell(row, "firstError")
        first = mark_of(cell, place)
        if not steps and (labels or first):
            raise InputError(
                f"{row.place}: there are labels for steps, but no steps. "
                "Set spec.fields.steps to a column that holds a list of them"
            )
        if len(labels) > steps:
            raise InputError(f"{row.place}: there are {len(labels)} labels for {steps} steps")
        if not first:
            if labels or not steps or correct is False or row.find(self._names["firstError"]) is None:
                return labels
            self.assumed_faultless.add(row.place)
        implied = self._marks["firstError"].up_to_first_error(first, steps, place)
        if any(one != other for one, other in zip(labels, implied, strict=False)):
            raise InputError(f"{place} disagrees with the labels of the steps")
        return max(labels, implied, key=len)

    def _verdict(self, row: Row, part: str) -> bool | None:
        return self._marks[part].verdict(*self._cell(row, part))

    def _cell(self, row: Row, part: str) -> tuple[object, str]:
        """With its place, for messages."""
        if (index := row.find(self._names[part])) is None:
            return None, row.place
        return row.cells[index], f"{row.place}: column {row.columns[index]!r}"

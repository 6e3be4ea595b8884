"""Turns a file's rows into problems."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mathmill.api.errors import InputError
from mathmill.api.kinds.dataset import DatasetSettings
from mathmill_workloads.grading import last_boxed
from mathmill_workloads.grading.options import as_letters
from mathmill_workloads.imports import numbers
from mathmill_workloads.imports.cells import cell_in, is_text, text_in
from mathmill_workloads.imports.options import options_in
from mathmill_workloads.imports.presets import layout_of
from mathmill_workloads.imports.selection import Entry
from mathmill_workloads.imports.tables.row import Row
from mathmill_workloads.sources.listing import shown

Problem = dict[str, str]


@dataclass
class Tally:
    """Rows that deserve one warning between them."""

    count: int = 0
    first: str = ""

    def add(self, example: str) -> None:
        self.count += 1
        self.first = self.first or example


class ProblemReader:
    needs = "both a question and an answer"
    lacks = "no question or answer"

    def __init__(self, settings: DatasetSettings) -> None:
        self.layout = layout_of(settings)
        self.columns = self.layout.columns
        self.skipped = Tally()
        self.assumed_decimal_commas = Tally()
        self._settings = settings

    def read(self, rows: Iterable[Row]) -> Iterator[Entry]:
        """Reads one file. In JSON a column is wrong only if no row has it, so that verdict may wait."""
        wrong_column: InputError | None = None
        has_columns = False
        for row in rows:
            if not row.columns:  # An empty JSON object is a blank row.
                continue
            if not has_columns:
                error = self._wrong_column(row)
                if error and not self._settings.skip_incomplete:
                    raise error
                has_columns, wrong_column = not error, wrong_column or error
            if entry := self._entry(row):
                yield entry
        if wrong_column and not has_columns:
            raise wrong_column

    def _required(self, row: Row) -> dict[str, Sequence[str]]:
        """The columns that each of `spec.fields` may be in."""
        layout = self.layout
        mapped = {"question": layout.question, "context": layout.context, "options": layout.options}
        return {part: [name] for part, name in mapped.items() if name} | {"answer": layout.answer_columns}

    def _wrong_column(self, row: Row) -> InputError | None:
        missing = {part: names for part, names in self._required(row).items() if row.find(names) is None}
        if not missing:
            return None
        absent = " and no column ".join(" or ".join(map(repr, names)) for names in missing.values())
        fields = " and ".join(f"spec.fields.{part}" for part in missing)
        return InputError(
            f"{row.place}: there is no column {absent}. "
            f"The columns are {shown(repr(name[:60]) for name in row.columns)}. Set {fields} to match"
        )

    def _entry(self, row: Row) -> Entry | None:
        problem = {"question": self._question(row)} | self._answer(row)
        if not (
            self._has(row, "question", problem["question"]) and self._has(row, "answer", problem["answer"])
        ):
            return None
        problem |= {
            part: text_in(row, *names) for part, names in self.layout.extras.items() if is_text(row, names)
        }
        problem |= {part: str(cell_in(row, part) or "") for part in self.layout.verbatim} | self.layout.fixed
        if self.layout.options and as_letters(problem["answer"], problem["question"]):
            problem["answerType"] = "choice"
        if level := problem.get("level"):
            problem["level"] = numbers.plain_if_number(level.removeprefix("Level ").strip("?"))
        return Entry(problem["question"], {part: text for part, text in problem.items() if text})

    def _has(self, row: Row, part: str, text: str) -> bool:
        """Whether a part is there. If it is not, the row is refused or counted as left out."""
        if text:
            return True
        if part == "answer" and self.layout.has_empty_answers:
            self.skipped.add(row.place)
        else:
            column = self.layout.question if part == "question" else self.layout.answer
            self._leave_out(row, f"column {column!r} has no {part}. Fill it in")
        return False

    def _leave_out(self, row: Row, reason: str) -> None:
        if not self._settings.skip_incomplete:
            raise InputError(
                f"{row.place}: {reason}, or set spec.skipIncomplete: true to leave such rows out"
            )
        self.skipped.add(row.place)

    def _question(self, row: Row) -> str:
        if not (question := text_in(row, self.layout.question)):
            return ""
        context = self.layout.context and text_in(row, self.layout.context)
        options = self.layout.options and options_in(row, self.layout.options)
        return "\n".join(filter(None, (context, question, options)))

    def _answer(self, row: Row) -> Problem:
        layout, solution = self.layout, ""
        answer = text_in(row, layout.answer)
        if layout.boxed_in and row.find([layout.answer]) is None:
            answer = last_boxed(text_in(row, layout.boxed_in)) or ""
        elif layout.answer_follows and answer:
            solution, mark, answer = answer.rpartition(layout.answer_follows)
            if not mark:
                raise InputError(
                    f"{row.place}: column {layout.answer!r} has no {layout.answer_follows} before its "
                    "final answer. Add it, or remove spec.preset if the column holds plain answers"
                )
            answer = numbers.without_thousands_commas(answer.strip())
        elif (index := row.find([layout.answer])) is not None and isinstance(row.cells[index], str):
            answer = self._with_decimal_point(answer, row)
        return {"answer": numbers.plain_if_number(answer), "solution": solution.strip()}

    def _with_decimal_point(self, answer: str, row: Row) -> str:
        if self._settings.decimal_comma is not None or not row.has_semicolons:
            return numbers.with_decimal_point(answer) if self._settings.decimal_comma else answer
        if numbers.has_ambiguous_mark(answer):
            raise InputError(
                f"{row.place}: in a file with semicolons, {answer} may be a decimal or have a thousands "
                "separator. Set spec.decimalComma to true if the file writes a half as 0,5, or else to false"
            )
        if (pointed := numbers.with_decimal_point(answer)) != answer:
            self.assumed_decimal_commas.add(f"{answer} as {pointed} ({row.place})")
        return pointed

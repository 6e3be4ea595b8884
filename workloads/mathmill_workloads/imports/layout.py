"""Where a data set's files keep the parts of a problem."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from mathmill_workloads.imports.tables.row import Row, positions

Cells = Mapping[str, object]

_SPLIT_FILE = re.compile(r"(?:test|train|validation|data)(?:-\d.*)?|\d+")


@dataclass(frozen=True)
class Layout:
    question: str = "question"
    context: str | None = None
    options: str | None = None
    answer: str = "answer"
    answer_follows: str | None = None
    """The answer column holds a solution, then this mark, then the answer."""
    boxed_in: str | None = None
    """The column whose last box is the answer, in files with no answer column."""
    extras: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Optional parts, and the names that the set's various copies give their columns."""
    has_empty_answers: bool = False
    has_calculator_notes: bool = False
    rewrite: Callable[[Row], Cells | None] | None = None
    """Gives the columns that must be made from others, or None for a row of another split."""
    rewrite_reads: tuple[str, ...] = ()
    needs: str | None = None
    """What a row must have for `rewrite` to keep it."""
    verbatim: tuple[str, ...] = ()
    """Parts that `rewrite` gives, to be stored as they are."""
    fixed: dict[str, str] = field(default_factory=dict)
    """Parts that are the same for every row."""
    subject_in_name_after: str | None = None
    """Each file holds one subject, and is named for it, perhaps after this prefix."""

    @property
    def answer_columns(self) -> list[str]:
        return [self.answer, self.boxed_in] if self.boxed_in else [self.answer]

    @property
    def columns(self) -> list[str]:
        return [
            self.question,
            *filter(None, (self.context, self.options)),
            *self.answer_columns,
            *(name for names in self.extras.values() for name in names),
            *self.rewrite_reads,
        ]

    def rewritten(self, rows: Iterable[Row], file_label: str) -> Iterator[Row]:
        prefix = self.subject_in_name_after
        named = {"subject": _name_of(file_label).removeprefix(prefix)} if prefix else {}
        for row in rows:
            if not row.columns:
                yield row
            elif (cells := self.rewrite(row) if self.rewrite else {}) is not None:
                yield _with_cells(row, {**named, **cells}) if named or cells else row


def _name_of(file_label: str) -> str:
    """The hub keeps a subject as `navigate/test-00000-of-00001.parquet`."""
    *folders, name = file_label.split("/")
    stem = name.partition(".")[0]
    return folders[-1] if folders and _SPLIT_FILE.fullmatch(stem) else stem


def _with_cells(row: Row, cells: Cells) -> Row:
    replaced = {index for name in cells for index in positions(row.columns, name)}
    kept = [index for index in range(len(row.columns)) if index not in replaced]
    columns = (*(row.columns[index] for index in kept), *cells)
    return Row(
        row.place, columns, [*(row.cells[index] for index in kept), *cells.values()], row.has_semicolons
    )

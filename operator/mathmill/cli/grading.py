"""`mathmill grade`."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path

from mathmill.api.errors import InputError
from mathmill_workloads.grading import Grader
from mathmill_workloads.imports.numbers import plain
from mathmill_workloads.imports.tables.file import DataFile
from mathmill_workloads.imports.tables.json_rows import read_lines
from mathmill_workloads.imports.tables.row import Row

COLUMNS = ("answer", "response")
GRADED_AT_ONCE = 4096


def grade_file(file: Path, *, strict: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch, Grader() as grader:
        pairs = _pairs(_rereadable(file, Path(scratch)))
        while chunk := list(islice(pairs, GRADED_AT_ONCE)):
            for verdict in grader.grade(chunk, "boxed" if strict else "lenient"):
                row = {"correct": verdict.correct, "extracted": verdict.extracted}
                print(
                    json.dumps(row | ({"error": verdict.error} if verdict.error else {}), ensure_ascii=False)
                )
    if grader.errors:
        print(f"warning: the grader failed on {grader.errors} rows, which have an `error`", file=sys.stderr)


def _rereadable(file: Path, scratch: Path) -> DataFile:
    """The reader opens a file more than once, so a pipe is copied first."""
    if file.is_file():
        return DataFile(file, str(file), scratch)
    is_stdin = str(file) == "-"
    if not is_stdin and not file.exists():
        raise InputError(f"{file}: No such file")
    with sys.stdin.buffer if is_stdin else file.open("rb") as pipe, (scratch / "rows").open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return DataFile(scratch / "rows", "standard input" if is_stdin else str(file), scratch)


def _pairs(file: DataFile) -> Iterator[tuple[str, str]]:
    for row in read_lines(file, COLUMNS):
        answer, response = (_text(row, column) for column in COLUMNS)
        if not answer.strip():
            raise InputError(f"{row.place}: the answer is empty")
        yield answer, response


def _text(row: Row, column: str) -> str:
    if (index := row.find([column])) is None:
        raise InputError(f"{row.place}: there is no {column!r}, only {', '.join(map(repr, row.columns))}")
    cell = row.cells[index]
    if not isinstance(cell, str | Decimal | None):
        raise InputError(f"{row.place}: {column!r} must be text or a number")
    return plain(cell) if isinstance(cell, Decimal) else cell or ""

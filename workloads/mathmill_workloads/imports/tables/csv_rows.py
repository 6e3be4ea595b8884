"""Text with a header, and cells parted by commas, semicolons, tabs or bars."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from mathmill.api.errors import InputError
from mathmill_workloads.imports.tables.file import DataFile
from mathmill_workloads.imports.tables.row import MAX_ROW_CHARACTERS, Row, positions, too_long

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 30
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS + 1))


def read(file: DataFile, wanted: Sequence[str]) -> Iterator[Row]:
    lines = file.lines()
    top = list(islice(lines, HEADER_WITHIN_LINES))
    start, delimiter = _find_header([line for _, line in top], wanted)
    records = _records(file, chain(top[start:], lines), delimiter)
    _, header = next(records, (0, []))
    columns = tuple(_trimmed(header))
    # An unquoted delimiter shifts cells to the right. If the last one may be empty, the shift shows only
    # as a row that is wider than the others.
    ends_in_wanted = any(len(columns) - 1 in positions(columns, name) for name in wanted)
    narrowest, widest = (float("inf"), 0), (0, 0)
    for number, cells in records:
        narrowest, widest = min(narrowest, (len(cells), number)), max(widest, (len(cells), number))
        filled = _trimmed(cells)
        if len(filled) > len(columns):
            raise _too_wide(file.place(number), len(filled), len(columns), delimiter)
        if not ends_in_wanted and widest[0] > max(narrowest[0], len(header)):
            raise _too_wide(file.place(widest[1]), widest[0], len(header), delimiter)
        if tuple(filled) != columns:  # Files that were joined end to end repeat the header.
            padded = filled + [""] * (len(columns) - len(filled))
            yield Row(file.place(number), columns, padded, has_semicolons=delimiter == ";")


def _find_header(top: list[str], wanted: Sequence[str]) -> tuple[int, str]:
    """The index and delimiter of the first line to name wanted columns, or else to fit a table."""
    stated = _STATED_DELIMITER.fullmatch(top[0]) if top else None
    candidates = []
    for delimiter in stated[1] if stated else DELIMITERS:
        split = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in top]
        for index in range(bool(stated), len(top)):
            named = sum(bool(positions(tuple(split[index]), name)) for name in set(wanted))
            filled = sum(bool(cell.strip()) for cell in split[index])
            fits = all(len(below) == len(split[index]) for below in split[index + 1 : index + 2])
            # Two names settle it: a later line that won on more would hide the rows above it.
            score = (min(named, 2), filled > 1 and (named > 0 or fits), -index, filled)
            candidates.append((score, index, delimiter))
    return max(candidates)[1:] if candidates else (len(top), ",")


def _records(
    file: DataFile, lines: Iterator[tuple[int, str]], delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not blank, with the line on which it starts."""
    first_line = size = 0

    def measured() -> Iterator[str]:
        nonlocal first_line, size
        for number, line in lines:
            first_line, size = first_line if size else number, size + len(line)
            if size > MAX_ROW_CHARACTERS + 1:
                raise too_long(file.place(first_line))
            yield line

    try:
        for cells in csv.reader(measured(), delimiter=delimiter, skipinitialspace=True, strict=True):
            size = 0
            if any(cell.strip() for cell in cells):
                yield first_line, cells
    except csv.Error:
        raise InputError(
            f"{file.place(first_line)}: a quote is not closed where its cell ends. "
            'Put the whole cell in quotes, and write each " inside it as ""'
        ) from None


def _trimmed(cells: list[str]) -> list[str]:
    stripped = [cell.strip() for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    return stripped


def _too_wide(place: str, cells: int, columns: int, delimiter: str) -> InputError:
    return InputError(
        f"{place}: the row has {cells} cells, but the header has {columns}. "
        f"Put quotes around any cell that holds {delimiter!r}"
    )

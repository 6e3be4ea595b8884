"""A row's cells as clean text, or as the lists and objects that they hold."""

import ast
import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

from mathmill.api.errors import InputError
from mathmill_workloads.imports import numbers
from mathmill_workloads.imports.tables.row import MAX_ROW_CHARACTERS, Row, too_long

_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE_END = re.compile(r"\r\n?")


def cell_in(row: Row, *names: str) -> object:
    return None if (index := row.find(names)) is None else row.cells[index]


def is_text(row: Row, names: Sequence[str]) -> bool:
    """An optional column that holds something else is no reason to refuse a file."""
    return (index := row.find(names)) is not None and not isinstance(row.cells[index], list | tuple | dict)


def text_in(row: Row, *names: str) -> str:
    """A cell as clean text, which is empty if the cell or its column is missing."""
    if (index := row.find(names)) is None:
        return ""
    return text_of(row.cells[index], row.place, f"column {row.columns[index]!r}")


def verbatim_in(row: Row, *names: str) -> str:
    """A cell of source code, in which indentation and each character count."""
    return _LINE_END.sub("\n", str(cell_in(row, *names))) if text_in(row, *names) else ""


def text_of(value: object, place: str, label: str) -> str:
    return spaced_text_of(value, place, label).strip()


def spaced_text_of(value: object, place: str, label: str) -> str:
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    match value:
        case None:
            return ""
        case bool():
            return str(value)
        case int() | float() | Decimal():
            number = Decimal(str(value))
            return "" if number.is_nan() else numbers.plain(number)
        case str() if len(value) > MAX_ROW_CHARACTERS:
            raise too_long(place)
        case str() if not _SURROGATE.search(value):
            return unicodedata.normalize("NFC", _LINE_END.sub("\n", value))
        case str():
            holds = r"half of a character (a lone \ud800 to \udfff)"
        case _:
            holds = "an object" if isinstance(value, tuple | dict) else f"a {type(value).__name__}"
    raise InputError(f"{place}: {label} holds {holds}. It must be text or a number")


def is_blank(value: object) -> bool:
    """Also true of what a CSV cell holds for nothing."""
    if isinstance(value, str):
        return value.strip() in ("", "[]", "{}", "null", "None")
    return not value or (isinstance(value, Decimal) and value.is_nan())


def object_of(value: object) -> dict[str, object] | None:
    """With its keys in lower case and without its nulls, which Parquet gives for every absent key."""
    pairs = tuple(value.items()) if isinstance(value, dict) else value
    if not isinstance(pairs, tuple) or not all(isinstance(one, tuple) and len(one) == 2 for one in pairs):
        return None
    return {str(key).lower(): item for key, item in pairs if item is not None}


def unpacked(cell: object) -> object:
    """A list or object that was saved as text is parsed, and an object of lists becomes a list of objects."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        cell = _parsed(cell.strip())
    if fields := object_of(cell):
        lists = [one for one in fields.values() if isinstance(one, list)]
        if len(lists) == len(fields) and len(set(map(len, lists))) == 1:
            return [dict(zip(fields, items, strict=True)) for items in zip(*lists, strict=True)]
    return cell


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    # pandas writes a list to CSV as Python prints it. Anything looser would misread backslashes.
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if repr(value := ast.literal_eval(text)) == text:
            return value
    return text

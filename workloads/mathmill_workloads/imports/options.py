"""Writes a multiple-choice question's options, one a line."""

import re
from string import ascii_uppercase

from mathmill.api.errors import InputError
from mathmill_workloads.imports.cells import cell_in, object_of, text_of, unpacked
from mathmill_workloads.imports.tables.row import Row

_LABEL_KEYS, _TEXT_KEYS = ("label", "key", "letter", "aoval"), ("text", "content", "value")
_LETTERED = re.compile(r"[(（]?([A-Za-z])[.．、:：)）]")


def options_in(row: Row, column: str) -> str:
    cell, label = unpacked(cell_in(row, column)), f"column {column!r}"
    if by_letter := object_of(cell):
        cell = [{"label": letter.upper(), "text": text} for letter, text in by_letter.items()]
    if not isinstance(cell, list):
        return text_of(cell, row.place, label)
    if len(cell) > len(ascii_uppercase):
        raise InputError(f"{row.place}: {label} holds {len(cell)} options, which is more than A to Z")
    options = [
        _option(item, letter, row.place, label) for item, letter in zip(cell, ascii_uppercase, strict=False)
    ]
    if all((found := _LETTERED.match(text)) and found[1].upper() == letter for letter, text in options):
        return "\n".join(text for _, text in options)
    return "\n".join(f"{letter}. {text}" for letter, text in options)


def _option(item: object, letter: str, place: str, label: str) -> tuple[str, str]:
    item = item[0] if isinstance(item, list) and len(item) == 1 else item
    if (fields := object_of(item)) is None:
        return letter, text_of(item, place, f"option {letter} in {label}")
    if not (texts := [fields[key] for key in _TEXT_KEYS if key in fields]):
        raise InputError(f"{place}: option {letter} in {label} has no key {' or '.join(_TEXT_KEYS)}")
    stated = next((fields[key] for key in _LABEL_KEYS if key in fields), letter)
    return text_of(stated, place, label), text_of(texts[0], place, f"option {letter} in {label}")

"""JSON Lines, and JSON: an array of rows, an object that wraps one, or rows one after another."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from mathmill.api.errors import InputError
from mathmill_workloads.imports.tables.file import DataFile
from mathmill_workloads.imports.tables.row import MAX_ROW_CHARACTERS, Row, too_long
from mathmill_workloads.sources.listing import shown

# Decimal keeps every digit. An object becomes a tuple of pairs, so that a repeated key is seen.
_DECODER = json.JSONDecoder(
    parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal, object_pairs_hook=tuple
)
_SPACE = re.compile(r"[ \t\n]*")
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_TOO_DEEP = "it is nested too deeply, or a number is out of range"


def read_lines(file: DataFile, wanted: Sequence[str]) -> Iterator[Row]:
    opening = next((text.strip() for _, text in file.pieces() if text.strip()), "")
    if opening in ("{", "[") or _LIST_OF_OBJECTS.match(opening):
        yield from read_document(file, wanted)
        return
    for number, line in file.lines():
        if line.strip():
            try:
                value = _DECODER.decode(line.rstrip())
            except json.JSONDecodeError as error:
                raise _broken(f"{file.place(number)}, character {error.pos + 1}", error.msg) from None
            except (RecursionError, ArithmeticError):
                raise _broken(file.place(number), _TOO_DEEP) from None
            yield _row(file.place(number), value)


def read_document(file: DataFile, wanted: Sequence[str]) -> Iterator[Row]:
    scanner = _Scanner(file)
    if scanner.peek() == "{" and _is_wrapper(file, wanted[0]):
        yield from (row for _, row in scanner.wrapped_rows())
        scanner.expect_end()
    while scanner.peek():
        yield from scanner.array_rows() if scanner.peek() == "[" else [scanner.row()]


def _is_wrapper(file: DataFile, row_column: str) -> bool:
    scanner = _Scanner(file)
    try:
        if scanner.row().find([row_column]) is not None or scanner.peek():
            return False
    except InputError:  # Too long for a row, or broken, which the next pass reports.
        pass
    # All of it is read first, or `select.take` would stop before seeing that there is a second list.
    lists = list(dict.fromkeys(key for key, _ in _Scanner(file).wrapped_rows()))
    if len(lists) > 1:
        raise InputError(f"{file.label} holds several lists of rows: {shown(lists)}. Give each its own file")
    return bool(lists)


class _Scanner:
    """Walks a document of any size through a window that always holds a whole row."""

    def __init__(self, file: DataFile) -> None:
        self._file = file
        self._pieces = file.pieces()
        self._window = ""
        self._at = 0
        self._line = 1
        self._has_more = True

    def peek(self) -> str:
        """The next character that is not a space; empty at the end."""
        while True:
            self._fill()
            spaces = _SPACE.match(self._window, self._at)
            if not spaces or not spaces[0]:
                return self._window[self._at : self._at + 1]
            self._advance(spaces.end())

    def row(self, suffix: str = "") -> Row:
        self.peek()
        return _row(self._file.place(self._line) + suffix, self._value(suffix))

    def array_rows(self) -> Iterator[Row]:
        for number in self._items("[", "]"):
            yield self.row(f" (row {number})")

    def wrapped_rows(self) -> Iterator[tuple[str, Row]]:
        for _ in self._items("{", "}"):
            key = self._value()
            self._expect(":")
            if self.peek() and _LIST_OF_OBJECTS.match(self._window, self._at):
                yield from ((str(key), row) for row in self.array_rows())
            else:
                self._value()

    def expect_end(self) -> None:
        if self.peek():
            raise _broken(self._file.place(self._line), "Extra data")

    def _items(self, opener: str, closer: str) -> Iterator[int]:
        self._expect(opener)
        number = 0
        while self.peek() != closer:
            number += 1
            yield number
            if self.peek() != closer:
                self._expect(",")
        self._expect(closer)

    def _expect(self, character: str) -> None:
        if (found := self.peek()) != character:
            raise _broken(
                self._file.place(self._line), f"Expecting {character!r}" if found else "it ends early"
            )
        self._advance(self._at + 1)

    def _value(self, suffix: str = "") -> object:
        self.peek()
        place = self._file.place(self._line) + suffix
        try:
            value, end = _DECODER.raw_decode(self._window, self._at)
        except json.JSONDecodeError as error:
            reached = len(self._window) if error.msg.startswith("Unterminated") else error.pos
            if reached - self._at > MAX_ROW_CHARACTERS:
                raise too_long(place) from None
            self._advance(error.pos)
            raise _broken(self._file.place(self._line) + suffix, error.msg) from None
        except (RecursionError, ArithmeticError):
            raise _broken(place, _TOO_DEEP) from None
        if end - self._at > MAX_ROW_CHARACTERS:
            raise too_long(place)
        self._advance(end)
        return value

    def _advance(self, to: int) -> None:
        self._line += self._window.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> None:
        size = len(self._window) - self._at
        if not self._has_more or size > 2 * MAX_ROW_CHARACTERS:
            return
        parts = [self._window[self._at :]]
        for _, piece in self._pieces:
            parts.append(piece)
            size += len(piece)
            if size > 3 * MAX_ROW_CHARACTERS:
                break
        else:
            self._has_more = False
        self._window, self._at = "".join(parts), 0


def _row(place: str, value: object) -> Row:
    if not isinstance(value, tuple):
        raise InputError(f'{place}: a row must be an object, such as {{"question": "…", "answer": "…"}}')
    return Row(place, tuple(key for key, _ in value), [cell for _, cell in value])


def _broken(place: str, reason: str) -> InputError:
    fix = r"Write each backslash twice, as in \\sqrt" if "escape" in reason else "Fix or remove the row"
    return InputError(
        f"{place}: not valid JSON ({reason.removesuffix(' at').removesuffix(' starting')}). {fix}"
    )

"""Isabelle's outer syntax, after `Pure/Isar/token.ML`.

A model's text never reaches Isabelle as it was written. Its tokens are written out again, apart and without
comments, so that Isabelle cannot read them differently from the code that vetted them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mathmill_workloads.proofs.errors import Rejected
from mathmill_workloads.proofs.symbols import GREEK_LETTERS

OPEN, CLOSE = r"\<open>", r"\<close>"

_LETTER = rf"(?:[A-Za-z]|\\<(?:[A-Za-z]|{'|'.join(GREEK_LETTERS)})>)"
_NAME = rf"{_LETTER}(?:(?:\\<\^sub>)?(?:{_LETTER}|[0-9_']))*"
_TOKEN = re.compile(
    rf"""
    "(?:[^"\\]|\\.)*" | `(?:[^`\\]|\\.)*`
    | \?'?{_NAME}(?:\.[0-9]+)? | '{_NAME} | {_NAME}(?:\.{_NAME})*
    | [0-9]+(?:\.[0-9]+)?
    | [-!#$%&*+/<=>?@^_|~]+ | \\<(?!comment>|close>)[A-Za-z]+>
    | :: | \.\. | [][(){{}},:;.]
    """,
    re.VERBOSE | re.DOTALL,
)
_BLANK = re.compile(r"\s*")
_REMARK = re.compile(r"(?:\\<comment>|text|txt)\s*(?=\\<open>)")
# These cannot join a neighbour to make another token.
_DELIMITERS = frozenset("()[],:;")


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def quoted(self) -> str | None:
        """What is inside it, if it is a string or a cartouche."""
        if self.text.startswith(OPEN):
            return self.text[len(OPEN) : -len(CLOSE)]
        return self.text[1:-1] if self.text[0] in '"`' else None


def tokenise(text: str) -> Iterator[Token]:
    position = 0
    while (position := _after_blanks(text, position)) < len(text):
        if text.startswith("(*", position):
            position = _after_nested(text, position, "(*", "*)")
        elif remark := _REMARK.match(text, position):
            position = _after_nested(text, remark.end(), OPEN, CLOSE)
        else:
            token = Token(text[position : _after_token(text, position)], position)
            yield token
            position = token.end


def write(tokens: Sequence[Token]) -> str:
    """On one line, so that the line of a message from Isabelle tells which command it is about."""
    pieces = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        if before and not (before.end == token.start and _DELIMITERS & {before.text, token.text}):
            pieces.append(" ")
        pieces.append(" ".join(token.text.split()))
    return "".join(pieces)


def _after_blanks(text: str, position: int) -> int:
    blanks = _BLANK.match(text, position)
    return blanks.end() if blanks else position


def _after_token(text: str, position: int) -> int:
    if text.startswith(OPEN, position):
        return _after_nested(text, position, OPEN, CLOSE)
    if token := _TOKEN.match(text, position):
        return token.end()
    raise Rejected(f"this is not Isar: {text[position : position + 30]!r}")


def _after_nested(text: str, position: int, opening: str, closing: str) -> int:
    depth = 0
    for mark in re.compile(f"{re.escape(opening)}|{re.escape(closing)}").finditer(text, position):
        depth += 1 if mark.group() == opening else -1
        if depth == 0:
            return mark.end()
    raise Rejected(f"`{opening}` is never closed")

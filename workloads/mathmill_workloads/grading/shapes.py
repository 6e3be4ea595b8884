"""Splits an answer of several parts into them."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import Literal, cast

from mathmill_workloads.grading.values import position

Kind = Literal["single", "list", "blanks", "set", "union", "matrix", "row", "()", "(]", "[)", "[]"]

# Tuples and intervals
BRACKETED = {"()", "(]", "[)", "[]"}

_THOUSANDS = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d{3})++(?!\d|,\d)")
_SPACED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?: \d{3})+(?:\.\d+)?")
_SPACED_NUMBERS = re.compile(r"-?[\d.]++(?: +[\d.]++)+")
_MATRIX = re.compile(r"[(\[]? ?\\begin\{([pb]?matrix|array)\}(?: ?\{[lcr]+\})?(.*?)\\end\{\1\} ?[)\]]?")
_AT_MOST = r"\le"
_COORDINATES = re.compile(r"[xyz] ?=.*")
_BOUNDS = re.compile(r"(?:([^<>]+?) ?(<|\\le) ?)?([a-z])(?: ?(<|\\le) ?([^<>]+))?")
_LOWER_BOUND = re.compile(r"^([a-z]) ?(>|\\ge) ?(.+)")
_SEPARATORS: dict[Kind, str] = {"blanks": ";", "list": ",", "union": r"\\cup"}


@dataclass(frozen=True)
class Shape:
    kind: Kind
    parts: tuple[str, ...]


@lru_cache(maxsize=4096)
def shape_of(answer: str) -> Shape:
    """The outermost structure of a normalised answer."""
    if (matrix := _MATRIX.fullmatch(answer)) and r"\begin" not in matrix[2]:
        return Shape("matrix", split_outside_brackets(matrix[2], r"\\\\"))
    if len(cells := split_outside_brackets(answer, "&")) > 1 and "=" not in answer:
        return Shape("row", cells)
    plain = without_thousands_separators(answer)
    # math-verify would add them up, as if they were a mixed number.
    if _SPACED_NUMBERS.fullmatch(plain):
        return Shape("list", tuple(plain.split()))
    for kind, separator in _SEPARATORS.items():
        if len(parts := split_outside_brackets(plain, separator)) > 1:
            return Shape(kind, parts)
    if answer.startswith(r"\{") and answer.endswith(r"\}") and not re.search(r"[|:]|\\mid", answer):
        parts = split_outside_brackets(answer[2:-2], ",")
        return Shape("set", parts) if parts else Shape("single", (answer,))
    brackets = answer[:1] + answer[-1:]
    if brackets in BRACKETED and len(parts := split_outside_brackets(answer[1:-1], ",")) > 1:
        return Shape(cast(Kind, brackets), parts)
    if answer.count(r"\pm") == 1 and r"\mp" not in answer:
        return Shape("list", tuple(answer.replace(r"\pm", sign) for sign in "+-"))
    return Shape("single", (answer,))


def members(collection: Shape) -> list[str]:
    """The parts of a list or a set, with each ± among them written out."""
    shapes = [(part, shape_of(part)) for part in collection.parts]
    return [member for part, shape in shapes for member in (shape.parts if shape.kind == "list" else [part])]


def as_point(shape: Shape) -> Shape:
    """Reads the list `y = 3, x = 2` as a pair, with x first. Any other shape is returned as it is."""
    names = {part[0] for part in shape.parts if _COORDINATES.fullmatch(part)}
    is_point = shape.kind == "list" and len(names) == len(shape.parts)
    return Shape("()", tuple(sorted(shape.parts))) if is_point else shape


def separate_intervals(shape: Shape) -> list[str]:
    """The intervals of a union, or an interval alone. Empty unless it is plain that no two merge."""
    pieces = list(shape.parts) if shape.kind == "union" else [", ".join(shape.parts).join(shape.kind)]
    spans = []
    for piece in map(shape_of, pieces):
        ends = [end for end in map(position, piece.parts) if end is not None]
        if piece.kind not in BRACKETED or not len(piece.parts) == len(ends) == 2 or ends[0] >= ends[1]:
            return []
        spans.append((ends[0], ends[1], piece.kind))
    apart = all(
        end < start or (end == start and left[1] + right[0] == ")(")
        for (_, end, left), (start, _, right) in pairwise(sorted(spans))
    )
    return pieces if apart else []


def as_union(shape: Shape) -> Shape:
    """Reads the list `x < 1, x > 2` as separate intervals. Any other shape is returned as it is."""
    rising = (
        _LOWER_BOUND.sub(lambda bound: f"{bound[3]} {'<' if bound[2] == '>' else _AT_MOST} {bound[1]}", part)
        for part in shape.parts
    )
    bounds = [bound.groups() for bound in map(_BOUNDS.fullmatch, rising) if bound]
    if shape.kind != "list" or len(bounds) < len(shape.parts) or len({bound[2] for bound in bounds}) > 1:
        return shape
    intervals = tuple(
        ("[" if above == _AT_MOST else "(")
        + ", ".join([low or r"-\infty", high or r"\infty"])
        + ("]" if below == _AT_MOST else ")")
        for low, above, _, below, high in bounds
    )
    union = Shape("union", intervals)
    return union if separate_intervals(union) else shape


def without_thousands_separators(answer: str) -> str:
    """Reads 1,000 as one number, except inside brackets, where (1,000) may be a pair."""
    if _SPACED_THOUSANDS.fullmatch(answer):
        return answer.replace(" ", "")
    if re.search(r"[(\[]|\\\{", answer):
        return answer
    return _THOUSANDS.sub(lambda number: number[0].replace(",", ""), answer)


def split_outside_brackets(text: str, separator: str) -> tuple[str, ...]:
    """The non-empty pieces between matches of `separator`; none if the brackets do not balance."""
    pieces, start, depth = [], 0, 0
    for token in _scanner(separator).finditer(text):
        depth += {"open": 1, "close": -1}.get(token.lastgroup or "", 0)
        if depth < 0:
            return ()
        if depth == 0 and not token.lastgroup:
            pieces.append(text[start : token.start()].strip())
            start = token.end()
    return () if depth else tuple(filter(None, [*pieces, text[start:].strip()]))


@cache
def _scanner(separator: str) -> re.Pattern[str]:
    return re.compile(rf"(?P<open>[(\[{{]|\\begin|\\langle)|(?P<close>[)\]}}]|\\end|\\rangle)|{separator}")

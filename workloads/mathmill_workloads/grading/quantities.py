"""Compares measured quantities, which have a unit and are only ever approximate."""

import re

from mathmill_workloads.grading.equality import MAX_ANSWER_LENGTH
from mathmill_workloads.grading.notation import normalize
from mathmill_workloads.grading.shapes import without_thousands_separators
from mathmill_workloads.grading.units import changes_value
from mathmill_workloads.grading.values import position

_RELATION = re.compile(r"=|\\(?:approx|simeq|sim|cong)(?![a-zA-Z])")
_E_NOTATION = re.compile(r"(?<=[\d.]) ?[eE]\+?(-?\d{1,3})(?!\d)")
_TIMES_TEN = re.compile(r"(?<=\d) ?x ?(?=10\^)")
_SYMBOL = r"[GMkcmnpu]?(?:eV|Hz|Pa|mol|pc|cal|yr|[msgJWVNKLAC])|amu|atm|ergs?|AU|Å|[a-zA-Z]{4,}"
_UNIT_PART = (
    r"\\text\{(?:[^{}\d]|\^\{-?\d\})*+\}|\\(?:mu|AA|Omega|circ)(?![a-zA-Z])|\^\\circ|\\(?:mathring|dot)\{A\}"
    rf"|[MLR]_\{{\\odot\}}|[μµ]|(?<![\\a-zA-Z])(?:{_SYMBOL})(?![a-zA-Z_])"
)
_UNIT = re.compile(rf"(?:{_UNIT_PART})(?:{_UNIT_PART}|\^\{{-?\d\}}|[ /.()]|\\cdot|per\b)*+$")


def is_within(gold: str, answer: str, tolerance: float, *, lenient: bool) -> bool:
    """Whether both are numbers, and the answer misses by at most this share of the gold one."""
    if max(len(gold), len(answer)) > MAX_ANSWER_LENGTH or (wanted := _number(normalize(gold))) is None:
        return False
    given = magnitude(answer.rstrip("\\% ") if lenient else answer), magnitude(answer)
    return any(one is not None and abs(one - wanted) <= tolerance * abs(wanted) for one in given)


def magnitude(answer: str) -> float | None:
    """The number that an answer states, in whatever unit it gives."""
    if len(answer) > MAX_ANSWER_LENGTH or "," in without_thousands_separators(text := normalize(answer)):
        return None
    text = _RELATION.split(text)[-1].strip()
    if (unit := _UNIT.search(text)) and not changes_value(unit[0]):
        text = text[: unit.start()]
    return _number(text.strip())


def _number(text: str) -> float | None:
    return position(without_thousands_separators(_TIMES_TEN.sub(r"\\times ", _E_NOTATION.sub(r"e\1", text))))

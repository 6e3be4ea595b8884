"""Compares two expressions by their values."""

import math
import random
import re
from fractions import Fraction
from functools import lru_cache, partial

from mathmill_workloads.grading.arithmetic import evaluate
from mathmill_workloads.grading.precision import Value, inexact

# A decimal stands for any value that agrees with it to six places and, if tiny, to three digits.
_DECIMAL_PLACES = 10**6
DECIMAL_DIGITS = 10**3
# Irrational values are equal if they share this many of the digits they carry.
_IRRATIONAL_DIGITS = 10**60

_POINTS = 4

_ONLY_DIGITS = re.compile(r"-?\d+(?:\.\d+)?")
_DECIMAL = re.compile(r"\.\d")
_INFINITY = re.compile(r"([-+]?) ?\\infty")
_IN_BASE = re.compile(r"(\d+)_\{(\d+)\}")


def same_value(first: str, second: str) -> bool | None:
    """Whether two normalised expressions are equal; None if evaluating them does not settle it."""
    if _IN_BASE.fullmatch(first) or _IN_BASE.fullmatch(second):
        return _same_numeral(first, second)
    if _INFINITY.fullmatch(first) or _INFINITY.fullmatch(second):
        ends = [position(first), position(second)]
        return None if None in ends else ends[0] == ends[1]
    left, right = samples(first), samples(second)
    if not left or not right:
        return None
    rounded = bool(_DECIMAL.search(f"{first} {second}")) and is_constant(first) and is_constant(second)
    try:
        verdicts = {_agree(a, b, rounded) for a, b in zip(left, right, strict=True)}
    except OverflowError:
        return None
    return verdicts.pop() if len(verdicts) == 1 else None


@lru_cache(maxsize=4096)
def samples(expression: str) -> tuple[Value, ...]:
    """The values at a few fixed points; empty if the expression cannot be evaluated."""
    try:
        if _ONLY_DIGITS.fullmatch(expression):
            return (Fraction(expression),) * _POINTS
        return tuple(evaluate(expression, partial(_coordinate, point)) for point in range(_POINTS))
    except (ValueError, ArithmeticError, RecursionError):
        return ()


def is_constant(expression: str) -> bool:
    values = samples(expression)
    return bool(values) and values.count(values[0]) == _POINTS


def position(expression: str) -> float | None:
    """Roughly where a real constant or an infinity lies on the number line."""
    if infinity := _INFINITY.fullmatch(expression):
        return -math.inf if infinity[1] == "-" else math.inf
    if not is_constant(expression):
        return None
    value = samples(expression)[0]
    return None if value.imag or abs(value.real) > 1e300 else float(value.real)


@lru_cache(maxsize=1024)
def _coordinate(point: int, variable: str) -> Fraction:
    # So many digits that different functions do not meet here by chance. Signs and sizes vary,
    # so that x is told from the root of its square, and from the arcsine of its sine.
    size = 1 + Fraction(random.Random(f"{point}{variable}").getrandbits(48) | 1, 2**48)
    alternating = (-1) ** ord(variable[0])
    return size * (Fraction(1, 2), -2, 3 * alternating, Fraction(-alternating, 3))[point]


def _same_numeral(first: str, second: str) -> bool | None:
    """The question names the base, so either may leave out the subscript of 101_2."""
    numerals = [text.partition("_") for text in (first, second)]
    if not all(digits.isdecimal() for digits, _, _ in numerals):
        return None
    (digits, _, base), (other_digits, _, other_base) = numerals
    return int(digits) == int(other_digits) and (base == other_base or not (base and other_base))


def _agree(a: Value, b: Value, rounded: bool) -> bool:
    exact = isinstance(a, Fraction) and isinstance(b, Fraction)
    if not exact:
        a, b = inexact(a), inexact(b)
    gap, size = abs(a - b), max(abs(a), abs(b))
    if rounded and gap * _DECIMAL_PLACES < 1 and gap * DECIMAL_DIGITS <= size:
        return True
    return bool(gap == 0 if exact else gap * _IRRATIONAL_DIGITS <= size)

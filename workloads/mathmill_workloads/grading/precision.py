"""Numbers that are exact while they stay rational, and carry 100 digits after that.

An operation whose result would be huge or untrustworthy raises `ValueError` or `ArithmeticError`.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import mpmath  # type: ignore[import-untyped, unused-ignore]

type Value = Any  # A Fraction, or one of mpmath's untyped real and complex numbers.

_MAX_BITS = 20_000
_MAX_FACTORIAL = 1000
# Inexact values stay within this factor of 1, so a sum can lose only a few dozen of their digits.
_MAX_MAGNITUDE = 1e15

_MP = mpmath.MPContext()
_MP.dps = 100

CONSTANTS: dict[str, Value] = {r"\pi": +_MP.pi, "e": +_MP.e, "i": _MP.j}
FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    r"\sin": _MP.sin,
    r"\cos": _MP.cos,
    r"\tan": _MP.tan,
    r"\cot": lambda angle: 1 / _MP.tan(angle),
    r"\sec": lambda angle: 1 / _MP.cos(angle),
    r"\csc": lambda angle: 1 / _MP.sin(angle),
    r"\arcsin": _MP.asin,
    r"\arccos": _MP.acos,
    r"\arctan": _MP.atan,
    r"\ln": _MP.ln,
}


def combine(operation: Callable[[Value, Value], Value], left: Value, right: Value) -> Value:
    """Adds, subtracts, multiplies or divides."""
    if isinstance(left, Fraction) and isinstance(right, Fraction):
        return _within_size(operation(left, right))
    return inexact(operation(inexact(left), inexact(right)))


def power(base: Value, exponent: Value) -> Value:
    whole = isinstance(exponent, Fraction) and exponent.denominator == 1
    if whole and isinstance(base, Fraction):
        return _within_size(base, abs(exponent.numerator)) ** exponent.numerator
    if not whole and (base.imag or (base.real < 0 and exponent != Fraction(1, 2))):
        raise ValueError("the root depends on a convention")
    return combine(operator.pow, inexact(base), exponent)


def root(radicand: Value, degree: Value) -> Value:
    if isinstance(degree, Fraction) and degree % 2 == 1 and not radicand.imag and radicand.real < 0:
        return -power(-radicand, 1 / degree)
    return power(radicand, 1 / degree)


def factorial(value: Value) -> Fraction:
    if isinstance(value, Fraction) and value.denominator == 1 and value <= _MAX_FACTORIAL:
        return Fraction(math.factorial(value.numerator))
    raise ValueError("not a small whole number")


def inexact(value: Value) -> Value:
    if isinstance(value, Fraction):
        value = _MP.mpf(value.numerator) / value.denominator
    if value and not 1 / _MAX_MAGNITUDE < abs(value) < _MAX_MAGNITUDE:
        raise OverflowError("too large or too small to approximate")
    return value


def _within_size(value: Fraction, exponent: int = 1) -> Fraction:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) * exponent > _MAX_BITS:
        raise OverflowError("too large to compute cheaply")
    return value

"""Evaluates everyday LaTeX. Anything unusual or ambiguous raises `ValueError`, and is left to SymPy."""

import re
from collections.abc import Callable
from fractions import Fraction
from operator import add, mul, truediv

from mathmill_workloads.grading.precision import (
    CONSTANTS,
    FUNCTIONS,
    Value,
    combine,
    factorial,
    inexact,
    power,
    root,
)

_MIXED_NUMBER = re.compile(r"(?<![\d.])(\d++)(?: ?\\frac\{(\d+)\}\{(\d+)\}| (\d+)/(\d++))")
_REPEATING_DECIMAL = re.compile(r"(?<!\d)(\d*+\.(\d*+)) ?\\overline\{(\d+)\}")
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE]-?\d{1,3}(?!\d))?")
# f(x) is one unknown, as are a_{1} and a phrase; f of anything longer is not understood.
_VARIABLE = re.compile(
    r"[fgh]\(\w+\)|\\text\{(?:[^{}]{4,}|\(?[A-Z]\)?)\}|(?:[a-zA-Z]|\\(?:alpha|beta|theta|phi|lambda|omega))(?:_\{\w+\})?'*"
)
_TOKEN = re.compile(rf"{_NUMBER.pattern}|[fghA-Z]\((?!\w+\))|{_VARIABLE.pattern}|\^\\circ|\\[a-zA-Z]+|!!|\S")
_CLOSERS = {"(": ")", "{": "}"}
_TIMES = ("*", r"\cdot", r"\times")
_OVER = ("/", r"\div")
_AFTER_FACTOR = ("", "+", "-", ")", "}", "]", ":", *_TIMES, *_OVER)


def evaluate(latex: str, variable: Callable[[str], Fraction]) -> Value:
    """The value of normalised LaTeX, with each unknown standing for `variable(name)`."""
    latex = _REPEATING_DECIMAL.sub(_as_sum, latex)
    return _Reader(_MIXED_NUMBER.sub(r"(\1+\2\4/\3\5)", latex), variable).whole()


def _as_sum(decimal: re.Match[str]) -> str:
    start, fixed_places, period = decimal.groups()
    return f"({start}0+{period}/{'9' * len(period)}{'0' * len(fixed_places)})"


class _Reader:
    def __init__(self, latex: str, variable: Callable[[str], Fraction]) -> None:
        self._tokens: list[str] = _TOKEN.findall(latex)[::-1]
        self._variable = variable
        self._in_function = False

    def whole(self) -> Value:
        value = self._sum()
        if self._skip(":"):
            value = combine(truediv, value, self._sum())
        self._expect("")
        return value

    def _sum(self) -> Value:
        total = self._product()
        while self._peek() in ("+", "-"):
            total = combine(add, total, self._product())
        return total

    def _product(self) -> Value:
        product = self._signed()
        while True:
            if self._skip(*_TIMES):
                product = combine(mul, product, self._signed())
            elif self._skip(*_OVER):
                product = combine(truediv, product, self._signed())
                if self._peek() not in _AFTER_FACTOR:
                    raise ValueError("1/2x has two readings")
            elif self._peek() in _AFTER_FACTOR:
                return product
            else:
                product = combine(mul, product, self._adjacent_factor())

    def _signed(self) -> Value:
        if self._skip("-"):
            return -self._factor()
        self._skip("+")
        return self._factor()

    def _adjacent_factor(self) -> Value:
        if _NUMBER.fullmatch(self._peek()):
            raise ValueError("a number cannot follow a factor directly")
        return self._factor()

    def _factor(self) -> Value:
        if self._peek() in FUNCTIONS:
            return self._call(self._take())
        value = self._atom()
        if self._skip("!"):
            value = factorial(value)
        if self._skip("^"):
            value = power(value, self._atom())
        if self._skip("%"):
            value = combine(truediv, value, Fraction(100))
        if self._skip(r"\scale"):
            value = combine(mul, value, power(Fraction(10), self._braced()))
        if self._in_function and self._skip(r"^\circ"):
            value = combine(mul, value, CONSTANTS[r"\pi"] / 180)
        return value

    def _call(self, name: str) -> Value:
        exponent = self._braced() if self._skip("^") else Fraction(1)
        if exponent == -1 and (name := name.replace("\\", r"\arc")) in FUNCTIONS:
            exponent = Fraction(1)
        elif exponent == -1:
            raise ValueError("unknown inverse function")
        outer, self._in_function = self._in_function, True
        argument = self._atom() if self._peek() in _CLOSERS else self._bare_argument()
        self._in_function = outer
        return power(inexact(FUNCTIONS[name](inexact(argument))), exponent)

    def _bare_argument(self) -> Value:
        argument = self._factor()
        while self._peek() in CONSTANTS or _VARIABLE.fullmatch(self._peek()):
            argument = combine(mul, argument, self._factor())
        if self._peek() in _OVER or self._peek() not in (*_AFTER_FACTOR, *FUNCTIONS):
            raise ValueError("the argument has no clear end")
        return argument

    def _atom(self) -> Value:
        token = self._take()
        if _NUMBER.fullmatch(token):
            return Fraction(token)
        if token in CONSTANTS:
            return CONSTANTS[token]
        if _VARIABLE.fullmatch(token):
            return self._variable(token)
        if token in _CLOSERS:
            return self._until(_CLOSERS[token])
        if token == r"\frac":
            return combine(truediv, self._braced(), self._braced())
        if token == r"\binom":
            total, chosen = self._braced(), self._braced()
            return factorial(total) / factorial(chosen) / factorial(total - chosen)
        if token == r"\sqrt":
            degree = self._until("]") if self._skip("[") else Fraction(2)
            return root(self._braced(), degree)
        raise ValueError(f"unknown token {token!r}")

    def _braced(self) -> Value:
        self._expect("{")
        return self._until("}")

    def _until(self, closer: str) -> Value:
        value = self._sum()
        self._expect(closer)
        return value

    def _expect(self, token: str) -> None:
        if self._take() != token:
            raise ValueError(f"expected {token!r}")

    def _peek(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def _take(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def _skip(self, *tokens: str) -> bool:
        return self._peek() in tokens and bool(self._take())

"""Rewrites a result, as Python prints it, in the LaTeX that the grader reads.

It evaluates what a program printed, so it must only ever see that inside the sandbox.
"""

import re
from decimal import Decimal

import sympy

_LABEL = re.compile(r"[^\W\d][^:：{}\[\]]*?(?:: |：| is:? |(?<=答案)[是为][:：]?)\s*(?=\S)")
_FLOAT = re.compile(r"-?\d+(?:\.\d*(?:e[-+]?\d{1,3})?|e[-+]\d{1,3})")
_PYTHON_NOTATION = re.compile(r"[*(\[{]|\b(?:pi|oo)\b|[-+] [EI]\b|\b[EI] ?[-+/]|\dj\b")
_ARRAY = re.compile(r"\[[-+\d.e\s\[\]]+\]")
_ARRAY_GAP = re.compile(r"(?<=[\d.\]])\s+(?=-?\d|\[)")
_NAME = re.compile(r"\b(?<!\.)[A-Za-z_]\w*")
_SYMBOL = re.compile(r"[A-Za-z]_?\d*|alpha|beta|gamma|theta|phi|omega")
_CHOICE = re.compile(r"\([A-Z]\)")
_NAMES = {name: getattr(sympy, name) for name in sympy.__all__} | {"Fraction": sympy.Rational}
_CONSTANTS = {"E", "I"}
_MOST_CHARACTERS = 2000
# A float's last digits are the residue of binary arithmetic.
_SIGNIFICANT_DIGITS = 12


def written(printed: str) -> str:
    text = printed.strip()
    if len(text) > _MOST_CHARACTERS:
        return text
    if label := _LABEL.match(text):
        text = text[label.end() :]
    if _FLOAT.fullmatch(text):
        return _decimal(text)
    if _ARRAY.fullmatch(text):
        text = _ARRAY_GAP.sub(", ", text)
    names = set(_NAME.findall(text))
    symbols = {name: sympy.Symbol(name) for name in names - _CONSTANTS if _SYMBOL.fullmatch(name)}
    is_python = _PYTHON_NOTATION.search(text) and not _CHOICE.fullmatch(text) and "\\" not in text
    if not is_python or any(name not in symbols and name not in _NAMES for name in names):
        return text
    try:
        return _latex(
            sympy.parse_expr(" ".join(text.replace("^", "**").split()), symbols, global_dict=_NAMES)
        )
    except Exception:
        return text


def _latex(value: object) -> str:
    if isinstance(value, dict):  # As `solve` gives one solution.
        value = tuple(value.values())
    if isinstance(value, tuple):
        parts = ", ".join(map(_latex, value))
        return parts if len(value) == 1 else f"({parts})"
    if isinstance(value, list | set):  # Several solutions: brackets would make an interval of two.
        return ", ".join(map(_latex, value)) or r"\emptyset"
    if isinstance(value, sympy.Float):
        return _decimal(str(value))
    return str(sympy.latex(value, ln_notation=True, inv_trig_style="full", mat_str="pmatrix", mat_delim=""))


def _decimal(text: str) -> str:
    number = Decimal(text)
    if abs(number) < 10**_SIGNIFICANT_DIGITS:
        number = Decimal(f"{number:.{_SIGNIFICANT_DIGITS}g}")
    digits = f"{number:f}" if number else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits

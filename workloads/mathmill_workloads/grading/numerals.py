"""Finds numbers in running text."""

import re
from collections import deque

# The full-width comma stays: in Chinese it separates clauses and items, not thousands.
_ASCII_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) != "，"} | {
    ord("−"): ord("-"),
    ord("–"): ord("-"),
}

_THOUSANDS = r"(?:,\\! ?|\{,\}|\\,|,)\d{3}(?!\d)"
_DECIMAL = rf"(?:(?:[1-9]\d{{0,2}}(?:{_THOUSANDS})++|\d++)(?:\.\d++)?|(?<![\w.)])\.\d++)"
_ARGUMENT = rf"(?:\{{ ?-?{_DECIMAL} ?\}}| ?\d)"
_FRACTION = rf"\\[dt]?frac{_ARGUMENT}{_ARGUMENT}"
# After an operand, a dash is a hyphen or a subtraction.
_SIGN = r"(?<![A-Za-z\d)\]}%-])(?<![\d)\]}%] )-(?:\\?[$¥£€])?"
# The 2 of cm^2 is not a number of the text.
_NO_EXPONENT = r"(?<![a-zA-Z}]\^)(?<![a-zA-Z}]\^\{)(?<!\d)"
NUMBER = (
    rf"(?:{_SIGN})?{_NO_EXPONENT}"
    rf"(?:(?:\d++ ?)?(?:{_FRACTION}|\\sqrt{_ARGUMENT})|\d++ \d++/\d++"
    rf"|{_DECIMAL}(?:/{_DECIMAL}|[eE][-+]?\d++|\^(?:\d++|{_ARGUMENT}))?)"
    r"(?: ?\\?%|[万亿])?"
)
_NUMBER = re.compile(NUMBER)


def to_ascii_forms(text: str) -> str:
    """Replaces full-width characters and typographic minus signs."""
    return text if text.isascii() else text.translate(_ASCII_FORMS)


def last_number(text: str) -> str | None:
    last = deque(_NUMBER.finditer(to_ascii_forms(text)), maxlen=1)
    return last[0][0] if last else None

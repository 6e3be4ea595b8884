"""Writes a number the same way, whichever format or program it came through."""

import re
from decimal import Context, Decimal

# No leading zeros, so `007` stays text. So does `2e+1`, where e is likelier Euler's number.
_NUMBER = re.compile(r"(?!-?\d+e[+-]\d$)-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d{1,3})?", re.ASCII)
_WITH_DECIMAL_COMMA = re.compile(
    r"-?(?:\d+|[1-9]\d{0,2}(?:[. \u00a0\u202f]\d{3})+)(?:,\d+(?:[eE][+-]?\d+)?)?"
)
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_THOUSANDS_OR_DECIMAL = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
# Not NFKC, which would turn 2² into 22.
_TYPOGRAPHIC = str.maketrans("０１２３４５６７８９．－−", "0123456789.--")
_FLOAT_DIGITS = Context(prec=15)
_FLOAT_EXPONENTS = range(-400, 400)
_CLEAN_DIGITS = 12


def plain(number: Decimal) -> str:
    """No exponent, no trailing zeros after the point, and no floating-point noise."""
    _, digits, exponent = number.as_tuple()
    if exponent not in _FLOAT_EXPONENTS:
        return str(number)
    if len(digits) in (16, 17) and number.adjusted() < _CLEAN_DIGITS:
        # A float's last two digits are noise only if the number is short without them.
        rounded = number.normalize(_FLOAT_DIGITS)
        number = rounded if len(rounded.as_tuple().digits) <= _CLEAN_DIGITS else number
    text = f"{number:f}" if number else "0"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def plain_if_number(text: str) -> str:
    simple = text.translate(_TYPOGRAPHIC)
    return plain(Decimal(simple)) if _NUMBER.fullmatch(simple) else text


def without_thousands_commas(text: str) -> str:
    return _THOUSANDS_COMMA.sub("", text)


def with_decimal_point(text: str) -> str:
    """`1.234,5` as `1234.5`. Anything that is not such a number is unchanged."""
    if not _WITH_DECIMAL_COMMA.fullmatch(text):
        return text
    return "".join(text.replace(".", "").split()).replace(",", ".")


def has_ambiguous_mark(text: str) -> bool:
    return bool(_THOUSANDS_OR_DECIMAL.fullmatch(text))

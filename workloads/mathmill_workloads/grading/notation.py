"""Rewrites the many spellings of an answer into one, without changing its meaning."""

import re
from collections.abc import Callable
from functools import lru_cache

from mathmill_workloads.grading.numerals import to_ascii_forms

_SYMBOLS = str.maketrans(
    {
        "，": ", ",
        "、": ", ",
        "×": r"\times ",
        "·": r"\cdot ",
        "÷": r"\div ",
        "±": r"\pm ",
        "π": r"\pi ",
        "∞": r"\infty ",
        "∪": r"\cup ",
        "∈": r"\in ",
        "∅": r"\emptyset ",
        "≤": r"\le ",
        "≥": r"\ge ",
        "≠": r"\ne ",
        "≈": r"\approx ",
        "√": r"\sqrt ",
        "°": r"^\circ ",
        "℃": r"^\circ C",
        "²": "^2",
        "³": "^3",
        "½": r"\frac12",
        "¼": r"\frac14",
        "¾": r"\frac34",
        **{circled: rf"\textcircled{{{number}}}" for number, circled in enumerate("①②③④⑤⑥⑦⑧⑨", 1)},
    }
)

# Each becomes \scale{n}, a command of our own that multiplies by the nth power of ten.
_SCALES = {"thousand": 3, "万": 4, "million": 6, "亿": 8, "billion": 9, "trillion": 12}

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_TOKEN = r"\\[a-zA-Z]++|[a-zA-Z\d]"
_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\\\\", r" \\\\ "),
    # Delimiters, currency signs, sizes, colours and spacing
    (r"\\?[$¥£€￥]|\\(?=\d)|\\[()\[\]]|\\(?:left|right|[bB]igg?[lr]?|displaystyle|rm|bf)(?![a-zA-Z])", ""),
    (r"\\(?:text)?color\{\w+\}|\\boldsymbol|^\\underline(?=\{[^{}]*\}$)", ""),
    (r"(?<=\d)(?:,\\!\s*|\{,\}|\\,)(?=\d{3}(?!\d))|\\!", ""),
    (r"(?<!\\)\\[,;: ]|\\q?quad|~|\s", " "),
    (r"  +", " "),
    # Ordinal endings and lead-ins
    (r"(?<=\d)(?:\^?\{?\\(?:text|mathrm)\{(?:st|nd|rd|th)\}\}?|(?:st|nd|rd|th))$", ""),
    (r"^(?:选项?(?=[A-H])|(?:一?共有?|第)(?=\d))", ""),
    (r"(?<=[A-H])选项$|\b[Oo]ption (?=\(?[A-H]\b)", ""),
    # Synonyms
    (r"\\colon", ":"),
    (r"\\(?:lor|vee)(?![a-zA-Z])", " or "),
    (r"\\[dtc]frac", r"\\frac"),
    (r"\\[dt]binom", r"\\binom"),
    (r"\\([lgn]e)q(?:slant)?(?![a-zA-Z])", r"\\\1"),
    (r"([<>])=", lambda sign: r"\le " if sign[1] == "<" else r"\ge "),
    (r"^([a-zA-Z]?) ?\\approx", lambda start: f"{start[1]} =" if start[1] else ""),
    (r"\\varnothing|\\\{ ?\\\}", r"\\emptyset "),
    (r"\\(?:text(?:bf|it|rm|normal)?|math(?:rm|bf|it)|mbox) ?\{", r"\\text{"),
    (r"^\\text\{(-?\d[\d,.]*+)( [a-zA-Z ]+)\}$", r"\1\\text{\2}"),
    (r"\\frac\{\\text\{([a-z ]+)\}\}\{\\text\{([a-z ]+)\}\}$", r"\\text{\1/\2}"),
    (r"(?<=[a-z]{2})\.\}$", "}"),
    (r"\\text\{([eidxyz])\}", r" \1"),
    (r"\\text\{ ?(?:\\?%|[Pp]er ?cent) ?\}|\\?%| [Pp]er ?cent\b", "%"),
    (
        rf"(?<=\d) ?(\\text\{{ ?)?({'|'.join(_SCALES)})(?![a-z\d])",
        lambda word: rf"\scale{{{_SCALES[word[2]]}}}{word[1] or ''}",
    ),
    (r"\\text\{ ?\}", " "),
    (r"\^ ?\{ ?\\circ ?\}|\\degree", r"^\\circ"),
    (r",? ?(?:\\text\{,? ?(?:and|or|和|或) ?\}|\b(?:and|or)\b|(?<![\u4e00-\u9fff])[和或]者?)", ", "),
    (r"^\*\*(.+)\*\*$", r"\1"),
    (r"\*\*", "^"),
    (r"(?<![\\a-zA-Z])(sqrt|pi)(?![a-zA-Z])", r"\\\1"),
    # Arguments always take braces
    (r"\\sqrt ?\(([^()]*)\)", r"\\sqrt{\1}"),
    (rf"(\\sqrt|[_^]) ?(?!\\circ|\\frac|\\sqrt|\\text)(\d++|{_TOKEN})", r"\1{\2}"),
    (rf"\\frac ?({_TOKEN})", r"\\frac{\1}"),
    (rf"(\\frac ?{_GROUP}) ?({_TOKEN})", r"\1{\2}"),
    (r"^\{([^{}]*)\}$", r"\1"),
    # x = 4 x = 5 is two statements, and the set of x with x > 1 is its condition.
    (r"(= ?-?[\d.]++) +(?:\\\\ +)?(?=[a-z](?:_\{\d\})? ?=)", r"\1, "),
    (r"^\\\{ ?[a-z] ?(?:\||\\mid|:) ?(?=.*(?:[<>]|\\[lg]e))([^=]*)\\\}$", r"\1"),
    (r"^[ ,]+|(?<!\.)[ .。,]+$", ""),
]
_REWRITES = [(re.compile(pattern), replacement) for pattern, replacement in _RULES]
_TEXT = re.compile(r"\\text\{([^{}]*)\}")
# A space between digits, as in 1 2/3, is the only one that carries meaning.
_IDLE_SPACE = re.compile(r"(?<!\d) +| +(?!\d)")


@lru_cache(maxsize=4096)
def normalize(answer: str) -> str:
    answer = to_ascii_forms(answer).translate(_SYMBOLS).strip()
    for pattern, replacement in _REWRITES:
        answer = pattern.sub(replacement, answer)
    return answer


def without_text_commands(answer: str) -> str:
    return _TEXT.sub(r"\1", answer).strip()


def spelling(answer: str) -> str:
    """What is left of a normalised answer without its fonts and spacing."""
    return _IDLE_SPACE.sub("", without_text_commands(answer))

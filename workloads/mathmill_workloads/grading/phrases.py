"""Reads and compares answers that are words or symbols rather than mathematics."""

import re

from mathmill_workloads.grading.extraction import EXTRACTORS, AnswerFormat, last_whole_boxes
from mathmill_workloads.grading.numerals import to_ascii_forms
from mathmill_workloads.grading.prose import statements

_FONT = re.compile(r"\\(?:text[a-z]*|math(?:rm|bf|it|sf|tt)|mbox|boldsymbol) ?\{((?:\\.|[^{}\\])*+)\}")
_DECORATION = re.compile(r"\\[()\[\]!]|\\(?:left|right|rm|bf|text(?= ))\b|\\?\$|\*\*|__|[`\"“”]")
_SPACE = re.compile(r"\\[ ,;:]|\\q?quad|[~\s]")
_ESCAPED = {r"\{": "{", r"\}": "}", r"\langle": "<", r"\rangle": ">", r"\&": "&", r"\%": "%", "’": "'"}
_TOKEN = re.compile(r"\.\d+|[^\W_]+(?:[.'][^\W_]+)*|[^\s.,，、;。']")
# The full stop of a title does not end a sentence.
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)[.!](?:\s+|$)|[。\n]")
_REASON = re.compile(r",? (?:because|since|as|which) |[，,] ?因为")

_POLES = {
    **dict.fromkeys(("yes", "true", "是", "对", "正确"), "yes"),
    **dict.fromkeys(("no", "false", "否", "不是", "错", "错误"), "no"),
    "valid": "valid",
    "invalid": "invalid",
}
_OPENING_WORD = re.compile(r"(\w+)(?:$|[.。!]|[,，:] ?(?!or\b)\w+(?:\W\w|(?<=[\u4e00-\u9fff]{3})))")
_CLOSING_WORD = re.compile(r"(?:\b(?:is|be|evaluates to|so|therefore),?|[=:]) (\w+)$", re.IGNORECASE)


def plain(text: str) -> str:
    """Without LaTeX's or Markdown's fonts, delimiters and spacing."""
    text = _FONT.sub(r" \1 ", _FONT.sub(r" \1 ", to_ascii_forms(text)))
    text = _SPACE.sub(" ", _DECORATION.sub("", text))
    for escaped, symbol in _ESCAPED.items():
        text = text.replace(escaped, symbol)
    return " ".join(text.split())


def folded(text: str) -> str:
    """What is left to compare: words and symbols in order, without case, commas or an opening "the"."""
    words = " ".join(_TOKEN.findall(plain(text).casefold())).removeprefix("the ")
    return _POLES.get(words, words)


def sentences(text: str) -> list[str]:
    return [one.strip() for one in _SENTENCE_END.split(text) if one.strip()]


def read_phrase(gold: str, response: str, answer_format: AnswerFormat) -> str | None:
    """The gold answer says only whether this is a question of yes or no."""
    is_polar = folded(gold) in _POLES.values()
    if answer_format == "boxed":
        found = EXTRACTORS["boxed"](response)
    else:
        found = last_whole_boxes(response) or _stated(response) or _unannounced(response, is_polar=is_polar)
    return (is_polar and _pole(_OPENING_WORD.match(plain(found or "")))) or found


def _stated(response: str) -> str | None:
    opening = next((found[0] for found in map(sentences, statements(response)) if found), None)
    return opening and _REASON.split(opening)[0]


def _unannounced(response: str, *, is_polar: bool) -> str | None:
    if not (said := sentences(response)):
        return None
    first, last = plain(said[0]), plain(said[-1])
    pole = _pole(_CLOSING_WORD.search(last)) or _pole(_OPENING_WORD.match(last))
    return (is_polar and (pole or _pole(_OPENING_WORD.match(first)))) or said[-1]


def _pole(word: re.Match[str] | None) -> str | None:
    return word[1] if word and word[1].casefold() in _POLES else None

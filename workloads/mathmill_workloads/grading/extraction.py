"""The answer formats: which part of a response is its answer."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from mathmill_workloads.grading.boxes import Box, find_boxes
from mathmill_workloads.grading.notation import normalize
from mathmill_workloads.grading.numerals import last_number
from mathmill_workloads.grading.prose import OR, last_value, stated_answer
from mathmill_workloads.grading.shapes import split_outside_brackets

AnswerFormat = Literal["boxed", "lastNumber", "lenient"]

_PADDING = r"(?:[\s$*,，、;；/(（]|\\[()\[\] ,;]|\\q?quad|\\text\{|\}|[a-zA-Z](?:_\d)? ?=)*+"
_JOINT = re.compile(rf"{_PADDING}(?:(?:and|和|{OR}){_PADDING})?")


def _strict_answer(response: str) -> str | None:
    parts = _closing_boxes(find_boxes(response))
    return ", ".join(parts) if parts and all(parts) else None


def _lenient_answer(response: str) -> str | None:
    return last_whole_boxes(response) or stated_answer(response) or last_value(response) or None


def last_whole_boxes(response: str) -> str | None:
    boxes = find_boxes(response)
    while boxes and not boxes[-1].content:
        boxes.pop()
    return ", ".join(_closing_boxes(boxes)) or None


def read_blanks(response: str, answer_format: AnswerFormat, blanks: int) -> str | None:
    """Where a question has several blanks, each may have a box of its own, with prose between them."""
    found = EXTRACTORS[answer_format if blanks == 1 or answer_format == "boxed" else "lenient"](response)
    if blanks == 1 or not found or len(split_outside_brackets(normalize(found), "[,;]")) >= blanks:
        return found
    contents = [box.content for box in find_boxes(response)[-blanks:]]
    return "; ".join(contents) if len(contents) == blanks and all(contents) else found


def _closing_boxes(boxes: list[Box]) -> list[str]:
    """The distinct contents of the last box and those listed with it, so that a hedge matches no guess."""
    contents = [box.content for box in boxes[-1:]]
    for later, earlier in pairwise(reversed(boxes)):
        if not (_JOINT.fullmatch(later.text, earlier.end, later.start) and earlier.content):
            break
        contents.append(earlier.content)
    return list(dict.fromkeys(reversed(contents)))


EXTRACTORS: dict[AnswerFormat, Callable[[str], str | None]] = {
    "boxed": _strict_answer,
    "lastNumber": last_number,
    "lenient": _lenient_answer,
}

"""The answer formats: which part of a response is its answer."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from mathmill_workloads.grading.boxes import Box, find_boxes
from mathmill_workloads.grading.numerals import last_number
from mathmill_workloads.grading.prose import last_value, stated_answer

AnswerFormat = Literal["boxed", "lastNumber", "lenient"]

_PADDING = r"(?:[\s$]|\\[()\[\] ,;]|\\q?quad|\\text\{|\}|[a-zA-Z](?:_\d)? ?=)*+"
_ALTERNATIVE = re.compile(rf"{_PADDING}[,，]?{_PADDING}(?:or(?: maybe| perhaps)?|或者?){_PADDING}")
_FURTHER_PART = re.compile(rf"{_PADDING}(?:[,，、;；]{_PADDING}(?:and)?|and|和){_PADDING}")


def _strict_answer(response: str) -> str | None:
    # Boxes offered as alternatives are read as one list, so that a hedge matches neither of its guesses.
    alternatives = _closing_boxes(find_boxes(response), _ALTERNATIVE)
    return ", ".join(alternatives) if alternatives and all(alternatives) else None


def _lenient_answer(response: str) -> str | None:
    boxes = find_boxes(response)
    while boxes and not boxes[-1].content:
        boxes.pop()
    parts = _closing_boxes(boxes, _ALTERNATIVE, _FURTHER_PART)
    return ", ".join(parts) or stated_answer(response) or last_value(response) or None


def _closing_boxes(boxes: list[Box], *joints: re.Pattern[str]) -> list[str]:
    """The distinct contents of the last box and of those chained to it by one of `joints`."""
    contents = [box.content for box in boxes[-1:]]
    for later, earlier in pairwise(reversed(boxes)):
        if not any(joint.fullmatch(later.text, earlier.end, later.start) for joint in joints):
            break
        contents.append(earlier.content)
    return list(dict.fromkeys(reversed(contents)))


EXTRACTORS: dict[AnswerFormat, Callable[[str], str | None]] = {
    "boxed": _strict_answer,
    "lastNumber": last_number,
    "lenient": _lenient_answer,
}

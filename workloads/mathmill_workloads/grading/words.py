"""Compares answers that are option letters, times of day or words rather than mathematics."""

import re

from mathmill_workloads.grading.notation import spelling, without_text_commands

_OPTIONS = re.compile(r"(?:(?:\([A-H]\)|[A-H])[, ]*+)+")
_OPTION_WITH_TEXT = re.compile(r"(?:\(([A-H])\)|([A-H])[.:)])(?!.*\b[A-H]\b).*")
_WORDS = re.compile(r"(?:[^\W\d_]|[ '.-](?![a-zA-Z]\b))+")
_CLOCK = re.compile(r"0?(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?:(?P<half>[ap])\.?m\.?)?")
_SURELY_WORDS = re.compile(r"\\text\{|[\u4e00-\u9fff]|(?<![\\a-zA-Z])[a-zA-Z]{5}")


def same_options(gold: str, answer: str) -> bool | None:
    """For a gold answer such as `(B)` or `A C D`. None if either is something else."""
    gold, answer = without_text_commands(gold), without_text_commands(answer)
    letters = _letters(gold)
    # Letters out of alphabetical order name an order or a figure, not options.
    if not _OPTIONS.fullmatch(gold) or letters != sorted(letters):
        return None
    if _OPTIONS.fullmatch(answer.upper() if len(letters) == 1 else answer):
        return letters == sorted(_letters(answer.upper()))
    if option := _OPTION_WITH_TEXT.fullmatch(answer):
        return letters == [option[1] or option[2]]
    return None


def same_time(gold: str, answer: str) -> bool | None:
    """None unless one is a time of day that cannot be a ratio, such as 4:30 p.m. or 5:00."""
    first, second = (_CLOCK.fullmatch(spelling(text).lower()) for text in (gold, answer))
    if not any(clock and (clock["half"] or clock["minute"].startswith("0")) for clock in (first, second)):
        return None
    if not (first and second) or first.group("hour", "minute") != second.group("hour", "minute"):
        return False
    return len({first["half"], second["half"]} - {None}) < 2


def same_words(gold: str, answer: str) -> bool | None:
    """None unless one of them is plainly words."""
    same = spelling(gold).casefold() == spelling(answer).casefold()
    return same if (same and spelling(gold).isalpha()) or _is_words(gold) or _is_words(answer) else None


def _letters(options: str) -> list[str]:
    return [letter for letter in options if letter.isalpha()]


def _is_words(answer: str) -> bool:
    text = without_text_commands(answer)
    return len(text) > 1 and bool(_SURELY_WORDS.search(answer) and _WORDS.fullmatch(text))

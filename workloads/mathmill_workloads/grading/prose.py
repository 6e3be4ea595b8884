"""Finds the answer in a response that has no box."""

import re
from heapq import nlargest

from mathmill_workloads.grading.numerals import NUMBER, to_ascii_forms

# Every span is bounded, so that unclosed delimiters cannot make a search quadratic.
_STATEMENT_LENGTH = 600

# What stands between two guesses: perhaps the unit of the first, then "or" and its qualifiers.
OR = (
    r"(?:[a-z]{1,12} |[\u4e00-\u9fff]{1,3}|\. )?"
    r"(?:(?i:or)(?: (?:maybe|perhaps|possibly|else|it|is|could|might|may|be))*|或[者是]?|还是|也可能是)"
)
_PROSE = r"(?<![\\a-zA-Z])[a-zA-Z]{3}|[\u4e00-\u9fff]"
# "####" may also open a heading and "A:" a whole solution, so they count only before a bare answer.
_ANNOUNCEMENT = re.compile(
    rf"^(?:Step \d+: ?)?(?:####|A:)(?=(?:(?!{_PROSE}).){{1,200}}+$| *+\S++\s*+\Z)"
    r"|(?:[Aa]nswer|[Cc]orrect (?:option|choice))\**(?: (?:is|should be|would be|will be)\b|:)|ANSWER:"
    r"|答案(?:应该|应|就)?[是为:]|(?:故|应|所以|因此)选|选(?=[A-H]+。)",
    re.MULTILINE,
)
_SENTENCE_END = re.compile(r"\.(?:\s|$)|[。\n]")
# A dollar sign opens maths only if no prose follows before the next one; otherwise it is a price.
_DOLLAR_MATHS = rf"(?:\\(?:text|mbox|begin|end)\{{[^{{}}]{{0,40}}\}}|\\.|(?!{_PROSE})[^$\n]){{1,400}}+"
_MATHS = (
    r"\$\$(?P<display>[^$]{1,400}+)\$\$"
    r"|\\[(\[](?P<bracketed>(?:[^\\]|\\[^()\[\]]){1,400}+)\\[)\]]"
    rf"|(?<!\\)\$(?P<inline>{_DOLLAR_MATHS})\$(?!\d)"
)
_VALUE = re.compile(rf"{_MATHS}|(?P<number>{NUMBER})")
_LIST_JOINT = re.compile(rf" ?(?:(?:[,，、;] ?)?(?:and|和|{OR}) ?(?:[a-z] ?= ?)?|[,，、;] ?)")
_NAME = re.compile(r"[a-zA-Z](?:\([a-z]\))?")
_CHOICE = re.compile(r"(?:option |选项)?(\([A-H]\)|[A-H]+(?=$|[.,，)]| because| since))(?!.*\b[A-H]\b)")
_FEW_WORDS = re.compile(
    r"(?!.*(?:correct|right|wrong|follows|below|above|正确|如下))[^\W\d]+(?:[ '-][^\W\d]+){0,2}"
)
_HAS_PROSE = re.compile(rf"\$|\\[(\[]|(?<![a-z{{])(?!sqrt|sin|cos|tan|log)(?:{_PROSE}|\b(?:is|of|or|so)\b)")


def stated_answer(text: str) -> str | None:
    """What follows the last phrase that announces an answer and is followed by one."""
    return next(filter(None, map(_opening_answer, statements(text))), None)


def statements(text: str, also: re.Pattern[str] | None = None) -> list[str]:
    """What follows each of the last few phrases that announce an answer, latest first."""
    text = to_ascii_forms(text)
    ends = {found.end() for phrase in (_ANNOUNCEMENT, also) if phrase for found in phrase.finditer(text)}
    return [
        text[end : end + _STATEMENT_LENGTH].replace("**", "").lstrip(": \t\r\n") for end in nlargest(3, ends)
    ]


def last_value(text: str) -> str | None:
    """The last formula or number, or the last list of them."""
    text = to_ascii_forms(text)
    values = list(_VALUE.finditer(text))
    # In "there are 3 values of $n$", the last formula only names what was asked for.
    while len(values) > 1 and _NAME.fullmatch(_content(values[-1])) and "\n" not in _between(*values[-2:]):
        values.pop()
    runs = _runs(values)
    return runs[-1] if runs else None


def _opening_answer(statement: str) -> str | None:
    values = list(_VALUE.finditer(statement))
    ends = (end.start() for end in _SENTENCE_END.finditer(statement))
    end = next((at for at in ends if not any(v.start() <= at < v.end() for v in values)), len(statement))
    sentence = statement[:end].strip()
    if choice := _CHOICE.match(sentence):
        return choice[1]
    if sentence.startswith("not ") or (sentence and not _HAS_PROSE.search(sentence)):
        return sentence
    values = [value for value in values if value.start() < end]
    # In "3 apples + 2 apples = 5 apples", the answer follows the last equals sign.
    results = [value for value in values if statement[: value.start()].rstrip(" $").endswith("=")]
    if runs := _runs(results or values):
        return runs[-1 if results else 0]
    return sentence if _FEW_WORDS.fullmatch(sentence) else None


def _runs(values: list[re.Match[str]]) -> list[str]:
    """Joins values that the text lists together, so that "4 or 5" is neither 4 nor 5."""
    runs: list[list[str]] = []
    for index, value in enumerate(values):
        if not runs or not _LIST_JOINT.fullmatch(_between(values[index - 1], value)):
            runs.append([])
        runs[-1].append(_content(value))
    return [", ".join(run) for run in runs]


def _content(value: re.Match[str]) -> str:
    return "".join(value.groups("")).strip()


def _between(earlier: re.Match[str], later: re.Match[str]) -> str:
    return earlier.string[earlier.end() : later.start()]

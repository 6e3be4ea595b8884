"""Reads which options of a multiple-choice question a response chose."""

import re

from mathmill_workloads.grading.extraction import EXTRACTORS, AnswerFormat, last_whole_boxes
from mathmill_workloads.grading.options import as_letters, options_of
from mathmill_workloads.grading.phrases import folded, plain, sentences
from mathmill_workloads.grading.prose import last_value, stated_answer, statements

_OPTION_WORD = r"(?:(?i:options?|choices?|letter) |选项 ?)"
_LEAD_IN = re.compile(rf"(?:therefore,? |thus,? |clearly |the )*(?:{_OPTION_WORD}|故?选[择:]? ?|答案 ?)?")
_ONE = r"(?:\( ?[A-Z] ?\)|\[[A-Z]\]|\{+ ?[A-Z] ?\}+|[A-Z]++(?![a-z\d_^]))"
_JOINT = rf"(?: ?(?:, and|and|[,，、;&和与及]))? ?{_OPTION_WORD}?"
_RUN = re.compile(rf"{_ONE}(?:{_JOINT}{_ONE}){{0,25}}")
# What may follow a bare letter. Anything else makes it an article, a pronoun or a variable.
_AFTER_LETTERS = re.compile(
    r"$| ?[.。,，、:;)(\u4e00-\u9fff]"
    r"| (?:because|since|as|which|is (?:the )?(?:correct|right|best))\b| - [A-Za-z]"
)
_HEDGE = re.compile(
    rf"(?:\bor(?: maybe| perhaps| possibly)?|或者?|还是|/) ?{_OPTION_WORD}?\(?[A-Z]\)?(?:$|[ .。,，])"
)
_LEAD_LABEL = re.compile(r"\(?[A-Z][.:)]")
_LABEL_THEN_LETTER = re.compile(r"\([A-Z]\) ?[A-Z]")
_RULED_OUT = re.compile(r" ?(?:选?项)?[均都]?[不错]")
_FULL_STOP = re.compile(r"(?<=.)\.(?: |$)|。")
_LOWER_CASE = re.compile(r"\(?[a-z]\)?\.?$|\([a-z]\) ")
_MENTION = re.compile(
    rf"{_OPTION_WORD}\(?([A-Z])(?![A-Za-z])|(?<![A-Za-z])\(([A-Z])\)"
    r"|(?<![A-Za-z])([A-Z])(?= is (?:the )?(?:correct|right|best)| ?(?:选?项)?是?正确)"
)
_DENIAL = re.compile(r"\b(?:not|incorrect|wrong|false|eliminate|rule out)\b|n't|[不错]|排除")
# Beyond the phrases that announce any answer.
_CHOOSING = re.compile(
    r"(?i:\b(?:correct|right|best) (?:answers|options|choices) are|\bthe answers are"
    r"|\b(?:best|right) (?:option|choice) is|\b(?:I|we)(?: would| will| should)? (?:choose|pick|select))"
    r"|(?:正确的?选项|正确的)[是为有]|(?:故|应该?|所以|因此|答案|本题|我)[，,]?选择?|【答案】"
)


def read_choice(question: str, response: str, answer_format: AnswerFormat) -> str | None:
    """The chosen letters or, failing that, what the response gave in their place."""
    found = EXTRACTORS["boxed"](response) if answer_format == "boxed" else last_whole_boxes(response)
    if found or answer_format == "boxed":
        return found and (chosen_in(found, question) or found)
    for statement in statements(response, also=_CHOOSING):
        line = statement.partition("\n")[0]
        if letters := chosen_in(line, question) or _mentioned(sentences(line)[:1], question):
            return letters
        if _HEDGE.search(plain(line)):
            return line
    return stated_answer(response) or _unannounced(response, question)


def chosen_in(answer: str, question: str) -> str | None:
    """The letters that an answer opens with, or that of the option whose text it is."""
    text = plain(answer)
    text = text[found.end() :] if (found := _LEAD_IN.match(text)) else text
    letters = _opening_letters(text, question)
    # An option may itself read "A and B".
    if letters and len(letters) == 1:
        return letters
    spoken = _option_reading(answer, question) or _option_reading("".join(sentences(answer)[:1]), question)
    lower_case = _LOWER_CASE.match(text)
    return spoken or letters or (lower_case and as_letters(lower_case[0].upper().strip(". "), question))


def _opening_letters(text: str, question: str) -> str | None:
    run, first = _RUN.match(text), re.match(_ONE, text)
    if not (run and first):
        return None
    letter, after = first[0].strip("()[]{} "), text[first.end() :]
    if (own := options_of(question).get(letter)) and folded(after.lstrip(".:) ")) == folded(own):
        return letter
    # In "(B) C and D", all but the first are the option's own words. In "B, I think", they are no letters.
    is_one = _LABEL_THEN_LETTER.match(text) or _RULED_OUT.match(text, run.end())
    for opening in (first,) if is_one else (run, first):
        letters = as_letters("".join(re.findall(r"[A-Z](?![a-z])", opening[0])), question)
        rest = text[opening.end() :]
        if letters and (opening[0][-1] in ")]}" or _AFTER_LETTERS.match(rest)):
            return None if _HEDGE.search(_FULL_STOP.split(rest)[0]) else letters
    return None


def _option_reading(text: str, question: str) -> str | None:
    for form in (plain, folded):  # Options such as the genotypes Bb and BB differ only in case.
        alike = [letter for letter, option in options_of(question).items() if form(option) == form(text)]
        if form(text) and len(alike) == 1:
            return alike[0]
    return None


def _unannounced(response: str, question: str) -> str | None:
    said, lines = sentences(response), response.strip().splitlines()
    if not said:
        return None
    # A response that goes through the options has not chosen the first or the last of them.
    if not options_of(response):
        for line in (lines[-1], lines[0]):
            if letters := chosen_in(line, question):
                return letters
        return _mentioned(said[-1:], question) or last_value(response)
    return None if _LEAD_LABEL.match(plain(lines[-1])) else _mentioned(said[-1:], question)


def _mentioned(said: list[str], question: str) -> str | None:
    """The one option that a sentence names, unless it rules something out."""
    text = plain(" ".join(said))
    named = {"".join(groups) for groups in _MENTION.findall(text)}
    is_clear = len(named) == 1 and not _DENIAL.search(text) and not _HEDGE.search(text)
    return as_letters(named.pop(), question) if is_clear else None

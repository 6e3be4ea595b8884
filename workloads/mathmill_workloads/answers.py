"""Grades and groups answers that are mathematics, option letters or words."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from mathmill_workloads.grading import AnswerFormat, Grader, Verdict
from mathmill_workloads.grading.choices import chosen_in, read_choice
from mathmill_workloads.grading.equality import Comparison
from mathmill_workloads.grading.extraction import read_blanks
from mathmill_workloads.grading.options import as_letters, options_of
from mathmill_workloads.grading.phrases import folded, read_phrase
from mathmill_workloads.grading.quantities import is_within, magnitude
from mathmill_workloads.problems import Problem

# Measured quantities are one vote if they agree to this many significant digits.
_VOTE_DIGITS = 3


def grade_answers(
    grader: Grader, problems: Sequence[Problem], responses: Sequence[str], answer_format: AnswerFormat
) -> list[Verdict]:
    """One verdict for each problem and its response, in order."""
    attempts = [
        _attempt(problem, response, answer_format)
        for problem, response in zip(problems, responses, strict=True)
    ]
    # One batch, so that the grader's workers share what is hard.
    judged = iter(grader.judge([one for _, comparisons in attempts for one in comparisons]))
    return [
        _settled(problem, verdict, [next(judged) for _ in comparisons])
        for problem, (verdict, comparisons) in zip(problems, attempts, strict=True)
    ]


def group_answers(grader: Grader, problem: Problem, extracted: Sequence[str | None]) -> list[int | None]:
    """For each answer, the index of the first that is the same vote."""
    if problem.answer_type == "math":
        return grader.group([one and _rounded(one) for one in extracted] if problem.tolerance else extracted)
    firsts: dict[Hashable, int] = {}
    return [
        None if answer is None else firsts.setdefault(_vote(problem, answer), index)
        for index, answer in enumerate(extracted)
    ]


def _attempt(
    problem: Problem, response: str, answer_format: AnswerFormat
) -> tuple[Verdict, list[Comparison]]:
    """The verdict so far, and the mathematical comparisons that may overturn it."""
    gold, question, lenient = problem.answer, problem.question, answer_format != "boxed"
    match problem.answer_type:
        case "math":
            answer = read_blanks(response, answer_format, problem.blanks)
            if answer and problem.tolerance and is_within(gold, answer, problem.tolerance, lenient=lenient):
                return Verdict(True, answer), []
            return Verdict(False, answer), [Comparison(gold, answer or "", lenient)]
        case "choice":
            answer = read_choice(question, response, answer_format)
            if answer and not as_letters(answer, question):
                return Verdict(False, answer), [
                    Comparison(one, answer) for one in options_of(question).values()
                ]
            return Verdict(answer == (as_letters(gold, question) or gold), answer), []
        case "text":
            answer = read_phrase(gold, response, answer_format)
            return Verdict(bool(answer and folded(answer) == folded(gold)), answer), []
    raise ValueError(f"answers of type {problem.answer_type} are run, not compared")


def _settled(problem: Problem, verdict: Verdict, judged: list[Verdict]) -> Verdict:
    if not judged:
        return verdict
    if problem.answer_type == "math":
        return judged[0]
    equal = [letter for letter, one in zip(options_of(problem.question), judged, strict=True) if one.correct]
    if len(equal) == 1:
        return Verdict(equal[0] == as_letters(problem.answer, problem.question), equal[0])
    return replace(verdict, error=next((one.error for one in judged if one.error), None))


def _vote(problem: Problem, answer: str) -> Hashable:
    letters = chosen_in(answer, problem.question) if problem.answer_type == "choice" else None
    return letters or folded(answer)


def _rounded(answer: str) -> str:
    if (value := magnitude(answer)) is None:
        return answer
    digits, _, exponent = f"{value:.{_VOTE_DIGITS - 1}e}".partition("e")
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else answer

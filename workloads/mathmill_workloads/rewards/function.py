"""The user's own reward function. It runs in the step's process, with no sandbox."""

import inspect
import math
import reprlib
import traceback
from collections.abc import Callable
from decimal import Decimal
from numbers import Real

import numpy

from mathmill.api.errors import InputError
from mathmill_workloads.imports.function import ENTRY_FILE, EntryPoint
from mathmill_workloads.imports.own_code import OwnCode
from mathmill_workloads.problems import Problem
from mathmill_workloads.runtime.context import Input
from mathmill_workloads.solving import Solution

PARAMETERS: dict[str, Callable[[Problem, Solution], object]] = {
    "question": lambda problem, _: problem.question,
    "answer": lambda problem, _: problem.answer,
    "response": lambda _, solution: solution.output.text,
    "extracted": lambda _, solution: solution.verdict.extracted,
    "correct": lambda _, solution: solution.verdict.correct,
    "cut_off": lambda _, solution: solution.output.cut_off,
    "tokens": lambda _, solution: sum(solution.output.is_written),
    "level": lambda problem, _: problem.level,
    "subject": lambda problem, _: problem.subject,
    "language": lambda problem, _: problem.language,
}
QUESTION_SHOWN = 80


class RewardFunction:
    def __init__(self, given: Input) -> None:
        self._label, self._code = given.label, OwnCode(given.folder)
        self._entry = EntryPoint.model_validate_json((given.folder / ENTRY_FILE).read_bytes())
        self._place = self._entry.file
        try:
            self._function = getattr(self._code.load(self._entry.file), self._entry.function)
        except (Exception, SystemExit) as error:
            raise self._failure(error, "while it was being loaded") from error
        code = getattr(inspect.unwrap(self._function), "__code__", None)
        if code and code.co_filename in self._code.files:
            self._place = f"{self._code.files[code.co_filename]}, line {code.co_firstlineno}"
        self._parameters = self._named_parameters()

    def __call__(self, problem: Problem, solution: Solution) -> float:
        arguments = {name: PARAMETERS[name](problem, solution) for name in self._parameters}
        try:
            result = self._function(**arguments)
            reward = float(result) if isinstance(result, Real | Decimal | numpy.bool_) else math.nan
        except (Exception, SystemExit) as error:
            raise self._failure(error, _for_question(problem)) from error
        if not math.isfinite(reward):
            raise self._refusal(
                f"returned {reprlib.repr(result)} {_for_question(problem)}. It must return a finite number"
            )
        return reward

    def _named_parameters(self) -> list[str]:
        try:
            parameters = inspect.signature(self._function).parameters.values()
        except (TypeError, ValueError):
            raise self._refusal(f"must be a Python function, not {reprlib.repr(self._function)}") from None
        if inspect.iscoroutinefunction(self._function):
            raise self._refusal("is async. It must be a plain function")
        named = []
        for one in parameters:
            if one.kind is one.VAR_KEYWORD:
                return list(PARAMETERS)
            if one.kind is one.VAR_POSITIONAL:
                continue
            if one.name in PARAMETERS and one.kind is one.POSITIONAL_ONLY:
                raise self._refusal(f"takes {one.name} only by position. It is given by keyword")
            if one.name in PARAMETERS:
                named.append(one.name)
            elif one.default is one.empty:
                raise self._refusal(f"needs {one.name}, but can be given only {', '.join(PARAMETERS)}")
        return named

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{self._label}: {self._place}: {self._entry.function} {reason}")

    def _failure(self, error: BaseException, when: str) -> InputError:
        """Names the last of the user's lines that the error passed through."""
        place, files = self._place, self._code.files
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.filename in files:
                place = f"{files[frame.filename]}, line {frame.lineno}"
        cause = f"{type(error).__name__}: {error}".replace(f"{self._code.package}.", "").removesuffix(": ")
        if isinstance(error, ModuleNotFoundError):
            cause += ". Install it where steps run or, if it is your file, set spec.source.uri to the folder"
        return InputError(f"{self._label}: {place} failed {when}: {cause}")


def _for_question(problem: Problem) -> str:
    question = " ".join(problem.question.split())
    return f'for the question "{question[:QUESTION_SHOWN]}{"…" * (len(question) > QUESTION_SHOWN)}"'

"""Mathmill's own few-shot examples. A language model wrote them, and none comes from a benchmark."""

import tomllib
from functools import cache
from pathlib import Path

from mathmill.api.errors import InputError
from mathmill.api.generation import Mode
from mathmill_workloads.imports.endings import with_boxed_answer
from mathmill_workloads.imports.published_code import fenced, task_question, theorem_question
from mathmill_workloads.problems import Problem

Example = dict[str, str]

EXAMPLE_SETS = Path(__file__).with_name("example_sets")

_COUNTS = {
    **dict.fromkeys(("gsm8k", "mgsm", "svamp", "asdiv", "mawps"), 8),
    "cmath": 6,
    **dict.fromkeys(("bbh", "mbpp", "minif2f"), 3),
    "humaneval": 0,
}
_USUAL_COUNT = 4
_SET_OF_PRESET = {
    "asdiv": "stories",
    "math": "competition",
    "ocw": "science",
    "sat": "algebra_choice",
    "gaokao-mathcloze": "exam_zh",
    "bbh": "puzzles",
}
_SET_OF_TYPE = {"math": "stories", "choice": "choice", "text": "puzzles", "code": "code", "proof": "proofs"}
_SET_OF_TYPE_ZH = _SET_OF_TYPE | {"math": "stories_zh", "choice": "choice_zh"}


def paper_count(preset: str | None, mode: Mode) -> int:
    """The paper's number of examples or, where it states none, ours."""
    count = _COUNTS.get(preset or "", _USUAL_COUNT)
    # A transcript with tools is about twice as long as a solution.
    return min(count, _USUAL_COUNT) if mode == "tools" else count


def own_examples(
    problem: Problem, preset: str | None, mode: Mode, count: int | None
) -> list[tuple[str, str]]:
    """Questions and solutions for the benchmark that `problem` is from."""
    if problem.answer_type == "code" and problem.starter:
        return []  # The model only continues what it is given.
    by_type = _SET_OF_TYPE_ZH if problem.language == "zh" else _SET_OF_TYPE
    examples = example_set(_SET_OF_PRESET.get(preset or "") or by_type[problem.answer_type])
    if count is not None and count > len(examples):
        raise InputError(
            f"fewShot.count is {count}, but Mathmill has only {len(examples)} examples of its own for "
            f"{preset or 'such problems'}. Lower it, or name a Dataset of solutions in fewShot.examples"
        )
    return [_written(one, mode) for one in examples[: paper_count(preset, mode) if count is None else count]]


@cache
def example_set(name: str) -> list[Example]:
    examples = tomllib.loads((EXAMPLE_SETS / f"{name}.toml").read_text(encoding="utf-8"))["example"]
    return [{part: text.strip() for part, text in one.items()} for one in examples]


def _written(example: Example, mode: Mode) -> tuple[str, str]:
    question = example["question"]
    if "sketch" in example:
        posed = theorem_question(question, example["reasoning"], example["statement"])
        return posed, fenced(example["sketch"], "isabelle")
    program = fenced(example["program"])
    if "tests" in example:
        return task_question(question, example["tests"].splitlines()), program
    if mode == "pot":
        return question, program
    output = fenced(example.get("output", example["answer"]), "output")
    work = example["reasoning"] if mode == "cot" else "\n".join((example["plan"], program, output))
    return question, with_boxed_answer(work, example["answer"], question)

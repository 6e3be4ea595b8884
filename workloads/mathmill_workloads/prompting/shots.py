"""A benchmark's few-shot examples: the user's, or our own."""

from itertools import islice

from mathmill.api.errors import InputError
from mathmill.api.generation import Mode
from mathmill.api.kinds.evaluation import Shots
from mathmill_workloads.imports.solutions import SOLUTIONS_FILE
from mathmill_workloads.judging import has_answer
from mathmill_workloads.problems import Problem
from mathmill_workloads.prompting.examples import own_examples, paper_count
from mathmill_workloads.prompting.forms import Examples
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.runtime.journals import rows_in
from mathmill_workloads.sandbox.code_blocks import last_program
from mathmill_workloads.writing import TOOL_CALL

_OWN_CHOICE = "Each benchmark can have a fewShot of its own"


class ExampleSource:
    def __init__(self, context: StepContext, shots: Shots | None, mode: Mode) -> None:
        self._shots, self._mode = shots, mode
        self._given = context.inputs("examples")[shots.given] if shots and shots.given is not None else None
        self.chosen: Examples = []

    @property
    def origin(self) -> str | None:
        """For the report, whose bytes may depend only on what is hashed."""
        return self._given.digest if self._given else "mathmill" if self.chosen else None

    def __call__(self, problem: Problem) -> Examples:
        if self._shots and self._given:
            self.chosen = self._first_rows(self._shots.count or paper_count(self._shots.preset, self._mode))
            self._check_they_suit(problem, self._given.label)
        elif self._shots:
            self.chosen = own_examples(problem, self._shots.preset, self._mode, self._shots.count)
        return self.chosen

    def _check_they_suit(self, problem: Problem, label: str) -> None:
        """A base model gets no instruction, so it would only ever do as its examples do."""
        mode = self._mode if has_answer(problem) else "pot" if problem.answer_type == "code" else "cot"
        solutions = [solution for _, solution in self.chosen]
        if mode == "pot" and not all(map(last_program, solutions)):
            raise InputError(
                f"the examples must be programs here, but those of {label} are not. {_OWN_CHOICE}"
            )
        if mode == "tools" and solutions and not any(TOOL_CALL in solution for solution in solutions):
            raise InputError(
                f"with mode: tools, an example must call one, but none of {label} does. {_OWN_CHOICE}"
            )

    def _first_rows(self, count: int) -> Examples:
        assert self._given
        rows = list(islice(rows_in(self._given.folder / SOLUTIONS_FILE), count))
        if len(rows) < count:
            raise InputError(
                f"{self._given.label} has only {len(rows)} examples, not {count}. Set fewShot.count"
            )
        examples = []
        for number, row in enumerate(rows, 1):
            turns = [turn for turn in row.get("messages", ()) if turn["role"] != "system"]
            if "messages" in row and [turn["role"] for turn in turns] != ["user", "assistant"]:
                raise InputError(f"row {number} of {self._given.label} is not one question and one answer")
            examples.append(
                (turns[0]["content"], turns[1]["content"]) if turns else (row["question"], row["solution"])
            )
        return examples

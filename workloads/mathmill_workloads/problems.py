"""Problems, as a data set holds them."""

import json
from dataclasses import dataclass
from typing import Literal

from mathmill_workloads.imports.dataset import PROBLEMS_FILE
from mathmill_workloads.runtime.context import Input

AnswerType = Literal["math", "choice", "text", "code", "proof"]


@dataclass(frozen=True, slots=True)
class Problem:
    question: str
    """All that the model is shown of it."""
    answer: str
    answer_type: AnswerType = "math"
    language: Literal["en", "zh"] = "en"
    level: str | None = None
    subject: str | None = None
    starter: str = ""
    """For code, the opening that a completion continues. For a proof, the formal statement."""
    tests: str = ""
    """For code: the statements that follow the program, and that must all run without an error."""
    header: str = ""
    """For a proof: the opening of its theory file."""


def read_problems(dataset: Input) -> list[Problem]:
    with (dataset.folder / PROBLEMS_FILE).open("rb") as file:
        return [Problem(row["question"], row["answer"]) for row in map(json.loads, file)]

"""Problems, as a data set holds them."""

from dataclasses import dataclass
from typing import Literal

from mathmill.api.base import Json
from mathmill_workloads.imports.dataset import PROBLEMS_FILE
from mathmill_workloads.imports.endings import HAN
from mathmill_workloads.runtime.context import Input
from mathmill_workloads.runtime.journals import rows_in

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
    tolerance: float = 0.0
    """The share of a numeric answer by which a measured or rounded one may miss it."""
    blanks: int = 1
    """How many blanks the question has. The answer parts them with semicolons."""


def read_problems(dataset: Input) -> list[Problem]:
    return list(map(problem_of, rows_in(dataset.folder / PROBLEMS_FILE)))


def problem_of(row: Json) -> Problem:
    return Problem(
        question=row["question"],
        answer=row["answer"],
        answer_type=row.get("answerType", "math"),
        language=row.get("language", "zh" if HAN.search(row["question"]) else "en"),
        level=row.get("level"),
        subject=row.get("subject"),
        starter=row.get("starter", ""),
        tests=row.get("tests", ""),
        header=row.get("header", ""),
        tolerance=float(row.get("tolerance", 0)),
        blanks=int(row.get("blanks", 1)),
    )

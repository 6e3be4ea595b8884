"""Makes problems of published programming tasks and theorems."""

import re
from collections.abc import Sequence

from mathmill.api.errors import InputError
from mathmill_workloads.imports.cells import cell_in, text_in, text_of, unpacked, verbatim_in
from mathmill_workloads.imports.layout import Cells
from mathmill_workloads.imports.tables.row import Row

_MBPP_TEST_SPLIT = range(11, 511)
_THEOREM_SOURCE = re.compile(r"mathd_[a-z]+|amc|aime|imo|[a-z]+")


def task_question(task: str, asserts: Sequence[str]) -> str:
    return "\n".join([task, "Your code should pass these tests:", *asserts])


def theorem_question(informal_statement: str, informal_proof: str, formal_statement: str) -> str:
    parts = {
        "Informal statement": informal_statement,
        "Informal proof": informal_proof,
        "Formal statement": formal_statement,
    }
    return "\n\n".join(f"{title}:\n{text}" for title, text in parts.items() if text)


def fenced(code: str, language: str = "python") -> str:
    return f"```{language}\n{code.strip()}\n```"


def humaneval(row: Row) -> Cells:
    starter = _required(row, "prompt")
    # With its opening, or decontamination would look for a body as short as `return len(string)`.
    program = fenced(starter + _required(row, "canonical_solution"))
    tests = f"{_required(row, 'test').strip()}\n\n\ncheck({_required(row, 'entry_point').strip()})"
    return {"answer": program, "solution": program, "starter": starter, "tests": tests}


def mbpp_test(row: Row) -> Cells | None:
    return _mbpp(row) if _is_mbpp_test(row) else None


def mbpp_training(row: Row) -> Cells | None:
    return None if _is_mbpp_test(row) else _mbpp(row)


def minif2f(row: Row) -> Cells:
    statement = _required(row, "formal_statement").strip()
    informal = _required(row, "informal_statement").strip(), text_in(row, "informal_proof")
    source = _THEOREM_SOURCE.match(text_in(row, "problem_name"))
    return {
        "question": theorem_question(*informal, statement),
        "answer": "a proof that Isabelle accepts",
        "subject": source[0] if source else None,
        "starter": statement,
        "header": _required(row, "header"),
    }


def _is_mbpp_test(row: Row) -> bool:
    _required(row, "task_id")
    task = text_in(row, "task_id")
    return task.isdecimal() and int(task) in _MBPP_TEST_SPLIT


def _mbpp(row: Row) -> Cells:
    """The sanitised copy has `prompt` and `test_imports`."""
    if not (asserts := _statements(row, "test_list")):
        raise _missing(row, "test_list")
    program = fenced(_required(row, "code"))
    set_up = _statements(row, "test_imports") + _statements(row, "test_setup_code")
    return {
        "question": task_question(_required(row, "text", "prompt").strip(), asserts),
        "answer": program,
        "solution": program,
        "tests": "\n".join(set_up + asserts),
    }


def _statements(row: Row, column: str) -> list[str]:
    cell = unpacked(cell_in(row, column))
    items = cell if isinstance(cell, list) else [cell]
    return list(filter(None, (text_of(item, row.place, f"column {column!r}") for item in items)))


def _required(row: Row, *names: str) -> str:
    if not (text := verbatim_in(row, *names)):
        raise _missing(row, names[0])
    return text


def _missing(row: Row, column: str) -> InputError:
    return InputError(
        f"{row.place}: column {column!r} is missing or empty. Check that spec.preset suits this file"
    )

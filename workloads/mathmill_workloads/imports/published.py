"""Rewrites the cells of published questions and answers that cannot be used as they are."""

import re
from string import ascii_uppercase

from mathmill_workloads.grading.options import as_letters, options_of
from mathmill_workloads.imports.cells import cell_in, is_blank, object_of, text_in, unpacked
from mathmill_workloads.imports.layout import Cells
from mathmill_workloads.imports.numbers import without_thousands_commas
from mathmill_workloads.imports.tables.row import Row

_BRACKETED_UNIT = re.compile(r" +\([^()]*[a-zA-Z][^()]*\)")
_STARTS_AS_NUMBER = re.compile(r"[-($]*\.?\d")


def ocw(row: Row) -> Cells:
    """One answer is written for NumPy."""
    answer = text_in(row, "answer")
    return {"answer": answer.replace("np.", "\\")} if "np." in answer else {}


def sat(row: Row) -> Cells:
    """The options share one line."""
    cell = cell_in(row, "options")
    options = options_of(cell) if isinstance(cell, str) else {}
    return {"options": list(options.values())} if options else {}


def mmlu(row: Row) -> Cells:
    """The hub's copy has `choices`, and counts them from 0."""
    cells = {} if (choices := cell_in(row, "choices")) is None else {"options": choices}
    letters = {str(number): letter for number, letter in enumerate(ascii_uppercase)}
    return cells | ({"answer": letter} if (letter := letters.get(text_in(row, "answer"))) else {})


def mgsm(row: Row) -> Cells:
    """DeepSeek's copy asks in a conversation, and the hub's has `answer_number`."""
    answer = without_thousands_commas(text_in(row, "answer_number", "answer"))
    cells: dict[str, object] = {"answer": answer} if answer else {}
    turns = unpacked(cell_in(row, "messages"))
    if isinstance(turns, list) and turns and is_blank(cell_in(row, "question")):
        cells["question"] = (object_of(turns[0]) or {}).get("content")
    return cells


def gaokao_choice(row: Row) -> Cells:
    """Questions end in a LaTeX line break, and several letters are written in several ways."""
    label = cell_in(row, "label")
    letters = "".join(map(str, label)) if isinstance(label, list) else text_in(row, "label")
    cells = {"question": text_in(row, "question").removesuffix(r"\\"), "label": letters.replace(" ", "")}
    return {name: text for name, text in cells.items() if text}


def gaokao_cloze(row: Row) -> Cells:
    blanks = text_in(row, "answer").count(";") + 1
    return {"blanks": str(blanks)} if blanks > 1 else {}


def bbh(row: Row) -> Cells:
    """Each task has its own kind of answer."""
    target = text_in(row, "target")
    if target.startswith("(") and (letters := as_letters(target, text_in(row, "input"))):
        return {"target": letters, "answerType": "choice"}
    return {} if re.fullmatch(r"-?\d+", target) else {"answerType": "text"}


def asdiv(row: Row) -> Cells:
    """A unit follows the answer in brackets, and some answers are names."""
    if not (answer := _BRACKETED_UNIT.sub("", text_in(row, "answer"))):
        return {}
    return {"answer": answer} | ({} if _STARTS_AS_NUMBER.match(answer) else {"answerType": "text"})

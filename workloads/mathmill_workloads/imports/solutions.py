"""Turns a file's rows into worked solutions: a question with its solution, or a conversation."""

import re
from collections.abc import Sequence

from mathmill.api.base import Json
from mathmill.api.kinds.dataset import DatasetSettings
from mathmill_workloads.imports.cells import cell_in, is_blank, text_in, text_of
from mathmill_workloads.imports.conversations import MEDIA, UnusableError, turns_of
from mathmill_workloads.imports.endings import with_boxed_answer
from mathmill_workloads.imports.problems import ProblemReader
from mathmill_workloads.imports.selection import Entry
from mathmill_workloads.imports.tables.row import Row

SOLUTIONS_FILE = "solutions.jsonl"
_CONVERSATIONS = ("messages", "conversations", "conversation")
_SYSTEM, _TOOLS = "system", "tools"
_CALCULATOR_NOTE = re.compile(r"<<[^<>\n]*>>")


class SolutionReader(ProblemReader):
    needs = "a question and a solution, or a conversation that can be trained on"
    lacks = "a part missing, or one that cannot be trained on"

    def __init__(self, settings: DatasetSettings) -> None:
        super().__init__(settings)
        fields = settings.fields
        self._has_answers = bool(fields.answer or settings.preset)
        self._solutions = self.layout.extras.get("solution", ("solution",))
        self._is_in_answer = bool(self.layout.answer_follows) and not fields.solution
        guessed = () if settings.preset or fields.solution else _CONVERSATIONS
        self._conversations: Sequence[str] = (fields.messages,) if fields.messages else guessed
        self.columns = [*self._conversations, *self.columns, *self._solutions, _SYSTEM, _TOOLS, *MEDIA]

    def _required(self, row: Row) -> dict[str, Sequence[str]]:
        required = super()._required(row)
        answer = {"answer": required["answer"]} if self._has_answers else {}
        if self._is_conversation(row):
            return {"messages": self._conversations} | answer
        del required["answer"]
        return required | ({} if self._is_in_answer else {"solution": self._solutions}) | answer

    def _is_conversation(self, row: Row) -> bool:
        """A file may mix both kinds of row."""
        if not is_blank(cell_in(row, *self._conversations)):
            return True
        is_expected = bool(self._settings.fields.messages) or row.find(self._conversations) is not None
        return is_expected and row.find(self._solutions) is None

    def _entry(self, row: Row) -> Entry | None:
        question, is_conversation = self._question(row), self._is_conversation(row)
        answered = self._answer(row) if self._has_answers else {"answer": ""}
        if not (is_conversation or self._has(row, "question", question)):
            return None
        if self._has_answers and not self._has(row, "answer", answered["answer"]):
            return None
        try:
            for name in (name for name in (*MEDIA, _TOOLS) if not is_blank(cell_in(row, name))):
                raise UnusableError(f"column {name!r} is not empty, and cannot be trained on. Remove it")
            if is_conversation:
                return self._conversation(row, question, answered["answer"])
            solution = answered["solution"] if self._is_in_answer else self._solution(row)
            if not solution:
                column = self.layout.answer if self._is_in_answer else self._solutions[0]
                raise UnusableError(f"column {column!r} has no solution. Fill it in")
        except UnusableError as error:
            self._leave_out(row, str(error))
            return Entry(question, None) if question else None
        if self.layout.has_calculator_notes:
            solution = _CALCULATOR_NOTE.sub("", solution)
        solution = with_boxed_answer(solution, answered["answer"], question)
        return Entry(question, {"question": question, "solution": solution})

    def _solution(self, row: Row) -> str:
        """A list, whether of steps or of ways to solve it, is read as paragraphs."""
        cell, label = cell_in(row, *self._solutions), f"column {self._solutions[0]!r}"
        parts = (text_of(part, row.place, label) for part in (cell if isinstance(cell, list) else [cell]))
        return "\n\n".join(filter(None, parts))

    def _conversation(self, row: Row, question: str, answer: str) -> Entry:
        index = row.find(self._conversations)
        column = self._conversations[0] if index is None else row.columns[index]
        cell = cell_in(row, column)
        turns = turns_of([] if is_blank(cell) else cell, row.place, column)
        if turns[0]["role"] != "system" and (system := text_in(row, _SYSTEM)):
            turns.insert(0, {"role": "system", "content": system})
        asked = next(turn["content"] for turn in turns if turn["role"] == "user")
        last = next(turn for turn in reversed(turns) if turn["role"] == "assistant")
        last["content"] = with_boxed_answer(last["content"], answer, asked)
        # A question column is what `problems` would order the row by.
        return Entry(question or asked, {"messages": turns})


def texts_of(row: Json) -> list[str]:
    """What a stored solution or problem says, apart from a bare final answer."""
    if "messages" in row:
        return [turn["content"] for turn in row["messages"]]
    if "steps" in row:
        return [row["question"], "".join(row["steps"])]
    return [row[part] for part in ("question", "solution") if part in row]

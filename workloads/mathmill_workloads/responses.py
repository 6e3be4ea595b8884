"""The text that an answer is read from, once programs have run."""

import re

from mathmill.api.generation import Mode
from mathmill_workloads.grading import AnswerFormat, last_boxed
from mathmill_workloads.grading.prose import statements
from mathmill_workloads.writing import TOOL_CALL, Output

_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# Two words in a row, or a Han character. A LaTeX command is no word.
_SENTENCE = re.compile(r"(?<![\\{a-z])[a-z]{2,},? (?:\$?[\d.,]+ )?[a-z]{2,}|[\u4e00-\u9fff]", re.IGNORECASE)


def response_of(output: Output, mode: Mode, answer_format: AnswerFormat) -> str:
    if mode == "cot":
        return output.text
    result = _result(output, answer_format)
    if mode == "pot":
        return result
    # A box or a number in a program's source is no answer.
    words = [_CODE.sub("", turn.removesuffix(TOOL_CALL)) for turn in output.turns]
    if not output.runs or last_boxed("\n".join(words)):
        return "\n".join(words)
    closing = "" if output.cut_off else words[-1]
    return closing if answer_format != "lenient" or statements(closing) else result or closing


def _result(output: Output, answer_format: AnswerFormat) -> str:
    """The last program's. Unless a box is required, a sentence is read as the model's own would be."""
    if not (answer := output.runs[-1].answer if output.runs else None):
        return ""
    if last_boxed(answer) or (
        answer_format != "boxed" and _SENTENCE.search(answer) and re.search(r"\d", answer)
    ):
        return answer
    return f"\\boxed{{{answer}}}" if answer.count("{") == answer.count("}") else f"The answer is {answer}"

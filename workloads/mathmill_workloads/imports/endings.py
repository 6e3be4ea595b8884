"""Ends a solution with its answer in a box, which is where rewards and evaluation look for it."""

import re

from mathmill_workloads.grading import last_boxed

HAN = re.compile("[\u4e00-\u9fff]")
_FORMULA = re.compile(r"(\$\$?)([^$]+)\1")
_CODE_BLOCK_AT_END = re.compile(r"```(?:python3?|py)\n(?:(?!```).)*```\Z", re.DOTALL | re.IGNORECASE)
_STATEMENT = re.compile(
    r"^(?:def \w+\(|import [\w.]+(?: as \w+|(?:, ?[\w.]+)*)$|from [\w.]+ import |print\(|ans = )",
    re.MULTILINE,
)


def with_boxed_answer(solution: str, answer: str, question: str) -> str:
    if not answer or last_boxed(solution) or _is_program(solution):
        return solution
    formula = _FORMULA.fullmatch(answer)
    box = f"$\\boxed{{{last_boxed(answer) or (formula[2].strip() if formula else answer)}}}$"
    return f"{solution}\n答案是 {box}。" if HAN.search(question) else f"{solution}\nThe answer is {box}."


def _is_program(solution: str) -> bool:
    """Running it gives the answer. Code that is followed by its output or by prose is not one."""
    return bool((_CODE_BLOCK_AT_END if "```" in solution else _STATEMENT).search(solution))

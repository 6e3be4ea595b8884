"""Finds the program in a model's response. Nothing here runs it."""

import ast
import re
import textwrap
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mathmill_workloads.problems import Problem

# An opening fence may follow prose on its line.
_BLOCK = re.compile(
    r"```[ \t]*(?P<language>[\w+-]*)[ \t]*\n(?P<code>.*?)(?:```{1,3}(?=[ \t]*$)|^(?=[ \t]*```)|\Z)",
    re.DOTALL | re.MULTILINE,
)
_PYTHON = {"python", "python3", "py"}
_INDENTED = re.compile(r"(?:[ \t]*\n)*(?: {2}|\t)")
_TOP_LEVEL_LINE = re.compile(r"^[^\s#]", re.MULTILINE)
_FUTURE_IMPORT = re.compile(r"^from __future__ import [\w ,]+\n", re.MULTILINE)
_CODE_OPENING = re.compile(r"^(?:def |class |import |from \S+ import |@\w)", re.MULTILINE)
_IMPORTS = re.compile(r"(?:(?:import |from )[^\n]*\n|\n)+")
_MBPP_MARKS = re.compile(r"\A\s*\[BEGIN\]|\[DONE\].*", re.DOTALL)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Bounds the work on a response that never parses.
_MOST_CUTS = 200


def last_program(response: str) -> str | None:
    """The last fenced Python block, closed or not. With no fence, the response if it is plainly a program."""
    response = response.replace("\r\n", "\n")
    programs = [program for block in _blocks(response) if (program := textwrap.dedent(block).strip())]
    if programs:
        return programs[-1]
    return response.strip() if _is_program(response.strip()) else None


def completed(problem: "Problem", response: str) -> str:
    """The program to test, whether the response continues `problem.starter` or stands alone."""
    starter = problem.starter
    response = _MBPP_MARKS.sub("", response.replace("\r\n", "\n"))
    if starter and _INDENTED.match(response) and (program := _continued(starter, response)):
        return program
    code = _solution_in(response, problem)
    if starter and _INDENTED.match(code) and not _defines(code, _function_names(starter)[-1:]):
        return _continued(starter, code) or starter + code
    code = _without_demonstration(_parsable_opening(textwrap.dedent(code).lstrip()), problem.tests)
    if not starter:
        return code
    # The starter stays for its imports and helpers. The response's function replaces its empty one.
    opening = starter if _parsed(starter) else f"{starter.rstrip()}\n    pass"
    return "".join(_FUTURE_IMPORT.findall(code)) + f"{opening}\n\n{_FUTURE_IMPORT.sub('', code)}"


def _blocks(response: str) -> list[str]:
    """Blocks marked as Python, or else unmarked ones that hold a program."""
    if opening := _already_open_block(response):
        response = f"```python\n{opening}{response[response.index('```') :]}"
    blocks = [(match["language"].lower(), match["code"]) for match in _BLOCK.finditer(response)]
    return [code for language, code in blocks if language in _PYTHON] or [
        code for language, code in blocks if not language and _is_program(textwrap.dedent(code))
    ]


def _already_open_block(response: str) -> str | None:
    """Where the prompt opened the fence, the response only closes it."""
    before, fence, after = response.partition("```")
    closes = fence and after.partition("\n")[0].strip().lower() not in _PYTHON
    return before.lstrip() if closes and _is_program(before.lstrip()) else None


def _solution_in(response: str, problem: "Problem") -> str:
    """Chat models often follow the solution with a block that shows its use."""
    if opening := _already_open_block(response):
        return opening
    opening_line = _CODE_OPENING.search(response)
    is_after_prose = opening_line and not (
        _INDENTED.match(response) or _is_program(response[: opening_line.start()])
    )
    blocks = _blocks(response) or [
        response[opening_line.start() :] if opening_line and is_after_prose else response
    ]
    wanted = _function_names(problem.starter)[-1:] or re.findall(r"(\w+) ?\(", problem.tests)
    chosen = next((block for block in reversed(blocks) if _defines(block, wanted)), blocks[-1])
    # It may lean on a block of imports before it.
    return "".join(block for block in blocks[: blocks.index(chosen)] if _IMPORTS.fullmatch(block)) + chosen


def _continued(starter: str, response: str) -> str | None:
    """The starter's function, up to the first text at the margin that is outside it."""
    if not starter.endswith("\n") and not response.startswith("\n"):
        starter += "\n"
    for cut in _cuts(response):
        if _parsed(program := starter + response[:cut]):
            return program
    return None


def _parsable_opening(code: str) -> str:
    """Drops the prose that a base model runs on into. Code that never parses stays, to fail as it is."""
    for cut in reversed(_cuts(code)):
        if (tree := _parsed(code[:cut])) and any(isinstance(node, _DEFINITIONS) for node in tree.body):
            return code[:cut]
    return code


def _cuts(text: str) -> list[int]:
    return [*[line.start() for line in _TOP_LEVEL_LINE.finditer(text)][:_MOST_CUTS], len(text)]


def _without_demonstration(code: str, tests: str) -> str:
    """Drops the calls and assertions after the last thing that the functions or the tests need."""
    tree = _parsed(code)
    statements = tree.body if tree else []
    definitions = [node for node in statements if isinstance(node, _DEFINITIONS)]
    if not definitions:
        return code
    needed = set(re.findall(r"\w+", tests)).union(*map(_free_names, definitions))
    last = next(node for node in reversed(statements) if _provides(node, needed))
    return "\n".join(code.split("\n")[: last.end_lineno]) + "\n"


def _provides(statement: ast.stmt, needed: set[str]) -> bool:
    if isinstance(statement, (*_DEFINITIONS, ast.Import, ast.ImportFrom)):
        return True
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return bool(_names(statement, ast.Store) & needed)
    # Such as a loop that fills a table.
    return isinstance(statement, ast.For) and not _names(statement, ast.Load) & {"print", "input"}


def _free_names(definition: ast.stmt) -> set[str]:
    parameters = {node.arg for node in ast.walk(definition) if isinstance(node, ast.arg)}
    return _names(definition, ast.Load) - _names(definition, ast.Store) - parameters


def _names(tree: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


def _function_names(code: str) -> list[str]:
    return re.findall(r"^def +(\w+)", code, re.MULTILINE)


def _defines(code: str, names: list[str]) -> bool:
    return any(name in names for name in _function_names(textwrap.dedent(code)))


def _is_program(text: str) -> bool:
    """A bare number or word parses too, but does nothing."""
    tree = _parsed(text)
    return tree is not None and any(map(_does_something, tree.body))


def _does_something(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return "print" in _names(statement, ast.Load)
    return not isinstance(statement, ast.AnnAssign) or statement.value is not None  # As in "Answer: 5".


def _parsed(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None

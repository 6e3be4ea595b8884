"""Runs one program, in a process that is already confined, and writes its report."""

import ast
import io
import os
import socket
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

from mathmill_workloads.sandbox import libraries
from mathmill_workloads.sandbox.answers import written
from mathmill_workloads.sandbox.protocol import FAILED, FINISHED, RECEIPT_VARIABLE, Files, Request, read_text

_OUTPUT = 1
_ANSWER_VARIABLES = ("ans", "answer", "result")
_ANSWER_FUNCTIONS = ("solution", "solver")
_MOST_REPORT_CHARACTERS = 10_000

Namespace = dict[str, Any]


def execute(request: Request, files: Files, hatch: socket.socket) -> None:
    # Made now, because by then there may be no memory to make it with.
    no_memory = f"{FAILED}MemoryError: the program needed more than {request.memory_mib} MiB".encode()
    sys.stdout = sys.__stdout__ = output = io.TextIOWrapper(  # type: ignore[misc]
        io.BufferedWriter(io.FileIO(_OUTPUT, "w", closefd=False)), "utf-8", "replace", line_buffering=True
    )
    libraries.reseed()
    try:
        program = read_text(files.program)
        result = _test(program, hatch) if request.has_tests else _solve(program, output)
        report = _encoded(FINISHED + result)
    except MemoryError:
        report = no_memory
    except BaseException as error:
        report = _encoded(FAILED + _described(error))
    os.write(files.report, report)
    _flush(output)


def _solve(program: str, output: io.TextIOWrapper) -> str:
    namespace = _module("__main__")
    try:
        value = _run_as_cell(program, namespace)
    except SystemExit as leaving:
        if leaving.code:
            raise
        value = None
    if value is not None:
        print(repr(value), file=output)
        return written(str(value))
    return written(_last_line(output) or _unprinted_result(namespace) or _last_line(output))


def _run_as_cell(program: str, namespace: Namespace) -> object:
    """Returns the value of a last expression."""
    tree = ast.parse(program, "<program>")
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr) or _is_remark(last.value) or _is_write(last.value):
        exec(compile(tree, "<program>", "exec"), namespace)
        return None
    tree.body.pop()
    exec(compile(tree, "<program>", "exec"), namespace)
    return eval(compile(ast.Expression(last.value), "<program>", "eval"), namespace)


def _is_remark(expression: ast.expr) -> bool:
    """Models use a string of several lines as a comment."""
    return isinstance(expression, ast.Constant) and expression.end_lineno != expression.lineno


def _is_write(expression: ast.expr) -> bool:
    """Its value is only a count of characters."""
    return isinstance(expression, ast.Call) and getattr(expression.func, "attr", None) == "write"


def _last_line(output: io.TextIOWrapper) -> str:
    _flush(output)
    printed = read_text(_OUTPUT).rstrip()
    return printed.rpartition("\n")[2].strip()


def _unprinted_result(namespace: Namespace) -> str:
    for name in _ANSWER_VARIABLES + _ANSWER_FUNCTIONS:
        value = namespace.get(name)
        if _is_function(value):
            value = namespace[name]() if name in _ANSWER_FUNCTIONS else None
        if value is not None:
            return str(value)
    return ""


def _is_function(value: object) -> bool:
    return isinstance(value, type(_is_function))


def _test(program: str, hatch: socket.socket) -> str:
    # Not __main__: as in HumanEval's own harness, a program's demonstration does not run.
    namespace = _module("program")
    exec(compile(program, "<program>", "exec"), namespace)
    sys.settrace(None)  # A tracer could jump over an assertion.
    os.write(hatch.fileno(), b".")
    (descriptor,) = socket.recv_fds(hatch, 1, 1)[1]
    tests = compile(read_text(descriptor), "<tests>", "exec")
    os.close(descriptor)
    exec(tests, namespace)
    return str(namespace.get(RECEIPT_VARIABLE))


def _module(name: str) -> Namespace:
    """A real module, because dataclasses and pickle look theirs up."""
    sys.modules[name] = module = ModuleType(name)
    return vars(module)


def _described(error: BaseException) -> str:
    name = type(error).__name__
    with suppress(Exception):  # The program may have written its __str__.
        if message := str(error).strip():
            return f"{name}: {message}"
    return name


def _encoded(report: str) -> bytes:
    return report[:_MOST_REPORT_CHARACTERS].encode(errors="replace")


def _flush(output: io.TextIOWrapper) -> None:
    with suppress(ValueError, OSError):  # The program may have closed it.
        output.flush()

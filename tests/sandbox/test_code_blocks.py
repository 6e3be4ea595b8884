import pytest
from hypothesis import given
from hypothesis import strategies as st

from mathmill_workloads.problems import Problem
from mathmill_workloads.sandbox.code_blocks import completed, last_program

STARTER = 'import math\n\ndef half(x):\n    return x / 2\n\ndef root(x):\n    """Half the root."""\n'
BODY = "    return half(math.sqrt(x))\n"
FUNCTION = "def root(x):\n" + BODY
ALONE = "def root(x):\n    return x ** 0.5 / 2\n"


@pytest.mark.parametrize(
    ("response", "program"),
    [
        ("```python\na = 1\n```\n```output\n1\n```\nAgain:\n```python\nb = 2\n```\n```output\n", "b = 2"),
        ("So: ```Python\r\na = 1\r\n```", "a = 1"),
        ("```py\nif a:\n    b = 2", "if a:\n    b = 2"),
        ("```python\na = 1\n```output\n1\n```", "a = 1"),
        ("```python\na = 1```\nDone.", "a = 1"),
        ("```python\na = 1\n``` Done.", "a = 1"),
        ("1. Run:\n   ```python\n   a = 1\n   b = 2\n   ```", "a = 1\nb = 2"),
        ("```python\na = 1\n```\nIt gives:\n```\nx = 1\n```", "a = 1"),
        ("```python\n1 +\n```", "1 +"),
        ("```\nprint(1)\n```", "print(1)"),
        ("a = 1\n```\nThat is all.", "a = 1"),
        (" ans = 2 * 3\n", "ans = 2 * 3"),
        ("```python\n```", None),
        ("```output\na = 1\n```", None),
        ("```\n42\n```", None),
        ("The answer is 5.", None),
        ("Answer: 5", None),
        ("42", None),
        ("", None),
    ],
)
def test_last_program(response, program):
    assert last_program(response) == program


def root_of_64(starter, response):
    problem = Problem("", "", "code", starter=starter, tests="assert root(64) == 4")
    exec(completed(problem, response), namespace := {})
    return namespace["root"](64)


@pytest.mark.parametrize(
    "response",
    [
        BODY,
        "\n" + BODY + "\ndef root(x):\n    return 0\n",
        BODY + "\nif __name__ == '__main__':\n    print(root(",
        BODY + "```\nAnother:\n```python\ndef root(x):\n    return 0\n```",
        '    note = """\nmargin\n"""\n# remark\n' + BODY + "Next question",
        FUNCTION,
        f" Sure!\n```python\n{FUNCTION}```\nUse it so:\n```python\nprint(root(undefined))\n```",
        f"```python\n{FUNCTION}\nx = int(input())\nassert root(x) == 0\n",
        f"```python\nfrom __future__ import annotations\n{FUNCTION}```",
        f"```python\n{BODY}```",
        "```python\ndef root(x):\n    return later(x) / TWO\ndef later(x):\n    return 8\nTWO = 2\n```",
    ],
)
def test_a_starter_is_completed(response):
    assert root_of_64(STARTER, response) == 4


@pytest.mark.parametrize(
    "response",
    [
        ALONE + "\nYou are an expert Python programmer, and here is your task:",
        f"[BEGIN]\n{ALONE}[DONE]\ndef root(x):\n    return 0",
        ALONE + "```\nNext:\n```python\ndef root(x):\n    return 0\n```",
        f"Here:\n```python\n{ALONE}print(root(undefined))\n```\n```python\nroot(undefined)\n```",
    ],
)
def test_a_function_stands_alone(response):
    assert root_of_64("", response) == 4


def test_a_bare_signature_can_be_a_starter():
    assert root_of_64("def root(x):", "\n    return 4") == root_of_64("def root(x):", ALONE) == 4


@given(
    st.lists(st.sampled_from(["```", "python", "\n", "\r", "    ", "\0", "\ud800", "(", "é", ALONE, BODY]))
)
def test_any_text_is_accepted(pieces):
    last_program(response := "".join(pieces))
    for starter in ("", STARTER):
        assert isinstance(completed(Problem("", "", "code", starter=starter), response), str)

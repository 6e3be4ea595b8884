import pytest

from mathmill_workloads.grading import Grader
from mathmill_workloads.sandbox import Outcome

SYMPY = "from sympy import *\nx, y = symbols('x y')\n"


@pytest.mark.parametrize(
    ("program", "outcome"),
    [
        ("", Outcome("")),
        ("print(1)\nprint(2)\nprint()", Outcome("1\n2\n\n", answer="2")),
        ("print(1)\n2 + 3", Outcome("1\n5\n", answer="5")),
        ("'Ann'", Outcome("'Ann'\n", answer="Ann")),
        ("ans = 1\nprint(2, end='')", Outcome("2", answer="2")),
        ("ans = 0\nresult = 2", Outcome("", answer="0")),
        ("answer = False", Outcome("", answer="False")),
        ('result = 3\n"""A remark\nof two lines."""', Outcome("", answer="3")),
        ("def solution():\n    return 4", Outcome("", answer="4")),
        ("def solution():\n    print(4)", Outcome("4\n", answer="4")),
        ("def solution():\n    print(4)\nsolution()", Outcome("4\n", answer="4")),
        ("if __name__ == '__main__':\n    print(5)\n    exit()", Outcome("5\n", answer="5")),
        ("print('答案：6')", Outcome("答案：6\n", answer="6")),
        ("import sys\nprint('noise', file=sys.stderr)", Outcome("")),
        ("print('答案是', 6)", Outcome("答案是 6\n", answer="6")),
        ("import sys\nsys.stdout.write('18\\n')", Outcome("18\n", answer="18")),
        (
            "from numpy import *\nimport uuid, os\nos.uname().nodename",
            Outcome("'sandbox'\n", answer="sandbox"),
        ),
        (f"{SYMPY}print(lambdify(x, x**2)(3))", Outcome("9\n", answer="9")),
        ("print(1)\n1 / 0", Outcome("1\n", "ZeroDivisionError: division by zero")),
        ("raise ValueError('two\\nlines')", Outcome("", "ValueError: two lines")),
        ("1 +", Outcome("", "SyntaxError: invalid syntax (<program>, line 1)")),
        ("input()", Outcome("", "EOFError: EOF when reading a line")),
        ("exit(3)", Outcome("", "SystemExit: 3")),
        ("import pytest", Outcome("", "ModuleNotFoundError: No module named 'pytest'")),
        ("from sympy import nil", Outcome("", "ImportError: cannot import name 'nil' from 'sympy'")),
    ],
)
def test_output_error_and_answer(sandbox, program, outcome):
    assert sandbox.run([program]) == [outcome]


def test_the_grader_reads_answers(sandbox):
    golds = {
        "print(sqrt(8) / 4)": r"\frac{\sqrt{2}}{2}",
        "ans = 2 * pi / 3": r"\frac{2\pi}{3}",
        "expand((x + 1) ** 2)": "x^2+2x+1",
        "print(f'The value is {3 + 2 * I}')": "3+2i",
        "print('Area:', Rational(3, 4))": r"\frac34",
        "print(exp(2) + log(3))": r"e^2+\ln 3",
        "print(solve(x - 2))": "2",
        "print(solve(x**2 - 4))": "2, -2",
        "print(solve([x - 1, y - 2]))": "(1,2)",
        "print(solveset(x**2 < 4, x, Reals))": "(-2,2)",
        "print(Interval(1, oo))": r"[1,\infty)",
        "print(Matrix([[1, 2], [3, 4]]))": r"\begin{pmatrix}1&2\\3&4\end{pmatrix}",
        "print(Float(18))": "18",
        "print(oo)": r"\infty",
        "print(0.1 + 0.2)": "0.3",
        "print(1e-5)": "0.00001",
        "print(2.0**60)": "1152921504606847000",
        "print(3**50)": str(3**50),
        "print(1 + 2j)": "1+2i",
        "import numpy\nnumpy.float64(2.5)": "2.5",
        "import numpy\nprint(numpy.array([1.0, -2.0]))": "1, -2",
        "from fractions import Fraction\nFraction(1, 3)": r"\frac{1}{3}",
        r"print(r'\frac{1}{2}')": "0.5",
        "print('(E)')": "E",
        "print('1,000')": "1000",
    }
    outcomes = sandbox.run([SYMPY + program for program in golds])
    boxes = [rf"\boxed{{{outcome.answer}}}" for outcome in outcomes]
    with Grader(workers=1) as grader:
        verdicts = grader.grade(list(zip(golds.values(), boxes, strict=True)), "boxed")
    assert [box for box, verdict in zip(boxes, verdicts, strict=True) if not verdict.correct] == []


def test_output_is_valid_text_within_the_limit(sandbox):
    raw = "import os\nos.write(1, b'a\\xff\\0')\nprint('\\ud800')"
    long, odd, loud = sandbox.run(["print('é' * 5000)\nprint(7)", raw, "raise ValueError('x' * 10**7)"])
    assert len(long.output) == 1000 and long.output.endswith("é\n7\n") and long.answer == "7"
    assert odd.output == "a\ufffd\ufffd?\n"
    assert len(loud.error) == 300


def test_results_repeat_across_programs_and_servers(sandbox):
    program = SYMPY + (
        "import random, numpy\n"
        "print(random.random(), numpy.random.rand(), numpy.random.default_rng().random())\n"
        "print(randprime(2, 10**6), hash(Dummy()), set('abcdefgh'), object(), lambda: 0)"
    )
    (outcome,) = set(sandbox.run([program] * 6))
    assert outcome.error is None and "0x" not in outcome.output


def test_outcomes_keep_their_order(sandbox):
    programs = [f"import time\ntime.sleep({0.1 * (number == 0)})\n{number}" for number in range(8)]
    assert [outcome.answer for outcome in sandbox.run(programs)] == list("01234567")


def test_libraries_can_import_the_rest_of_themselves(sandbox):
    assert sandbox.run(["import calendar, csv, numpy.ma, sympy.crypto, unittest"]) == [Outcome("")]


def test_tests_decide(sandbox):
    tests = "assert double(2) == 4\nassert double(3) == 6"
    right = "def double(x):\n    return 2 * x\nif __name__ == '__main__':\n    input()"
    outcomes = sandbox.passes([(right, tests), ("def double(x):\n    return x * x", tests)])
    assert outcomes == [Outcome(""), Outcome("", "AssertionError")]


@pytest.mark.parametrize(
    "program",
    [
        "import sys\nsys.exit(0)",
        "import os\nos._exit(0)",
        "import sys\ndef double(x):\n    sys.exit(0)",
        "import os\ndef double(x):\n    print('passed', flush=True)\n    os._exit(0)",
        "import builtins\nbuiltins.exec = lambda *_: None\n__receipt__ = 'passed'",
        "import os, sys\nos.write(sys._getframe(2).f_locals['files'].report, b'=passed')\nos._exit(0)",
    ],
)
def test_leaving_early_or_claiming_success_does_not_pass(sandbox, program):
    (outcome,) = sandbox.passes([(program, "assert double(2) == 4")])
    assert outcome.error.startswith("SystemExit")

"""The responses here are model-written, in the styles that chat and base models use."""

import pytest

from mathmill_workloads.answers import grade_answers, group_answers
from mathmill_workloads.problems import Problem

NUMBERS = "Find x.\n(A)$\\frac{1}{2}$\n(B)5\n(C)500\n(D)$2\\sqrt{2}$"
BLANKS = Problem("a = ( ), b = ( )", r"$5$;$\frac{1}{2}$", blanks=2)


def box(answer):
    return rf"So we get $\boxed{{{answer}}}$."


def test_the_strict_format_needs_a_box(grade):
    for problem in (Problem(NUMBERS, "B", "choice"), Problem("?", "Yes", "text")):
        assert grade(problem, f"The answer is {problem.answer}.", "boxed").extracted is None
        assert grade(problem, box(problem.answer), "boxed").correct


@pytest.mark.parametrize(
    ("gold", "response", "correct"),
    [
        ("Yes", "So the answer is yes.", True),
        ("No", "No, you end up 3 steps away.", True),
        ("No", "We are at (1, 2).\nSo the answer is **No**, you do not return.", True),
        ("No", box(r"\text{No}"), True),
        ("Yes", box("True"), True),
        ("False", "not True is False, and False and True is False.", True),
        ("False", "The expression evaluates to `False`.", True),
        ("Yes", "答案是：是。", True),
        ("invalid", "The answer is invalid because the premise fails.", True),
        ("valid", "So the argument is invalid.", False),
        ("True", "The answer is not true.", False),
        ("No", "No idea.", False),
        ("Yes", "The answer is yes or no.", False),
        ("Yes", r"\boxed{Yes} or \boxed{No}", False),
        ("ant bee cow", "The answer is: ant, bee, cow.", True),
        ("ant bee cow", box(r"\text{bee ant cow}"), False),
        ("ant bee cow", box("ant bee"), False),
        ("] } >", box(r"] \} \rangle"), True),
        ("] )", "So the answer is ]).", True),
        ("] )", "So the answer is ) ].", False),
        ("Mrs. Hilt", "The answer is Mrs. Hilt. She has more.", True),
    ],
)
def test_words(grade, gold, response, correct):
    assert grade(Problem("?", gold, "text"), response).correct == correct


@pytest.mark.parametrize(
    ("response", "correct"),
    [
        (box("5; 0.5"), True),
        (box(r"5, \frac12"), True),
        (r"所以 $a=\boxed{5}$。再代入，得 $b=\boxed{\frac{1}{2}}$。", True),
        (r"故答案为：$5$；$\frac{1}{2}$．", True),
        (box("5"), False),
        (box(r"\frac{1}{2}"), False),
        (box("0.5; 5"), False),
        (r"$a=\boxed{4}$，于是 $b=\boxed{0.5}$", False),
    ],
)
def test_every_blank_counts_in_order(grade, response, correct):
    assert grade(BLANKS, response).correct == correct


@pytest.mark.parametrize(
    ("gold", "answer", "correct"),
    [
        ("1.6", r"1.6 \mathrm{~cm}", True),
        ("1.6", "1.61 cm", True),
        ("1.6", "1.57", False),
        ("4.5e33", r"L \approx 4.48 \times 10^{33} \text{ erg s}^{-1}", True),
        ("4.5e33", "4.4999e+33", True),
        ("2.19e6", r"2.19 \times 10^6 \, \mathrm{m} / \mathrm{s}", True),
        ("1.325e-27", r"1.33 \cdot 10^{-27}\ \mathrm{kg} \cdot \mathrm{m/s}", True),
        ("1.325e-27", "0", False),
        ("1.325e-27", "1.325e-25", False),
        ("6630", r"6,630 \AA", True),
        ("0.49", r"0.49 \mu \mathrm{m}", True),
        ("41.8", r"41.81^\circ", True),
        ("-1./3", "-0.333", True),
        ("-1./3", "0.333", False),
        ("0.05", "5", False),
        ("300", "3", False),
        ("4", "4t", False),
        ("4", r"4 \text{ thousand}", False),
        ("4", r"3 \text{ or } 4", False),
        ("4", "x = 3, x = 4", False),
        ("0", "0.001", False),
        (r"\frac{1}{s+a}", r"(a+s)^{-1}", True),
    ],
)
def test_a_measured_answer_may_have_a_unit_and_miss_by_its_tolerance(grade, gold, answer, correct):
    assert grade(Problem("?", gold, tolerance=0.01), box(answer), "boxed").correct == correct


@pytest.mark.parametrize(
    ("gold", "printed", "correct"),
    [
        ("18", "17.999999999999996", True),
        ("18", "18.0", True),
        ("0.3", "0.30000000000000004", True),
        (r"\frac{1}{3}", "0.3333333333", True),
        ("0.6666666667", "0.6666666666666666", True),
        ("0.00001", "1e-05", True),
        ("18", "17.99", False),
        (r"\frac{1}{3}", "0.33", False),
        ("18", "1800.0", False),
        ("18", "0.18", False),
    ],
)
def test_a_programs_floats(grade, gold, printed, correct):
    assert grade(Problem("?", gold), box(printed)).correct == correct


@pytest.mark.parametrize("answer_format", ["boxed", "lastNumber", "lenient"])
def test_plain_maths_gets_the_graders_own_verdicts(grader, answer_format):
    responses = [box("5"), box(r"5\%"), "It is 5 or so", r"\boxed{4} then \boxed{5", "", box("5.04")]
    expected = grader.grade([("5", one) for one in responses], answer_format)
    assert grade_answers(grader, [Problem("?", "5")] * len(responses), responses, answer_format) == expected


@pytest.mark.parametrize(
    ("problem", "answers"),
    [
        (Problem("?", "1"), ["0.5", "3", r"\frac12", None]),
        (Problem(NUMBERS, "A", "choice"), ["B", "BD", "(B)", None]),
        (Problem("?", "No", "text"), ["Yes", "no", r"\text{yes}", None]),
        (Problem("?", "1", tolerance=0.01), [r"4.501e33 \text{ W}", "4.6e33", r"4.5 \times 10^{33}", None]),
    ],
)
def test_votes(grader, problem, answers):
    assert group_answers(grader, problem, answers) == [0, 1, 0, None]

"""The responses here are model-written, in the styles that chat and base models use."""

import pytest

from mathmill_workloads.problems import Problem

FRUIT = "Which is a berry?\nA. a red apple\nB. the grape\nC. A and B\nD. None of these"
NUMBERS = "Find x.\n(A)$\\frac{1}{2}$\n(B)5\n(C)500\n(D)$2\\sqrt{2}$"


def box(answer):
    return rf"So we get $\boxed{{{answer}}}$."


@pytest.mark.parametrize(
    "response",
    [
        *map(box, ["B", "(B)", "b", r"\text{B}", r"\textbf{(B)}\ 5", "B. 5", "B) 5", r"\mathrm{B}", "Ｂ"]),
        *map(box, [r"\text{Option B}", r"\text{B: five}", "5", "5.0", "x = 5", r"\frac{10}{2}", "选项B"]),
        "The answer is (B).",
        "The answer is B",
        "The answer is: **B**",
        "**Answer:** B. 5",
        "Answer: $B$",
        "The correct answer is:\n\nB) 5\n\nA larger value would not fit.",
        "The correct option is B, since (A) is too small.",
        "So the answer is option (B). Options (A) and (C) fail.",
        "The answer is B, I think.",
        "The answer is (A). Wait, that is wrong. The answer is (B).",
        "Final Answer: The final answer is $5$. I hope it is correct.",
        "A quick check shows that (B) is correct.",
        "A and C are too far off.\nTherefore, B is the correct one.",
        "(A) is too small.\n(B) fits.\n(C) is too large.\nSo I would choose B.",
        "B",
        " B. 5",
        "(B)\n\nBecause 2 + 3 is that.",
        "故选 B",
        r"故选$$\rm B$$．",
        r"故选答案$$\text B$$．",
        "故选：B．",
        "A 项错误，故选B。",
        "所以答案是 B 选项。",
        "答案：（B）",
        "因此，正确答案为 $\\text{B}$。",
        "所以选项 B 正确。",
        "正确选项是B，A不对。",
    ],
)
def test_a_choice_is_read_as_models_write_it(grade, response):
    verdict = grade(Problem(NUMBERS, "B", "choice"), response)
    assert (verdict.correct, verdict.extracted) == (True, "B")


@pytest.mark.parametrize(
    "response",
    [
        "The answer is A bit hard to find.",
        "The answer is a number.",
        "A careful reader would give up here.",
        "Answer: A triangle has three sides, so nothing fits.",
        "The answer is not A.",
        "The answer is A or B.",
        "The answer is (A) or (C).",
        "答案是A或B。",
        "Option A is wrong.",
        "(A) 1/2 is small\n(B) 5 is larger",
        r"\boxed{A} or \boxed{B}",
        box("A, B, C, D"),
        box(r"\text{A or B}"),
        box("50"),
        box("0.005"),
        "",
    ],
)
def test_articles_hedges_and_denials_choose_nothing(grade, response):
    assert not grade(Problem(NUMBERS, "A", "choice"), response).correct


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("The answer is A red apple.", "A"),
        (box(r"\text{Grape}"), "B"),
        ("The answer is the grape. It grows on vines.", "B"),
        (box(r"\text{A and B}"), "C"),
        ("The answer is (C) A and B.", "C"),
        ("The answer is none of these.", "D"),
    ],
)
def test_an_options_text_stands_for_its_letter(grade, response, letter):
    assert grade(Problem(FRUIT, "B", "choice"), response).extracted == letter


def test_several_letters_must_all_be_given(grade):
    problem = Problem(NUMBERS, "ABD", "choice")
    right = [box("ABD"), box("D, A, B"), box("(A)(B)(D)"), "故选：ABD．", "答案是A、B和D。"]
    right += ["The correct options are A, B, and D.", r"$\boxed{A}$, $\boxed{B}$ and $\boxed{D}$"]
    assert [one for one in right if not grade(problem, one).correct] == []
    assert not any(grade(problem, one).correct for one in (box("A"), "故选AB", box("ABCD")))

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mathmill_workloads.grading import last_boxed
from mathmill_workloads.grading.extraction import EXTRACTORS


@pytest.mark.parametrize(
    ("text", "content"),
    [
        (r"so $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        (r"\boxed{4}, no: \fbox{ 5 }", "5"),
        (r"\boxed {5}", "5"),
        (r"$\boxed 5$.", "5"),
        (r"it is \boxed 2.5.", "2.5"),
        (r"\(\boxed 5\)", "5"),
        (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
        (r"\boxed{\left\{ x \right.}", r"\left\{ x \right."),
        (r"\boxed{{1 \\}}", r"{1 \\}"),
        (r"\boxed{\boxed{5}}", "5"),
        (r"\boxed{4 and then \boxed{5}", "5"),
        ("5", None),
        (r"\boxed{}", None),
        (r"\boxed{5} \boxed{6", None),
        (r"\boxed{5} \boxed{\frac{1}{2}", None),
        (r"\boxed{5} \boxed", None),
    ],
)
def test_last_boxed(text, content):
    assert last_boxed(text) == content


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (r"\boxed{4}. Wait, that is wrong: \boxed{5}", "5"),
        (r"\boxed{4}, \boxed{5}", "4, 5"),
        (r"\boxed{4}\boxed{5}", "4, 5"),
        (r"$x = \boxed{4}$ and $x = \boxed{5}$", "4, 5"),
        (r"**\boxed{4}** (or possibly **\boxed{5}**)", "4, 5"),
        (r"\boxed{4} apples or \boxed{5} apples", "4, 5"),
        (r"\boxed{4}，也可能是\boxed{5}个", "4, 5"),
        (r"Use \boxed{}, \boxed{5}", "5"),
        (r"\boxed{5} or \boxed{5}", "5"),
        (r"$\boxed{4}$ or $\boxed{5}$", "4, 5"),
        (r"\boxed{4} \text{ or } \boxed{5}", "4, 5"),
        (r"\boxed{4}或\boxed{5}", "4, 5"),
        (r"\boxed{4} or \boxed{5", None),
        ("The answer is 5", None),
    ],
)
def test_strict(text, answer):
    assert EXTRACTORS["boxed"](text) == answer


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("3 cats and 12 dogs.", "12"),
        ("it fell to -4.5 degrees", "-4.5"),
        ("x=−7", "-7"),
        ("a loss of -$20", "-$20"),
        ("10-3", "3"),
        ("10 -3", "3"),
        ("10 - 3", "3"),
        ("(2+8)-3", "3"),
        ("COVID-19", "19"),
        ("costs $1,234,567.50.", "1,234,567.50"),
        (r"$10{,}000$", "10{,}000"),
        ("1,2,3", "3"),
        ("1,2345", "2345"),
        ("about .5", ".5"),
        ("the end.5", "5"),
        ("leaves 3/4 of it", "3/4"),
        ("leaves 1 1/2 cups", "1 1/2"),
        (r"$-\dfrac{3}{4}$", r"-\dfrac{3}{4}"),
        (r"$\frac12$", r"\frac12"),
        ("is 2.5e-3", "2.5e-3"),
        ("rose 25%", "25%"),
        ("一共１２．５元", "12.5"),
        ("结果是－３。", "-3"),
        ("分别是5，100", "100"),
        ("an area of 12 cm^2", "12"),
        (r"$12\text{ m}^{3}$", "12"),
        ("it is 2^5", "2^5"),
        (r"$2\sqrt{5}$", r"2\sqrt{5}"),
        ("一共5万元", "5万"),
        ("no number", None),
    ],
)
def test_last_number(text, number):
    assert EXTRACTORS["lastNumber"](text) == number


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (r"\boxed{5}. The answer is 6.", "5"),
        (r"\boxed{5} and \boxed{6", "5"),
        (r"$x = \boxed{1}$ and $y = \boxed{2}$", "1, 2"),
        ("2 + 3\n#### 5\nI checked it 2 times.", "5"),
        ("#### 2. Add them\nThat makes 5 in all.", "5"),
        ("2 + 3\nA: 5", "5"),
        ("A: There are 3 cats and 2 dogs.\nThat makes 5 pets.", "5"),
        ("The answer is 5. It took 2 steps.", "5"),
        ("The answer is 5 apples in 2 bags", "5"),
        ("The answer is 3 pears + 2 pears = 5 pears.", "5"),
        ("The answer is 4 or 5.", "4, 5"),
        ("**Final Answer:**\n\n$$\\frac{1}{2}$$", r"\frac{1}{2}"),
        (r"The final answer is $2\sqrt{3}$. I hope it is correct.", r"2\sqrt{3}"),
        ("The answer is x^2 + 1.", "x^2 + 1"),
        ("The answer is (B) 12.", "(B)"),
        ("The answer is Evelyn.", "Evelyn"),
        ("The answer is 4. No, the answer is 5.", "5"),
        ("It comes to 5. I hope the answer is correct.", "5"),
        ("答案是：5。共用2步", "5"),
        ("答案是$\\frac{1}{2}$", r"\frac{1}{2}"),
        ("答：3个人一共有１５个苹果。", "15"),
        ("故选：C。", "C"),
        (r"First 2, so the length is \(\sqrt{2}\).", r"\sqrt{2}"),
        ("She paid $5 and then another $10 more.", "10"),
        ("There are 3 values of $n$.", "3"),
        ("The answer is 5 apples or maybe 6.", "5, 6"),
        ("答案是5个或6个", "5, 6"),
        ("The answer is x = 2 or x = 3.", "2, 3"),
        ("The answer is not 5.", "not 5"),
        ("The correct option is B because 3 is odd.", "B"),
        ("选B。", "B"),
        ("I cannot tell.", None),
    ],
)
def test_lenient(text, answer):
    assert EXTRACTORS["lenient"](text) == answer


@pytest.mark.parametrize(
    "unit",
    ["{", "}", "9", " ", "\n", "$", "1,", ",111", "1 ", "-", "\\", r"\(", r"\frac{", r"\boxed{", r"\boxed ",
     r"\boxed{1} or ", "$n$ ", "#### ", "A: ", "answer is "],
)  # fmt: skip
def test_degenerate_output_does_not_hide_the_final_box(unit):
    # At this length a quadratic search would not finish.
    noise = "1" + unit * (100_000 // len(unit))
    for extract in EXTRACTORS.values():
        assert extract(noise + r". Hence \boxed{7}") == "7"
    assert EXTRACTORS["lenient"](noise) != "7"


@given(st.text(), st.recursive(st.text("x1+ ", min_size=1), lambda inner: inner.map("a{{{}}}".format)))
def test_a_balanced_box_is_found_after_any_text(before, content):
    assert last_boxed(f"{before} \\boxed{{{content}}}") == (content.strip() or None)

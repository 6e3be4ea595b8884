from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mathmill_workloads.grading import Grader, Verdict
from mathmill_workloads.grading.equality import Comparison, decide_cheaply

CHEAPLY_EQUAL = [
    ("14.0", "14"),
    ("1,000", "1000"),
    (r"\$32,\!348", "32 348"),
    ("10{,}000", "10^4"),
    (r"$\dfrac12$", "0.5"),
    (r"\frac{1}{3}", "0.333333"),
    (r"1\frac{4}{5}", "9/5"),
    (r"-1\frac12", "-1 1/2"),
    ("4.5e33", r"4.5 \times 10^{33}"),
    (r"\frac{1}{\sqrt2}", "√2/2"),
    (r"\frac{21}{2}\pi", "10.5π"),
    (r"1-5\mathrm{i}", "-5i + 1"),
    ("(a+5)(b+2)", "ab + 2a + 5b + 10"),
    (r"\cot x", r"\frac{\cos x}{\sin x}"),
    (r"\cos 60^\circ", r"\frac12"),
    ("10", r"\binom{5}{2}"),
    ("1:2", "2:4"),
    ("5", r"5^{\text{th}}"),
    ("12", "一共12个"),
    ("B", "选项B"),
    ("1,2", "{2, 1}"),
    ("5", r"5\,\mathrm{N}\cdot\mathrm{m}"),
    ("-2", r"\sqrt[3]{-8}"),
    (r"\frac16", r"0.1\overline{6}"),
    ("2.5", r"x \approx 2.5"),
    ("52_8", "52"),
    (r"40\%", "0.4"),
    (r"40\%", "40"),
    ("0.05", r"5\%"),
    (r"90^{\circ}", "90"),
    ("15", r"15\mbox{ cm}^2"),
    (r"5\text{ inches}", r"5 \text{ in}"),
    ("9 (apples)", "9 apples"),
    ("5", "5m"),
    ("5 m", "5"),
    ("12", "１２平方米"),
    ("50000", "5万元"),
    ("5000000", r"5 \text{ million dollars}"),
    ("5", "x = 5"),
    ("5", "2 + 3 = 5"),
    ("1000", "x = 1,000"),
    ("x=5", "5"),
    ("y = 2x + 3", "y = 3 + 2x"),
    (r"x \in [-2,7]", "[-2, 7]"),
    ("1,-2", r"x = -2 \text{ or } x = 1"),
    ("1,-2", "-2或1"),
    (r"\{1\pm\sqrt{5},-2\}", r"-2, 1-\sqrt5, 1+\sqrt5"),
    (r"\left( 3, \frac{\pi}{2} \right)", r"(3, \pi/2)"),
    ("(1,100)", "(1, 100)"),
    (r"(-\infty,0)\cup(0,+\infty)", r"(0, \infty) \cup (-\infty, 0)"),
    (r"\begin{pmatrix} 1/2 \\ 3 \end{pmatrix}", r"\begin{bmatrix}0.5\\3\end{bmatrix}"),
    (r"\begin{pmatrix} 1 \\ 3 \end{pmatrix}", "(1, 3)"),
    ("$5$;$10$", "5，10"),
    (r"\text{(C)}", "C"),
    ("C", r"\textbf{(C) } 12"),
    ("A B D", "D, A, B"),
    (r"\text{Evelyn}", "evelyn"),
    (r"4:30 \text{ p.m.}", "4:30 PM"),
    (r"$\textcircled{2}\textcircled{3}$", "②③"),
    ("平行", r"\text{平行}"),
    ("-3", r"\textcolor{blue}{-3}"),
    ("-3", r"\boldsymbol{-3}"),
    ("18", r"\text{18 dollars}"),
    ("18", r"18 \frac{\text{km}}{\text{h}}"),
    ("18", r"18 \text{ two-digit numbers}"),
    ("5", "5个三角形"),
    (r"5\text{ cm}^2", "5平方厘米"),
    (r"30^\circ", "30度"),
    ("B", r"\text{Option B}"),
    ("B", "B选项"),
    (r"\text{Yes}", r"\text{Yes.}"),
    ("3:4", r"3\colon4"),
    ("(2, 3)", "y = 3, x = 2"),
    ("(1, 2)", "x = 1, y = 2"),
    ("1, 1, 2", "2, 1, 1"),
    (r"(-\infty,1)\cup[2,\infty)", "x<1或x≥2"),
    (r"(0,1]\cup(2,\infty)", r"\{x \mid x > 2 \text{ or } 0 < x \leq 1\}"),
]
CHEAPLY_DIFFERENT = [
    ("5", "500"),
    ("5", "0.05"),
    ("5", "-5"),
    ("5", r"5\%"),
    ("5", r"5 \text{ percent}"),
    ("5", r"5 \text{ million}"),
    ("5", "5万"),
    ("5", "5!"),
    ("5", "5i"),
    ("5", r"5\pi"),
    ("1e-9", "1e-7"),
    ("0", "0.0000001"),
    (r"\frac13", "0.33"),
    ("10^{30}", "10^{30} + 1"),
    ("4t", "4"),
    ("2ab", "2"),
    ("R - r", "r - R"),
    (r"5\text{ cm}", r"5\text{ m}"),
    ("5", "x > 5"),
    ("5", r"x \ge 5"),
    ("5", "4 = 5"),
    ("5", r"\pm 5"),
    ("1, 2", "1"),
    ("1, 2", "1, 2, 3"),
    ("$5$;$10$", "10"),
    ("$5$;$10$", "10, 5"),
    ("(1, 2)", "(2, 1)"),
    ("(1, 2)", "(1, 2]"),
    ("(1, 2)", "2"),
    (r"(0,9) \cup (9,36)", "(0, 36)"),
    (r"\begin{pmatrix} 1 & 2 \end{pmatrix}", r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}"),
    (r"\infty", r"-\infty"),
    ("52_8", "52_9"),
    ("A B D", "A"),
    ("A", "A, B"),
    (r"\text{east}", r"\text{seat}"),
    (r"4:30 \text{ p.m.}", r"4:30 \text{ a.m.}"),
    ("", ""),
    ("5", r"5 \text{ per cent}"),
    ("5", r"5 \text{ sixths}"),
    ("5", r"5\mathrm{x}"),
    (r"5\text{ cm}^2", r"5\text{ m}^2"),
    (r"5\text{ cm}^2", "5立方厘米"),
    (r"30^\circ", r"30\text{ radians}"),
    ("(2, 3)", "y = 2, x = 3"),
    ("x = 2, y = 3", "3, 2"),
    ("(2, 3)", r"\{2, 3\}"),
    ("1, 1, 2", "1, 2, 2"),
    (r"(-\infty,1)\cup[2,\infty)", "x<1或x>2"),
]
SYMBOLICALLY_EQUAL = [
    ("3", r"\log_2 8"),
    ("2x+y+1=0", "y = -2x - 1"),
    (r"(2, \infty)", "x > 2"),
    ("1 < x < 2", "(1, 2)"),
    (r"x \ne 1", r"1 \neq x"),
    ("(0, 2)", r"(0, 1] \cup (1, 2)"),
    (r"\frac13", r"\frac13 \approx 0.33"),
    ("1, 2", r"x \in \{1, 2\}"),
    ("[1, 3)", r"\{x | 1 \le x < 3\}"),
    (r"x < 1 \text{ or } x > 2", r"2 < x \text{ or } 1 > x"),
]
SYMBOLICALLY_DIFFERENT = [
    ("5", "5分之一"),
    ("x", r"\sqrt{x^2}"),
    ("x = 5", "y = 5"),
    (r"x \ne 1", r"x \ne 2"),
    ("2x + z = 1", "1"),
    (r"\frac{1}{2004!}", r"\frac{2}{2004!}"),
    ("e^{-100}", "100 e^{-100}"),
    (r"10^{80} + \sqrt2", r"10^{80} + \sqrt3"),
    ("3", r"\log_2 8 \%"),
    (r"\frac12", r"\frac{1}{2} ) ("),
]
HEDGES = [
    "4, 5",
    "5 or 6",
    "5或6",
    "5个或6个",
    "4 5",
    "5; 6",
    "5/6",
    r"\{4, 5\}",
    "[4, 5]",
    "x = 4, x = 5",
    r"x = 4 \text{ or } 5",
    r"5 \text{ or } 6 \text{ apples}",
    r"5 \text{ or 6}",
    r"5 \text{ or more}",
    r"5 \text{ or maybe six}",
    r"5 \text{ is wrong}",
    r"5 \text{ (6)}",
    r"\text{not } 5",
    r"4 \\ 5",
    r"5 \\ 6",
    r"4 \approx 5",
    r"5 \quad 6",
    r"2 \quad 3",
    "5以上",
    "5多",
    "5至六",
    r"5 \text{ to six}",
    r"5 \text{ isn't right}",
    r"x = 4 \quad x = 5",
    r"x = 4 \\ x = 5",
    r"x = 4 \lor x = 5",
]


@pytest.fixture(scope="module")
def grader():
    with Grader(workers=1, timeout=30) as grader:
        yield grader


def grade_boxed(grader, gold, answer, answer_format="boxed"):
    (verdict,) = grader.grade([(gold, rf"So $\boxed{{{answer}}}$.")], answer_format)
    assert verdict.error is None
    return verdict.correct


@pytest.mark.parametrize(("gold", "answer"), CHEAPLY_EQUAL)
def test_equal_without_a_worker(gold, answer):
    assert decide_cheaply(Comparison(gold, answer)) is True


@pytest.mark.parametrize(("gold", "answer"), CHEAPLY_DIFFERENT)
def test_different_without_a_worker(gold, answer):
    assert decide_cheaply(Comparison(gold, answer)) is False


@pytest.mark.parametrize(("gold", "answer"), SYMBOLICALLY_EQUAL)
def test_equal(grader, gold, answer):
    assert grade_boxed(grader, gold, answer)


@pytest.mark.parametrize(("gold", "answer"), SYMBOLICALLY_DIFFERENT)
def test_different(grader, gold, answer):
    assert not grade_boxed(grader, gold, answer)


@pytest.mark.parametrize("hedge", HEDGES)
def test_hedging_earns_nothing(grader, hedge):
    assert not grade_boxed(grader, "5", hedge)


@pytest.mark.parametrize("response", ["I have no idea, 5", r"\boxed{5\%}", r"\boxed{5} \boxed{6"])
def test_only_the_lenient_format_forgives(grader, response):
    assert not grader.grade([("5", response)], "boxed")[0].correct
    assert grader.grade([("5", response)], "lenient")[0].correct


def test_alternative_boxes_must_all_be_right(grader):
    responses = [r"\boxed{0.4} or \boxed{0.5}", r"\boxed{\frac12} or \boxed{0.5}"]
    verdicts = grader.grade([("0.5", response) for response in responses], "boxed")
    assert [verdict.correct for verdict in verdicts] == [False, True]


def test_verdicts_keep_their_order_and_say_what_was_read(grader):
    pairs = [("3", r"\boxed{\log_2 8}"), ("3", "three"), ("3", r"\boxed{4}"), ("3", r"\boxed{\log_2 8}")]
    hard = Verdict(True, r"\log_2 8")
    assert grader.grade(pairs, "boxed") == [hard, Verdict(False, None), Verdict(False, "4"), hard]


@pytest.mark.parametrize("answer", ["9" * 5000, "(" * 400 + "4" + ")" * 400, "1," * 499, "1e999^{999}x"])
def test_a_degenerate_answer_is_not_correct_and_raises_nothing(answer):
    assert not decide_cheaply(Comparison("5", answer))


def test_votes_are_grouped_by_value(grader):
    answers = ["0.5", None, "3", r"\frac12", r"\log_2 8", r"50\%", "50", "x = 3", "3", None, "1, 3"]
    assert grader.group(answers) == [0, None, 2, 0, 2, 0, 6, 2, 2, None, 10]


@given(
    st.integers(-(10**9), 10**9).filter(bool),
    st.integers(0, 12),
    st.sampled_from(["boxed", "lenient", "lastNumber"]),
)
def test_a_number_is_not_a_hundred_times_itself(grader, digits, places, answer_format):
    gold = f"{digits}e-{places}"
    for scale in (Fraction(1), Fraction(100), Fraction(1, 100)):
        assert grade_boxed(grader, gold, Fraction(gold) * scale, answer_format) == (scale == 1)


COMMANDS = r"\frac \sqrt \binom \sin \ln \cup \pm \infty \text{ \{ \} \\ ^\circ \begin{matrix} \end{matrix}"
FRAGMENTS = [*"0125xei.,;:+-*/^_!%=<&(){}[] 万", *COMMANDS.split(), "{2}", "(1,2)"]
scraps = st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join)


@settings(max_examples=300)
@given(scraps, scraps)
def test_any_scrap_of_latex_is_decided_or_passed_on(gold, answer):
    assert decide_cheaply(Comparison(gold, answer)) in (True, False, None)
    assert decide_cheaply(Comparison(f"1{gold}", f"1{gold}")) is True

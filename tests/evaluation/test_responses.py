import pytest

from mathmill_workloads.answers import grade_answers
from mathmill_workloads.grading import Grader
from mathmill_workloads.problems import Problem
from mathmill_workloads.prompting.forms import form_for
from mathmill_workloads.responses import response_of
from mathmill_workloads.sandbox import Outcome
from mathmill_workloads.sandbox.code_blocks import completed
from mathmill_workloads.writing import Output

CALL = "```python\n# \\boxed{7}\nprint(9 * 2)\n```\n```output"


@pytest.mark.parametrize(
    ("mode", "answer_format", "turns", "result", "extracted"),
    [
        ("pot", "lenient", [], "Janet makes $18 every day at the market.", "18"),
        ("pot", "lenient", [], "They have 18 apples", "18"),
        ("pot", "lenient", [], "她一共赚了18元", "18"),
        ("pot", "lenient", [], r"\frac{\sqrt{2} \pi}{3}", r"\frac{\sqrt{2} \pi}{3}"),
        ("pot", "boxed", [], r"\boxed{18}", "18"),
        ("pot", "boxed", [], "It may be 17, or else 18", "It may be 17, or else 18"),
        ("tools", "lenient", [CALL, "So the answer is 18."], "9", "18"),
        ("tools", "lenient", [CALL, "That was step 1."], "18", "18"),
        ("tools", "boxed", [CALL, "So it is 3."], "18", None),
        ("tools", "boxed", [CALL, r"\boxed{18}"], "9", "18"),
        ("tools", "lenient", [CALL.removesuffix("```output")], None, None),
    ],
)
def test_an_answer_is_read_from_results_and_words_but_never_from_code(
    mode, answer_format, turns, result, extracted
):
    output = Output((), turns=turns, runs=[Outcome("", answer=result)] * bool(result))
    with Grader() as grader:
        (verdict,) = grade_answers(
            grader, [Problem("?", "18")], [response_of(output, mode, answer_format)], answer_format
        )
    assert (verdict.extracted, verdict.correct) == (extracted, extracted == "18")


@pytest.mark.parametrize(
    "response",
    [
        "```python\nimport math\n```\nThen:\n```python\ndef f(x):\n    return math.isqrt(x)\n```",
        "Here it is:\nimport math\ndef f(x):\n    return math.isqrt(x)",
    ],
)
def test_a_function_keeps_its_imports_and_loses_the_prose(response):
    exec(completed(Problem("?", "-", "code", tests="assert f(4) == 2"), response), namespace := {})
    assert namespace["f"](9) == 3


@pytest.mark.parametrize(
    ("prompt", "solution", "stops"),
    [
        ("Q: {question}", "1", ("\nQ:",)),
        ("{question}\nCode:", "1", ("\n\n",)),
        ("{question}\nCode:", "1\n\n2", ("\nCode:",)),
    ],
)
def test_a_base_models_output_ends_where_another_example_would(prompt, solution, stops):
    assert form_for(Problem("?", "1"), "cot", prompt, [("a", solution)], is_chat=False).stops == stops

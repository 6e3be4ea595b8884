import contextlib
import io
import re

import pytest

from mathmill.api.errors import InputError
from mathmill_workloads.answers import grade_answers
from mathmill_workloads.imports.solutions import texts_of
from mathmill_workloads.problems import Problem, problem_of
from mathmill_workloads.prompting.examples import EXAMPLE_SETS, example_set, own_examples, paper_count
from support.presets import FILES, decontaminator_of, stored_rows

SETS = sorted(path.stem for path in EXAMPLE_SETS.glob("*.toml"))
PROGRAM = r"```python\n[^`]+\n```"
ENDING = r"\n(The answer is|答案是) \$\\boxed\{.+\}\$[.。]"
SHAPES = {"cot": rf"[^`]+{ENDING}", "pot": PROGRAM, "tools": rf".+\n{PROGRAM}\n```output\n.+\n```{ENDING}"}
OWN_SHAPES = {"code": PROGRAM, "proof": r"```isabelle\nproof[^`]+\(\*[^`]+sledgehammer\nqed\n```"}


def printed_by(program):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(program, {})
    return output.getvalue().strip()


@pytest.mark.parametrize("name", sorted(set(SETS) - {"code", "proofs"}))
def test_each_program_prints_the_output_shown_which_is_the_answer(grader, name):
    for example in example_set(name):
        printed, answer = printed_by(example["program"]), example["answer"]
        assert printed == example.get("output", answer)
        problem = Problem(example["question"], answer)
        assert grade_answers(grader, [problem], [rf"\boxed{{{printed}}}"], "boxed")[0].correct


def test_each_function_passes_its_tests():
    for example in example_set("code"):
        printed_by(f"{example['program']}\n{example['tests']}")


@pytest.mark.parametrize("mode", SHAPES)
@pytest.mark.parametrize("preset", FILES)
def test_each_benchmark_gets_its_count_in_its_language_and_mode(data_dir, preset, mode):
    problem = problem_of(stored_rows(data_dir, preset)[0])
    examples = own_examples(problem, preset, mode, None)
    assert len(examples) == paper_count(preset, mode)
    for question, solution in examples:
        assert problem_of({"question": question, "answer": ""}).language == problem.language
        assert re.fullmatch(OWN_SHAPES.get(problem.answer_type, SHAPES[mode]), solution)


def test_counts():
    assert [paper_count(preset, "cot") for preset in ("gsm8k", "math", "cmath")] == [8, 4, 6]
    assert [paper_count(preset, "pot") for preset in ("gsm8k", "math")] == [8, 4]
    assert len(own_examples(Problem("q", "1"), None, "cot", 2)) == 2
    with pytest.raises(InputError, match=r"only 8 examples.*name a Dataset"):
        own_examples(Problem("q", "1"), "gsm8k", "cot", 9)


def test_no_example_shares_text_with_a_benchmark(data_dir):
    texts = [text for preset in FILES for row in stored_rows(data_dir, preset) for text in texts_of(row)]
    examples = ["\n".join(one.values()) for name in SETS for one in example_set(name)]
    short = [text for text in texts if len(text) < 60]
    # A shared window is found from either side, and indexing the examples is far quicker.
    for indexed, searched in ((examples, texts), (short, examples)):
        decontaminator = decontaminator_of([{"question": text} for text in indexed])
        match = decontaminator.find("\n\n".join(searched))
        assert match is None

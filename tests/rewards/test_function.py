import json
import sys

import pytest

from mathmill.api.errors import InputError
from mathmill_workloads.grading import Verdict
from mathmill_workloads.problems import Problem
from mathmill_workloads.rewards.function import RewardFunction
from mathmill_workloads.runtime.context import Input
from mathmill_workloads.solving import Solution
from mathmill_workloads.writing import Output

PROBLEM = Problem("What is\n2+2? " + "Think. " * 50, "4", level="3", subject="sums")
OUTPUT = Output((1,), (2, 3, 4), [True, False, True], text=r"\boxed{4}")
SOLUTION = Solution(OUTPUT, Verdict(True, "4"), False)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def load(code, entry="reward.py", **others):
        files = {entry: code, "function.json": json.dumps({"file": entry, "function": "reward"})}
        for name, text in (files | {f"{name}.py": text for name, text in others.items()}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return RewardFunction(Input("RewardFunction/mine", "sha256:0", tmp_path))

    return load


def test_kwargs_gets_everything(load):
    expected = {"question": PROBLEM.question, "answer": "4", "response": OUTPUT.text, "extracted": "4"}
    expected |= {"correct": True, "cut_off": False, "tokens": 2, "level": "3", "subject": "sums"}
    code = (
        f"def reward(answer, **rest): return rest | {{'answer': answer}} == {expected | {'language': 'en'}}"
    )
    assert load(code)(PROBLEM, SOLUTION) == 1


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def reward(tokens, scale=0.25, *, correct): return correct - scale * tokens", 0.5),
        ("import numpy\ndef reward(): return numpy.float32(-1.5)", -1.5),
        ("import numpy\ndef reward(): return numpy.bool_(True)", 1),
        ("import functools\n@functools.cache\ndef reward(tokens): return tokens", 2),
        ("import functools\nreward = functools.partial(lambda by, tokens: by * tokens, 3)", 6),
        (
            "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass By:\n"
            "    scale: int\n    def __call__(self, tokens): return self.scale * tokens\nreward = By(4)",
            8,
        ),
    ],
)
def test_a_function_gets_what_it_names_and_gives_a_float(load, code, expected):
    reward = load(code)(PROBLEM, SOLUTION)
    assert (type(reward), reward) == (float, expected)


@pytest.mark.parametrize("entry", ["math.py", "my-reward.v2.py", "__init__.py"])
def test_files_import_each_other_hide_no_module_and_leave_the_folder_alone(load, tmp_path, entry):
    code = "import math, lib.deep\nfrom . import statistics\n"
    code += "def reward():\n    from late import C\n    return math.floor(lib.deep.A + statistics.B + C)"
    others = {"lib/deep": "from statistics import B as A", "statistics": "B = 1.25", "late": "C = 10"}
    function = load(code, entry, **others)
    before = set(tmp_path.rglob("*"))
    assert function(PROBLEM, SOLUTION) == 12
    assert set(tmp_path.rglob("*")) == before
    assert not list(tmp_path.rglob("__pycache__"))
    assert __import__("statistics").mean([1, 3]) == 2
    assert "late" not in sys.modules


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (
            "\ndef reward(completions): ...",
            "line 2: reward needs completions, but can be given only question",
        ),
        ("def reward(completions, **rest): ...", "needs completions"),
        ("def reward(answer, /): ...", "takes answer only by position"),
        ("async def reward(): ...", "is async"),
        ("reward = 3", "must be a Python function, not 3"),
        ("\nimport absent", "line 2 failed while it was being loaded: ModuleNotFoundError: No module named"),
        ("if False:\n    reward = len", "has no attribute 'reward'"),
        ("raise SystemExit(0)", "line 1 failed while it was being loaded: SystemExit"),
    ],
)
def test_a_function_that_cannot_be_called_is_refused_at_once(load, code, words):
    with pytest.raises(InputError, match=r"^RewardFunction/mine: reward\.py") as refusal:
        load(code)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("None", "reward.py, line 2: reward returned None"),
        ("'1'", "returned '1'"),
        ("[1.0]", "returned [1.0]"),
        ("float('nan')", "returned nan"),
        ("-float('inf')", "returned -inf"),
        ("10**400", "OverflowError"),
        ("1 / 0", "reward.py, line 3 failed"),
        ("sys.exit()", "SystemExit"),
        ("helper.parse()", "helper.py, line 3 failed"),
    ],
)
def test_a_failure_names_the_line_and_the_question(load, result, words):
    helper = "import json\ndef parse():\n    return json.loads('{')"
    function = load(f"import sys, helper\ndef reward():\n    return {result}", helper=helper)
    with pytest.raises(
        InputError, match=r'^RewardFunction/mine: .*"What is 2\+2\? Think.{60,70}…"'
    ) as refusal:
        function(PROBLEM, SOLUTION)
    assert words in str(refusal.value)

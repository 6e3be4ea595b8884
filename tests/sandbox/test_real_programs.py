import gzip
import json
import math
import re

from mathmill.api.generation import Programs
from mathmill_workloads.problems import Problem
from mathmill_workloads.sandbox import Sandbox
from mathmill_workloads.sandbox.code_blocks import completed, last_program


def rows_of(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def failures(sandbox, rows, pairs):
    outcomes = sandbox.passes(pairs)
    return {row["task_id"]: one.error for row, one in zip(rows, outcomes, strict=True) if one.error}


def test_humanevals_reference_programs_pass(sandbox, data_dir):
    rows, pairs = [], []
    for row in rows_of(data_dir / "benchmarks/humaneval.jsonl.gz"):
        tests = f"{row['test']}\ncheck({row['entry_point']})"
        problem = Problem(row["prompt"], "", "code", starter=row["prompt"], tests=tests)
        base = row["canonical_solution"] + "\n\nprint(undefined)\n\ndef unfinished("
        chat = f" Here it is:\n```python\n{row['prompt']}{row['canonical_solution']}\nassert False\n```"
        rows += [row, row]
        pairs += [(completed(problem, response), tests) for response in (base, chat)]
    assert len(rows) == 2 * 164 and failures(sandbox, rows, pairs) == {}


def test_mbpps_reference_programs_pass(sandbox, data_dir):
    rows, pairs = rows_of(data_dir / "benchmarks/mbpp.jsonl.gz"), []
    for row in rows:
        tests = "\n".join([row["test_setup_code"], *row["test_list"]])
        pairs.append((completed(Problem(row["text"], "", "code", tests=tests), row["code"]), tests))
    assert len(rows) == 974 and failures(sandbox, rows, pairs) == {}


def is_same_number(recorded, answer):
    try:
        return math.isclose(float(answer), recorded, rel_tol=1e-9, abs_tol=1e-9)
    except (TypeError, ValueError):
        return recorded is None and answer is None


def test_recorded_programs_of_thought_are_reproduced(data_dir):
    rows = rows_of(data_dir / "grading/pot_gsm8k.jsonl.gz")
    with Sandbox(Programs(seconds=0.5), workers=2) as sandbox:  # Three run for seconds or for ever.
        outcomes = sandbox.run([row["generated"][0] for row in rows])
    pairs = [(row["executed"], outcome.answer) for row, outcome in zip(rows, outcomes, strict=True)]
    different = [pair for pair in pairs if not is_same_number(*pair)]
    assert len(different) <= len(rows) // 100, different


def test_recorded_tool_outputs_are_reproduced(sandbox, data_dir):
    calls = [
        (last_program(call[1]), call[2].strip())
        for row in rows_of(data_dir / "grading/tora_code_34b_gsm8k.jsonl.gz")
        for call in re.finditer(r"(.*?)```output\n(.*?)```", row["code"][0], re.DOTALL)
    ]
    outcomes = sandbox.run([program for program, _ in calls])
    pairs = [(call[1], one.error or one.output.strip()) for call, one in zip(calls, outcomes, strict=True)]
    different = [(recorded, ours) for recorded, ours in pairs if recorded != ours]
    assert len(calls) >= 1300 and len(different) <= len(calls) // 100, different

"""The sandbox in a real pod, which has no privileges, a read-only root and the default seccomp profile."""

import json
import shutil

import pytest

from support import tiny
from support.manifests import dataset, evaluation, model, ref

pytestmark = pytest.mark.slow


def test_programs_of_thought_are_evaluated(researcher, tutor):
    shutil.copytree(tutor, researcher.folder / "tutor")
    problems = [{"question": "program", "answer": "32"}, {"question": "endless", "answer": "1"}]
    tiny.write_problems(researcher.folder / "two.jsonl", problems)
    settings = {"mode": "pot", "samples": 1, "sampling": {"maxTokens": 60}, "programs": {"seconds": 1}}
    researcher.apply(
        model(uri="tutor"), dataset(uri="two.jsonl"), evaluation(model=ref("Model/base"), **settings)
    )
    researcher.wait_until_ready("evalrun/after")
    researcher.mathmill("pull", "EvalRun/after", "out", "--output", "samples")
    outputs = [json.loads(line)["greedy"] for line in (researcher.folder / "out" / "samples.jsonl").open()]
    assert [(one["correct"], one["toolErrors"]) for one in outputs] == [(True, 0), (False, 1)]

"""The example's own manifests, run for one seed by the real command."""

import json
import runpy
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import pytest

example = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples" / "methods" / "compare.py"))
START, *METHODS = example.MODELS
# What the lower end of a gain's 95% interval, paired by problem, must exceed.
MARGIN = 0.1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    example.prepare(folder := tmp_path_factory.mktemp("methods"))
    return folder


@pytest.fixture(scope="module")
def scores(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        return example.run(folder, seed=0)


def test_no_question_is_in_two_data_sets(folder):
    def questions_in(file):
        rows = map(json.loads, file.read_text().splitlines())
        return {row.get("question") or row["text"].splitlines()[0] for row in rows}

    data_sets = list(map(questions_in, folder.glob("*.jsonl")))
    assert len(data_sets) == 5
    assert all(one.isdisjoint(other) for one, other in combinations(data_sets, 2))


@pytest.mark.parametrize("score", example.SCORES)
@pytest.mark.parametrize("method", METHODS)
def test_it_improves_on_the_starting_model(scores, method, score):
    lowest_gain, _ = scores[score][method]["interval"]
    assert lowest_gain > MARGIN, (scores[score][START], scores[score][method])

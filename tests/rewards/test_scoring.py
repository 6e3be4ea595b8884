import json

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from mathmill_workloads.rewards.model import STEPPING_FILE, RewardModel, Worked
from support import tiny
from support.reward_models import Oracle

SOLUTIONS = [
    Worked("1+2?", ["1+2 ", "3"]),
    Worked("1+2?", ["1+2 ", "30 ", "1"]),
    Worked("1+2?", ["1+2 ", "3"], cut_off=True),
    Worked("2+0?", ["2"]),
    Worked("2+0?", [""]),
    Worked("1+2?", ["1+2 ", "3"]),
]


@pytest.fixture
def scorer(steps, tmp_path):
    def made(architecture="llama", alphabet=tiny.ALPHABET, compute=None, **shape):
        config = tiny.network(architecture, **shape).config
        config.num_labels, config.pad_token_id = 1, None
        AutoModelForSequenceClassification.from_config(config).save_pretrained(folder := tmp_path / "scorer")
        tiny.tokenizer(alphabet).save_pretrained(folder)
        (folder / STEPPING_FILE).write_text(json.dumps({"supervision": "process", "stepSeparators": [" "]}))
        context = steps.context("unused", {}, [], [("reward-model", steps.artifact(folder))], compute)
        return RewardModel(context, context.input("reward-model"), tiny.CPU), Oracle(folder), context

    return made


@pytest.mark.parametrize(
    ("architecture", "alphabet", "compute"),
    [
        ("llama", tiny.ALPHABET, {}),
        ("qwen2", tiny.ALPHABET[::-1], {"microBatchTokens": 8}),
        ("bloom", tiny.ALPHABET, {}),
    ],
)
def test_each_steps_chance_is_that_of_transformers(scorer, architecture, alphabet, compute):
    model, oracle, _ = scorer(architecture, alphabet, compute)
    chances = model.chances(SOLUTIONS)
    assert chances == [pytest.approx(oracle.chances(*one), abs=1e-5) for one in SOLUTIONS]
    assert torch.tensor(chances[1]).std() > 1e-3
    assert chances[0] == chances[-1]
    assert model.chances([]) == []


def test_prefixes_are_shared_until_a_solution_outgrows_the_sliding_window(scorer):
    model, oracle, _ = scorer("mistral", sliding_window=24)
    for solution, is_fast in ((SOLUTIONS[0], True), (Worked("1+2?", ["12" * 20]), False)):
        assert model.chances([solution]) == [pytest.approx(oracle.chances(*solution), abs=1e-5)]
        assert model._model.is_fast == is_fast


def test_steps_beyond_the_context_score_0_with_a_warning(scorer):
    model, oracle, context = scorer(max_position_embeddings=10)
    long, hopeless = model.chances([SOLUTIONS[1], Worked("1" * 20, ["3"])])
    assert long == pytest.approx([oracle.chances(*SOLUTIONS[1])[0], 0, 0], abs=1e-5)
    assert hopeless == [0]
    assert "reads at most 10 tokens" in context.warnings["reward length"]

import math
from collections import Counter
from itertools import chain, product

import numpy as np
import pytest
import torch

from mathmill.api.errors import MathmillError
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.sampling import Decoding, Request, sampler_for
from mathmill_workloads.sampling.cache import SharedKeys
from mathmill_workloads.sampling.draws import Draws
from mathmill_workloads.sampling.plain import PlainSampler
from support import tiny

STOP = frozenset({tiny.EOS})
OPENING = tuple(2 + at * at % 7 for at in range(80))
SHORT = [
    Request(prompt, range(at * 10, at * 10 + count))
    for at, (prompt, count) in enumerate(
        [((2, 3, 4), 9), ((5,), 1), ((2, 3), 6), ((2, 3, 4), 3), ((6, 6, 7, 8, 2), 7)]
    )
]
FEW_SHOT = [Request(OPENING + request.prompt, request.seeds) for request in SHORT]


def tokens_of(groups):
    return [[one.tokens for one in group] for group in groups]


def sample(model, requests=SHORT, cache_tokens=None, **decoding):
    return sampler_for(model, cache_tokens).sample(
        requests, Decoding(**{"max_tokens": 20, "stop_tokens": STOP} | decoding)
    )


@pytest.mark.parametrize("requests", [SHORT, FEW_SHOT])
@pytest.mark.parametrize("temperature", [0.3, 1.0, 1.7])
def test_the_fast_sampler_draws_what_the_plain_one_does(requests, temperature):
    plain = LanguageModel(tiny.network(), tiny.CPU, 400)
    plain.network.set_attn_implementation("eager")
    decoding = Decoding(20, STOP, temperature)
    expected = PlainSampler(plain, None, lambda _: None).sample(requests, decoding)
    ours = sampler_for(tiny.model()).sample(requests, decoding)
    assert tokens_of(ours) == tokens_of(expected)
    for one, other in zip(chain(*ours), chain(*expected), strict=True):
        assert one.log_probs == pytest.approx(other.log_probs, abs=2e-4)


def test_greedy_tokens_are_those_of_generate():
    plain = tiny.network()
    for request, group in zip(FEW_SHOT, sample(tiny.model(), FEW_SHOT, temperature=0), strict=True):
        inputs = torch.tensor([request.prompt])
        expected = plain.generate(
            inputs, attention_mask=torch.ones_like(inputs), max_new_tokens=20, do_sample=False
        )
        assert {one.tokens for one in group} == {tuple(expected[0, len(request.prompt) :].tolist())}


def test_a_completion_depends_on_its_seed_and_not_on_its_batch():
    model = tiny.model()
    together = tokens_of(sample(model))
    assert tokens_of(sample(model, cache_tokens=70)) == together
    assert [tokens_of(sample(model, [request]))[0] for request in SHORT] == together
    assert len(set(together[0])) > 5


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_every_stop_token_stops_and_is_kept(architecture):
    stops = frozenset({tiny.EOS, 4})
    completions = list(
        chain(*sample(tiny.model(architecture, initializer_range=0.02), max_tokens=4, stop_tokens=stops))
    )
    for one in completions:
        assert not stops.intersection(one.tokens[:-1])
        assert one.cut_off == (one.tokens[-1] not in stops)
        assert len(one.tokens) == 4 or not one.cut_off
    assert {one.tokens[-1] for one in completions if not one.cut_off} == stops
    assert any(one.cut_off for one in completions)


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_a_checkpoints_own_sampling_defaults_are_not_used(tmp_path, architecture):
    tiny.save(tmp_path, architecture)
    clean = sample(tiny.opened(tmp_path).load(tiny.CPU, 99))
    defaults = {
        "do_sample": True,
        "temperature": 0.1,
        "top_k": 2,
        "repetition_penalty": 9.0,
        "suppress_tokens": [3],
    }
    tiny.edit_json(tmp_path / "generation_config.json", **defaults)
    assert sample(tiny.opened(tmp_path).load(tiny.CPU, 99)) == clean


def test_after_an_update_samples_come_from_the_new_weights():
    model, other = tiny.model(), tiny.model(seed=1)
    sampler, decoding = sampler_for(model), Decoding(20, STOP)
    before = sampler.sample(SHORT, decoding)
    model.network.load_state_dict(other.network.state_dict())
    assert before != sampler.sample(SHORT, decoding) == sample(other)


@pytest.mark.parametrize(
    ("decoding", "expected"),
    [
        ({}, {3: 0.5, 300: 0.3, 301: 0.15, 699: 0.05}),
        (
            {"temperature": 0.5},
            {3: 0.25 / 0.365, 300: 0.09 / 0.365, 301: 0.0225 / 0.365, 699: 0.0025 / 0.365},
        ),
        ({"top_p": 0.7}, {3: 0.625, 300: 0.375}),
    ],
)
def test_draws_follow_the_distribution_that_they_report(decoding, expected):
    logits = torch.full((1, 700), -math.inf)
    logits[0, [3, 300, 301, 699]] = torch.tensor([0.5, 0.3, 0.15, 0.05]).log()
    draws = Draws(range(8000), Decoding(1, STOP, **decoding))
    draws.draw(logits, np.zeros(8000, dtype=np.int64))
    counts = Counter(one.tokens[0] for one in draws.completions())
    assert {token: count / 8000 for token, count in counts.items()} == pytest.approx(expected, abs=0.02)
    assert {one.tokens[0]: math.exp(one.log_probs[0]) for one in draws.completions()} == pytest.approx(
        expected, abs=1e-5
    )


def test_damaged_weights_are_named():
    model = tiny.model()
    model.network.lm_head.weight.data[0, 0] = math.nan
    with pytest.raises(MathmillError, match="not finite"):
        sample(model)


@pytest.mark.parametrize("weights", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_bf16_sampling_follows_fp32(device, weights):
    model = LanguageModel(
        tiny.network().to(device, weights), Placement(torch.device(device), torch.bfloat16), 400
    )
    pairs = [
        (r.prompt, one) for r, group in zip(FEW_SHOT, sample(model, FEW_SHOT), strict=True) for one in group
    ]
    expected = torch.cat(
        tiny.padded_log_probs(tiny.network(), [Example(prompt, one.tokens) for prompt, one in pairs])
    )
    assert (
        torch.tensor([value for _, one in pairs for value in one.log_probs]) - expected
    ).abs().mean() < 0.06


def test_one_long_prompt_among_short_ones_stays_within_the_cache_budget(monkeypatch):
    stored, add_layer = [], SharedKeys.add_layer

    def noting_add_layer(keys, states):
        add_layer(keys, states)
        stored.append(keys._layers[-1][0, :, 0, :, 0].numel())

    monkeypatch.setattr(SharedKeys, "add_layer", noting_add_layer)
    prompts = [*product(range(2, 7), repeat=3), OPENING * 4]
    sample(tiny.model(), [Request(prompt, [0]) for prompt in prompts], cache_tokens=4000, max_tokens=2)
    assert 320 <= max(stored) <= 4000

"""What every sampler must do. The oracle is transformers' own forward pass and `generate`."""

from collections import Counter
from contextlib import ExitStack, closing
from itertools import chain

import pytest
import torch

from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.device import Placement
from mathmill_workloads.runtime.context import Stopped
from mathmill_workloads.sampling import Decoding, Request, StopStrings, as_finished, derive_seeds
from mathmill_workloads.sampling.backends import BuiltIn
from mathmill_workloads.sampling.vllm_engine import weights
from mathmill_workloads.sampling.vllm_engine.backend import Vllm
from support import tiny
from support.engines import SHAPE, VLLM, on_gpus
from support.steps import Steps

STOP = frozenset({tiny.EOS})
# Longer than a block of vLLM's prefix cache.
OPENING = tuple(2 + at * at % 7 for at in range(140))
PROMPTS = [(2, 3, 4), (5,), (*OPENING, 2, 3), (*OPENING, 6)]
REQUESTS = [Request(prompt, derive_seeds(5 + at, at)) for at, prompt in enumerate(PROMPTS)]
CHECKPOINTS_DEFAULTS = {"temperature": 0.1, "top_k": 2, "repetition_penalty": 9.0, "eos_token_id": [1, 5]}


def network(seed=0):
    return tiny.network(seed=seed, tie_word_embeddings=True, **SHAPE)


class Subject:
    def __init__(self, folder, stack, sampler, gpus):
        tiny.save(folder / "model", tie_word_embeddings=True, initializer_range=0.2, **SHAPE)
        tiny.edit_json(folder / "model" / "generation_config.json", do_sample=True, **CHECKPOINTS_DEFAULTS)
        steps, placement = Steps(folder), Placement(torch.device("cuda" if gpus else "cpu"))
        inputs = [("policy", steps.artifact(folder / "model"))]
        context = steps.context("", {}, [], inputs, {"gpus": gpus, "sampler": sampler})
        if sampler["backend"] == "vllm":
            vllm = Vllm(context, context.input("policy"), placement, 400, is_trained=True)
            self.backend = stack.enter_context(vllm)
        else:
            self.backend = BuiltIn(context, tiny.opened(folder / "model").load(placement, 400))
        self.sampler = self.backend.sampler(lambda _: None)
        # A GPU's attention may use TF32.
        self.tolerance = 0.03 if gpus else 5e-4
        self.give(network())

    def give(self, source):
        if isinstance(self.backend, Vllm):
            self.backend.load(source, source.named_parameters())
        else:
            self.backend.model.network.load_state_dict(source.state_dict())

    def sample(self, requests=REQUESTS, **decoding):
        return self.sampler.sample(requests, Decoding(**{"max_tokens": 20, "stop_tokens": STOP} | decoding))

    def assert_draws_from(self, source, temperature=1.0):
        groups = zip(REQUESTS, self.sample(temperature=temperature), strict=True)
        drawn = [(request.prompt, one) for request, group in groups for one in group]
        examples = [Example(prompt, one.tokens) for prompt, one in drawn]
        expected = torch.cat(tiny.padded_log_probs(source, examples, temperature or 1)).tolist()
        assert [value for _, one in drawn for value in one.log_probs] == pytest.approx(
            expected, abs=self.tolerance
        )


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(({"backend": "builtin"}, 0), id="built-in"),
        pytest.param((VLLM, 0), id="vLLM"),
        on_gpus(1, (VLLM, 1)),
        on_gpus(2, (VLLM | {"gpus": 1}, 2)),
        on_gpus(3, (VLLM | {"gpus": 2, "tensorParallel": 2}, 3)),
    ],
)
def subject(request, tmp_path_factory):
    with ExitStack() as stack:
        yield Subject(tmp_path_factory.mktemp("contract"), stack, *request.param)


@pytest.fixture
def undecided(subject):
    """Every token is about as likely as any other."""
    subject.give(tiny.network(initializer_range=0.02, tie_word_embeddings=True, **SHAPE))
    yield subject
    subject.give(network())


def tokens_of(groups):
    return [[one.tokens for one in group] for group in groups]


def test_greedy_tokens_are_those_of_generate(subject):
    for prompt, group in zip(PROMPTS, subject.sample(temperature=0), strict=True):
        inputs = torch.tensor([prompt])
        expected = network().generate(inputs, attention_mask=torch.ones_like(inputs), max_new_tokens=20)
        assert {one.tokens for one in group} == {tuple(expected[0, len(prompt) :].tolist())}


@pytest.mark.parametrize("temperature", [0, 0.3, 1.0, 1.7])
def test_log_probs_are_the_models_at_the_temperature_whatever_the_checkpoint_says(subject, temperature):
    subject.assert_draws_from(network(), temperature)


@pytest.mark.parametrize("top_p", [1.0, 0.6])
def test_draws_follow_the_distribution_that_they_report(subject, top_p):
    chances = (network()(torch.tensor([PROMPTS[0]])).logits[0, -1] / 2).softmax(-1).tolist()
    kept = {at: own for at, own in enumerate(chances) if sum(one for one in chances if one > own) < top_p}
    expected = {token: chance / sum(kept.values()) for token, chance in kept.items()}
    (drawn,) = subject.sample([Request(PROMPTS[0], range(1000))], max_tokens=1, temperature=2, top_p=top_p)
    counts = Counter(one.tokens[0] for one in drawn)
    assert {token: count / 1000 for token, count in counts.items()} == pytest.approx(expected, abs=0.05)
    reported = {one.tokens[0]: torch.e ** one.log_probs[0] for one in drawn}
    assert reported == pytest.approx(expected, abs=subject.tolerance)


def test_a_completion_depends_on_its_seed_and_not_on_its_batch(subject):
    together = tokens_of(subject.sample(temperature=2))
    assert [len(group) for group in together] == [5, 6, 7, 8]
    assert len(set(together[-1])) > 4
    alone = [Request(PROMPTS[-1], [seed]) for seed in reversed(REQUESTS[-1].seeds)]
    assert [tokens for (tokens,) in tokens_of(subject.sample(alone, temperature=2))] == together[-1][::-1]


@pytest.mark.parametrize("stops", [{tiny.EOS, 4}, {7}])
def test_every_stop_token_stops_and_is_kept_and_no_other_does(undecided, stops):
    requests = [Request(PROMPTS[0], range(80))]
    (drawn,) = undecided.sample(requests, max_tokens=4, stop_tokens=frozenset(stops))
    for one in drawn:
        assert not stops.intersection(one.tokens[:-1])
        assert one.cut_off == (one.tokens[-1] not in stops)
        assert len(one.tokens) == 4 or not one.cut_off
    assert {one.tokens[-1] for one in drawn if not one.cut_off} == stops
    assert {(len(one.tokens), one.cut_off) for one in drawn} >= {(4, True), (4, False)}


def test_a_completion_ends_with_the_token_that_completes_a_stop_string(undecided):
    decode, strings = tiny.tokenizer().batch_decode, ("1+", "3?2")
    free = {"requests": [Request(PROMPTS[0], range(40))], "max_tokens": 50, "stop_tokens": frozenset()}
    (whole,), (stopped,) = (
        undecided.sample(**free),
        undecided.sample(**free, stop_strings=StopStrings(strings, decode)),
    )
    for one, ours in zip(whole, stopped, strict=True):
        texts = decode([one.tokens[:length] for length in range(1, 51)])
        end = next((at for at, text in enumerate(texts, 1) if any(map(text.__contains__, strings))), None)
        assert (ours.tokens, ours.cut_off) == (one.tokens[:end], end is None)
        assert ours.log_probs == pytest.approx(one.log_probs[:end], abs=undecided.tolerance)
    assert {one.cut_off for one in stopped} == {True, False}
    assert any(len(one.tokens) > 20 and not one.cut_off for one in stopped)


def test_each_request_has_its_own_limit_up_to_the_whole_context(subject):
    requests = [
        Request((2,), [0, 1], 3),
        Request((2,), [], 5),
        Request((2,) * 380, [0]),
        Request((3,), [0], 1),
    ]
    groups = subject.sample(requests, stop_tokens=frozenset())
    assert [[len(one.tokens) for one in group] for group in groups] == [[3, 3], [], [20], [1]]
    assert all(one.cut_off for one in chain(*groups))


def test_sampling_that_is_stopped_leaves_nothing_behind(subject):
    def stop(position):
        if position:
            raise Stopped

    before, endless = tokens_of(subject.sample()), Decoding(250, frozenset())
    with pytest.raises(Stopped):
        subject.backend.sampler(stop).sample(REQUESTS, endless)
    with closing(
        as_finished(subject.sampler, [Request((2,), [0], 1), Request((2,), [1])], endless)
    ) as stream:
        assert len(next(stream)[0].tokens) == 1
    subject.give(network())
    assert tokens_of(subject.sample()) == before


@pytest.mark.parametrize("sleeps", [False, True])
def test_after_an_update_samples_come_from_the_new_weights(subject, monkeypatch, sleeps):
    # Smaller than a layer, so that one that vLLM fuses arrives in parts.
    monkeypatch.setattr(weights, "CHUNK_BYTES", 20_000)
    for source in (network(seed=1), network()):
        subject.sample()
        if sleeps and isinstance(subject.backend, Vllm):
            subject.backend.rest()
        subject.give(source)
        subject.assert_draws_from(source)

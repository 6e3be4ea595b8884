"""Batches to score, and comparisons with transformers' own forward pass."""

import random

import torch

from mathmill_workloads.models.backbone import Example
from mathmill_workloads.sampling import Decoding, Request, sampler_for
from support import tiny

EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
SETTINGS = {
    "gpt2": {"num_key_value_heads": None},
    "qwen2_moe": EXPERTS | {"shared_expert_intermediate_size": 16},
    "qwen3_moe": EXPERTS,
    "smollm3": {"no_rope_layer_interval": 2},
}


def examples(longest=40, vocabulary=tiny.VOCABULARY):
    """Groups that share an opening, with outputs that repeat, extend and part from each other."""
    chance = random.Random(0)

    def tokens(count):
        return tuple(chance.randrange(2, vocabulary) for _ in range(count))

    opening, found = tokens(longest // 2), []
    for prompt in (opening + tokens(3), opening + tokens(9), opening, tokens(1)):
        stem = tokens(5)
        outputs = [stem, stem, stem + tokens(longest), stem[:2] + tokens(7), (tiny.EOS,), tokens(longest)]
        found += [Example(prompt, output) for output in outputs]
    chance.shuffle(found)
    return found


def assert_same_scores_and_gradients(model, plain, batch, temperature=0.7, tolerance=2e-4):
    ours = model.log_probs(batch, temperature).cpu()
    expected = torch.cat(tiny.padded_log_probs(plain, batch, temperature))
    torch.testing.assert_close(ours, expected, atol=tolerance, rtol=tolerance)
    weights = torch.linspace(-1, 1, len(ours)) / len(ours)
    (ours @ weights).backward()
    (expected @ weights).backward()
    torch.testing.assert_close(
        tiny.gradients(model.network), tiny.gradients(plain), atol=tolerance / 10, rtol=tolerance * 10
    )


def sequences(length):
    chance = random.Random(length)
    return [Example((2,), tuple(chance.choices(range(tiny.VOCABULARY), k=length))) for _ in range(3)]


def assert_samples_match(model, plain, tolerance=2e-4):
    requests = [Request(prompt, range(4)) for prompt in [(2, 3, 4, 5, 6, 7), (2, 3), (8, 7)]]
    groups = sampler_for(model, 10_000).sample(requests, Decoding(12, frozenset({tiny.EOS}), temperature=0.8))
    pairs = [(request.prompt, one) for request, group in zip(requests, groups, strict=True) for one in group]
    expected = tiny.padded_log_probs(plain, [Example(prompt, one.tokens) for prompt, one in pairs], 0.8)
    sampled = torch.tensor([value for _, one in pairs for value in one.log_probs])
    torch.testing.assert_close(sampled, torch.cat(expected), atol=tolerance, rtol=tolerance)

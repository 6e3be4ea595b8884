import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mathmill_workloads.models import causal_cpu, head
from mathmill_workloads.models.architectures import FAST_ARCHITECTURES
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.prefix_tree import PrefixTree
from support import tiny
from support.scoring import (
    SETTINGS,
    assert_same_scores_and_gradients,
    assert_samples_match,
    examples,
    sequences,
)

DYNAMIC = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
NEED_THE_PLAIN_PATH = [
    ("mistral", {"sliding_window": 5}),
    ("qwen2", {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}),
    ("llama", {"rope_parameters": DYNAMIC}),
    ("gemma2", {"final_logit_softcapping": 0.5}),
    ("cohere", {}),
    ("bloom", {}),
    ("mamba", {"state_size": 4}),
]
ALL = [(name, SETTINGS.get(name, {}), True) for name in sorted(FAST_ARCHITECTURES)] + [
    (name, settings, False) for name, settings in NEED_THE_PLAIN_PATH
]


@pytest.mark.parametrize(("architecture", "settings", "is_fast"), ALL)
def test_scores_and_samples_match_transformers(architecture, settings, is_fast):
    model, plain = tiny.model(architecture, **settings), tiny.network(architecture, **settings)
    assert model.is_fast == is_fast
    assert_same_scores_and_gradients(model, plain, examples())
    assert_samples_match(model, plain)


@pytest.mark.parametrize("architecture", ["llama", "phi"])
def test_many_blocks_of_attention_and_of_the_vocabulary(monkeypatch, architecture):
    monkeypatch.setattr(head, "CPU_LOGITS", 1)
    monkeypatch.setattr(head, "KEPT_CPU_LOGITS", 150_000)  # The first block, and not the last.
    settings = {"attention_bias": True, "tie_word_embeddings": True, "vocab_size": 200}
    model, plain = tiny.model(architecture, **settings), tiny.network(architecture, **settings)
    assert_same_scores_and_gradients(model, plain, examples(longest=200, vocabulary=150))


@pytest.mark.parametrize("architecture", sorted(FAST_ARCHITECTURES))
def test_pretrainings_sequences_match_transformers(monkeypatch, architecture):
    monkeypatch.setattr(causal_cpu, "BLOCK_TOKENS", 16)
    settings = SETTINGS.get(architecture, {})
    model, plain = tiny.model(architecture, **settings), tiny.network(architecture, **settings)
    assert_same_scores_and_gradients(model, plain, sequences(41), temperature=1)


def test_packed_examples_cannot_see_each_other():
    model, first = tiny.model(), Example((2, 3, 4), (5, 6, 7))
    alone = model.log_probs([first])
    for other in (Example((2, 2), (8, 8, 8)), Example((2, 3, 4), (5, 2, 2)), Example((8,), (8, 2))):
        torch.testing.assert_close(model.log_probs([first, other])[:3], alone, atol=1e-5, rtol=0)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("batch", [examples(), sequences(41)], ids=["tree", "block"])
def test_bf16_follows_fp32(device, batch):
    model, plain = tiny.model(placement=Placement(torch.device(device), torch.bfloat16)), tiny.network()
    ours, expected = model.log_probs(batch), torch.cat(tiny.padded_log_probs(plain, batch))
    assert ours.dtype == torch.float32
    assert 0 < (ours.cpu() - expected).abs().mean() < 0.05
    ours.mean().backward()
    expected.mean().backward()
    flat = [
        torch.cat([one.flatten() for one in tiny.gradients(net).values()]) for net in (model.network, plain)
    ]
    assert torch.cosine_similarity(*flat, dim=0) > 0.99


@pytest.mark.gpu
def test_cuda_matches_the_cpu():
    model = tiny.model(placement=Placement(torch.device("cuda")))
    assert_same_scores_and_gradients(model, tiny.network(), examples(longest=200), tolerance=1e-3)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple), min_size=1, max_size=12))
def test_a_tree_has_one_node_for_each_distinct_prefix(sequences):
    tree = PrefixTree(sequences)
    assert len(tree) == len({one[:end] for one in sequences for end in range(1, len(one) + 1)})
    for sequence, path in zip(sequences, tree.paths, strict=True):
        assert [(tree.positions[node], tree.tokens[node]) for node in path] == list(enumerate(sequence))
        assert tree.ancestors(path[-1]).tolist() == path[:-1].tolist()


@pytest.mark.parametrize("budget", [1, 80, 200, 10_000])
def test_micro_batches_hold_every_example_once_within_the_budget(budget):
    batch = examples()
    parts = tiny.model().micro_batches(batch, budget)
    assert sorted(id(one) for part in parts for one in part) == sorted(map(id, batch))
    assert all(len(part) == 1 or len(PrefixTree([one.inputs for one in part])) <= budget for part in parts)

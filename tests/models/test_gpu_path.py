"""What a GPU runs. Each test that takes `place` runs on a CPU with stand-ins, and on a GPU without."""

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch._dynamo.testing import CompileCounter
from torch._subclasses import FakeTensorMode
from transformers import Qwen2Config

from mathmill.api.policies import Lora
from mathmill_workloads.models import flash, fused_head, fusion
from mathmill_workloads.models.architectures import FAST_ARCHITECTURES
from mathmill_workloads.models.attention import BlockAttention
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.fused_layers import activation_bytes
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.lora import add_adapters
from mathmill_workloads.models.prefix_tree import PrefixTree
from mathmill_workloads.models.recomputation import recompute_layers
from support import tiny
from support.scoring import (
    SETTINGS,
    assert_same_scores_and_gradients,
    assert_samples_match,
    examples,
    sequences,
)

# Qwen2.5-0.5B's heads.
WIDE = {"hidden_size": 448, "num_attention_heads": 7, "num_key_value_heads": 1, "head_dim": 64}
WIDE |= {"intermediate_size": 512, "initializer_range": 0.04, "tie_word_embeddings": True}
CUDA_BF16 = Placement(torch.device("cuda"), torch.bfloat16)


@pytest.mark.parametrize("architecture", sorted(FAST_ARCHITECTURES))
def test_scores_gradients_and_samples_match_transformers(place, architecture):
    shape = SETTINGS.get(architecture, {})
    model, plain = tiny.model(architecture, placement=place(), **shape), tiny.network(architecture, **shape)
    assert_same_scores_and_gradients(model, plain, examples())
    assert_same_scores_and_gradients(model, plain, sequences(41), temperature=1)
    assert_samples_match(model, plain)


@pytest.mark.parametrize("architecture", ["qwen3", "phi"])
def test_blocks_of_logits_and_recomputed_layers(place, monkeypatch, architecture):
    monkeypatch.setattr(fused_head, "BLOCK_LOGITS", 1)
    monkeypatch.setattr(fused_head, "KEPT_LOGITS", 200 * tiny.VOCABULARY)  # The first block alone.
    model = tiny.model(architecture, placement=place())
    recompute_layers(model.network)
    assert_same_scores_and_gradients(model, tiny.network(architecture), examples())


@pytest.mark.parametrize("weights", [torch.float32, torch.bfloat16])
def test_every_bf16_gradient_and_sample_follows_fp32(place, weights):
    model, plain = tiny.model("qwen2", placement=place(torch.bfloat16), **WIDE), tiny.network("qwen2", **WIDE)
    for weight in model.network.parameters():
        weight.data = weight.data.to(weights)
    ours, expected = model.log_probs(examples()), torch.cat(tiny.padded_log_probs(plain, examples()))
    assert 0 < (ours.cpu() - expected).abs().mean() < 0.02
    with torch.no_grad():  # So a reference with the policy's weights gives a KL of exactly 0.
        assert torch.equal(model.log_probs(examples()), ours)
    ours.mean().backward()
    expected.mean().backward()
    exact = tiny.gradients(plain)
    for name, gradient in tiny.gradients(model.network).items():
        assert (gradient - exact[name]).norm() < 0.05 * exact[name].norm(), name
    assert_samples_match(model, plain, tolerance=0.05)


def test_a_token_that_is_all_but_certain_keeps_its_gradient_in_bf16(place):
    device, head = place().device, torch.nn.Linear(2, 2, bias=False)
    head.weight.data = torch.eye(2, device=device)
    states = torch.tensor([[8.0, 0.0]] * 2, device=device, requires_grad=True)
    tokens = torch.zeros(2, dtype=torch.long, device=device)
    fused_head.fused_log_probs(head, states, tokens, 1.0, torch.bfloat16).sum().backward()
    assert states.grad[0].tolist() == pytest.approx([3.35e-4, -3.35e-4], rel=0.01)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple), min_size=1, max_size=12))
def test_a_branch_sees_just_what_the_trees_mask_shows(like_a_gpu, sequences):
    tree = PrefixTree(sequences)
    # With equal scores and a value of its own for each node, an output lists the nodes that were seen.
    values = torch.eye(len(tree))[None, None]
    ours, masked = (
        kind(tree, like_a_gpu())(values * 0, values * 0, values, 1.0)
        for kind in (flash.BranchAttention, BlockAttention)
    )
    assert torch.equal(ours > 0, masked > 0)


def test_many_short_outputs_of_a_long_prompt_take_no_copies_of_its_keys(like_a_gpu):
    model, prompt = tiny.model(placement=like_a_gpu()), (2, 3) * 100
    batch = [Example(prompt, (first, second, 2)) for first in range(2, 7) for second in range(2, 7)]
    assert_same_scores_and_gradients(model, tiny.network(), batch)
    assert like_a_gpu.calls == 0
    model.log_probs(batch[:4])
    assert like_a_gpu.calls == 2


def test_pytorchs_own_entry_point_takes_the_call_and_differentiates_it():
    tree = PrefixTree([one.inputs for one in examples()])
    with FakeTensorMode(allow_non_fake_inputs=True):
        parts = [
            torch.empty(1, heads, len(tree), 64, dtype=torch.bfloat16, requires_grad=True)
            for heads in (14, 2, 2)
        ]
        outputs = flash.BranchAttention(tree, tiny.CPU)(*parts, 0.125)
        assert outputs.shape == (1, len(tree), 14, 64)
        assert [one.shape for one in torch.autograd.grad(outputs.sum(), parts)] == [
            one.shape for one in parts
        ]


@pytest.fixture
def compile_with(like_a_gpu, monkeypatch):
    def use(backend):
        torch._dynamo.reset()
        monkeypatch.setattr(fusion, "COMPILER", {"backend": backend})
        monkeypatch.setattr(fusion.Fused, "has_failed", False)
        fusion._compiled.cache_clear()
        return backend

    yield use
    fusion._compiled.cache_clear()


def test_nothing_is_compiled_again_as_lengths_change(like_a_gpu, compile_with):
    counter, model = compile_with(CompileCounter()), tiny.model("qwen2", placement=like_a_gpu(torch.bfloat16))
    model.log_probs(examples()).sum().backward()
    compiled = counter.frame_count
    # 32 rows are as many as the model is wide.
    for batch in (examples(7), examples(90), [Example((2, 3), (4,) * 31)], sequences(9), sequences(1)[:1]):
        model.log_probs(batch).sum().backward()
        with torch.no_grad():
            model.log_probs(batch)
    assert_samples_match(model, tiny.network("qwen2"), tolerance=0.2)
    assert counter.frame_count == compiled > 0
    assert not fusion.Fused.has_failed


def test_a_broken_compiler_costs_only_speed(like_a_gpu, compile_with, caplog):
    def broken(*_):
        raise FileNotFoundError("gcc")

    compile_with(broken)
    assert_same_scores_and_gradients(tiny.model(placement=like_a_gpu()), tiny.network(), examples())
    assert caplog.text.count("torch.compile failed") == 1


def test_the_default_micro_batch_follows_what_the_layers_keep(like_a_gpu):
    def kept(layers):
        model = tiny.model("qwen2", placement=like_a_gpu(torch.bfloat16), num_hidden_layers=layers, **WIDE)
        storages = {}

        def note(tensor):
            if len(tree) in tensor.shape:
                storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        with (
            torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor),
            model.placement.autocast(),
        ):
            model.tree_states(tree, lambda query, *_: (query * query).transpose(1, 2).contiguous())
        return sum(storages.values()) / len(tree), activation_bytes(model.network.config, torch.bfloat16)

    tree = PrefixTree([(2,) * 37])
    (one, estimated_one), (two, estimated_two) = kept(1), kept(2)
    assert 1 <= (estimated_two - estimated_one) / (two - one) < 1.1

    model = tiny.model("qwen2", placement=like_a_gpu(torch.bfloat16))
    model.network.config = Qwen2Config(
        hidden_size=896,
        intermediate_size=4864,
        num_hidden_layers=24,
        num_attention_heads=14,
        num_key_value_heads=2,
    )
    batch = [Example((number,), (2,) * 1000) for number in range(64)]
    assert len(model.micro_batches(batch)[0]) == 20


@pytest.mark.gpu
def test_a_gpu_takes_the_flash_kernel_and_never_waits_or_compiles_again(monkeypatch):
    monkeypatch.delattr(BlockAttention, "__call__")
    model = tiny.model("qwen2", placement=CUDA_BF16, **WIDE)
    model.log_probs(examples()).sum().backward()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.compiler.set_stance("fail_on_recompile"):
            for longest in (7, 90, 200):
                model.log_probs(examples(longest)).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not fusion.Fused.has_failed


def test_adapters_learn_through_the_fused_layers(place):
    ours, plain = tiny.network("qwen2"), tiny.network("qwen2")
    for network in (ours, plain):
        for adapter in add_adapters(network, Lora(rank=2), seed=0).values():
            adapter.B.data += 0.05
    model = LanguageModel(ours.to(place().device), place(), 400)
    assert_same_scores_and_gradients(model, plain, examples())
    assert_samples_match(model, plain)


def test_pytorch_knows_the_compilers_options():
    assert fusion._compiled(lambda rows: rows)

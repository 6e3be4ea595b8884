"""A transformer's dimensions, from its config.json. Norms and biases are too small to count."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mathmill.api.base import Json
from mathmill.api.policies import Lora


class Family(NamedTuple):
    is_fast: bool = True
    """Whether the workloads run it as a prefix tree."""
    is_fused: bool = False
    """Whether the workloads have their own, leaner layers for it."""
    is_gated: bool = True
    ties_embeddings: bool = False
    """Where the config does not say."""
    norms: int = 2
    """In a layer, each as wide as the model."""
    norms_heads: bool = False
    keeps_scores: bool = False
    """Whether it has no fused attention, and so holds a score for each pair of tokens."""


FAMILIES = {
    **dict.fromkeys(("llama", "mistral", "qwen2"), Family(is_fused=True)),
    "qwen3": Family(is_fused=True, norms_heads=True),
    "smollm3": Family(is_fused=True, ties_embeddings=True),
    **dict.fromkeys(("mixtral", "phi3", "qwen2_moe"), Family()),
    **dict.fromkeys(("olmo2", "qwen3_moe"), Family(norms_heads=True)),
    "gemma": Family(ties_embeddings=True),
    **dict.fromkeys(("gpt2", "starcoder2"), Family(is_gated=False, ties_embeddings=True)),
    **dict.fromkeys(("gpt_neox", "phi"), Family(is_gated=False)),
    **dict.fromkeys(("deepseek_v2", "deepseek_v3", "granite"), Family(is_fast=False)),
    "gpt_oss": Family(is_fast=False, keeps_scores=True),
    "gemma2": Family(is_fast=False, ties_embeddings=True, norms=4, keeps_scores=True),
    "gemma3_text": Family(is_fast=False, ties_embeddings=True, norms=4, norms_heads=True),
}
_OTHER_FAMILY = Family(is_fast=False)


@dataclass(frozen=True)
class Shape:
    family: Family
    vocabulary: int
    width: int
    layers: int
    heads: int
    key_heads: int
    query_width: int
    key_width: int
    """Of all the heads together. Values are as wide."""
    inner_width: int
    """Of the feed-forward layers that one token passes through, on average over the layers."""
    experts_used: int
    layer_parameters: int
    """Of all the layers together."""
    other_parameters: int
    window: int | None

    @property
    def head_parameters(self) -> int:
        return self.vocabulary * self.width

    @cached_property
    def parameters(self) -> int:
        return self.layer_parameters + self.other_parameters

    def is_fast(self, longest: int) -> bool:
        return self.family.is_fast and (self.window or longest) >= longest

    def adapter_parameters(self, lora: Lora) -> int:
        """Experts take no adapters. Layers with other names than Llama's count as all of them."""
        width, inner = self.width, 0 if self.experts_used else self.inner_width
        sides = dict.fromkeys(("q_proj", "o_proj"), width + self.query_width)
        sides |= dict.fromkeys(("k_proj", "v_proj"), width + self.key_width)
        feed_forward = ("up_proj", "down_proj", "gate_proj")[: 2 + self.family.is_gated] if inner else ()
        sides |= dict.fromkeys(feed_forward, width + inner)
        wanted = {name.rpartition(".")[2] for name in lora.modules}
        chosen = wanted if wanted and wanted <= sides.keys() else sides
        return self.layers * lora.rank * sum(sides[name] for name in chosen)


def shape_of(config: Json) -> Shape | None:
    """None unless it describes a transformer. An unknown family is counted as if it were Llama."""
    config = config | (text if isinstance(text := config.get("text_config"), dict) else {})

    def size(*names: str) -> int:
        return next((one for name in names if isinstance(one := config.get(name), int) and one > 0), 0)

    family = FAMILIES.get(str(config.get("model_type")), _OTHER_FAMILY)
    vocabulary, width = size("vocab_size"), size("hidden_size", "n_embd", "d_model")
    layers, heads = size("num_hidden_layers", "n_layer", "n_layers"), size("num_attention_heads", "n_head")
    if not (vocabulary and width and layers and heads):
        return None

    head_width, key_heads = size("head_dim") or width // heads, size("num_key_value_heads") or heads
    query_width, key_width = heads * head_width, key_heads * head_width
    attention = 2 * width * (query_width + key_width)
    if latent := size("kv_lora_rank"):  # DeepSeek's latent attention.
        plain, rotated, value = size("qk_nope_head_dim"), size("qk_rope_head_dim"), size("v_head_dim")
        query_width = key_width = heads * (plain + rotated)
        query = rank * (width + query_width) if (rank := size("q_lora_rank")) else width * query_width
        attention = query + width * (latent + rotated) + heads * (latent * (plain + value) + value * width)

    dense = size("intermediate_size", "n_inner") or 4 * width
    experts = size("n_routed_experts", "num_local_experts", "num_experts")
    expert, used = size("moe_intermediate_size") or dense, size("num_experts_per_tok") if experts else 0
    shared = size("shared_expert_intermediate_size") or size("n_shared_experts") * expert
    sparse = (
        max(0, layers - size("first_k_dense_replace")) // (size("decoder_sparse_step") or 1) * bool(experts)
    )
    inner = (layers - sparse) * dense + sparse * shared
    feed_forward = (2 + family.is_gated) * width * (inner + sparse * experts * expert)

    is_tied = config.get("tie_word_embeddings", family.ties_embeddings)
    return Shape(
        family=family,
        vocabulary=vocabulary,
        width=width,
        layers=layers,
        heads=heads,
        key_heads=1 if latent else key_heads,
        query_width=query_width,
        key_width=key_width,
        inner_width=(inner + sparse * used * expert) // layers,
        experts_used=used,
        layer_parameters=layers * attention + feed_forward + sparse * experts * width,
        other_parameters=(vocabulary * (1 if is_tied else 2) + size("n_positions")) * width,
        window=size("sliding_window") or None if config.get("use_sliding_window", True) else None,
    )

"""Which models may take the fast path."""

from typing import Any

from torch import nn
from transformers import PreTrainedModel

# In these, tokens meet only in plain softmax attention, places come only from position ids, and the
# logits are the head's output unchanged. The tests check each against transformers' own forward pass.
FAST_ARCHITECTURES = frozenset(
    {
        "gemma",
        "gpt2",
        "gpt_neox",
        "llama",
        "mistral",
        "mixtral",
        "olmo2",
        "phi",
        "phi3",
        "qwen2",
        "qwen2_moe",
        "qwen3",
        "qwen3_moe",
        "smollm3",
        "starcoder2",
    }
)
# The others change with the longest sequence in the batch.
_FIXED_ROTATIONS = ("default", "linear", "llama3", "yarn")
# Their layers compute just what Llama's do, so ours can stand in for them.
_LLAMA_FAMILY = ("Llama", "Mistral", "Qwen2", "Qwen3", "SmolLM3")


def llama_parts(network: nn.Module, kind: str) -> list[Any]:
    """The modules of a kind, such as MLP, if the network is of Llama's family."""
    return [
        module for module in network.modules() if type(module).__name__.removesuffix(kind) in _LLAMA_FAMILY
    ]


def obstacle_to_fast_path(network: PreTrainedModel, longest: int) -> str | None:
    """Why sequences of up to `longest` tokens need the plain path, if they do."""
    config = network.config
    if not type(network).__module__.startswith("transformers."):
        return "the model brings its own code"
    if config.model_type not in FAST_ARCHITECTURES:
        return f"the fast path does not cover {config.model_type}"
    if (getattr(config, "sliding_window", None) or longest) < longest:
        return "sequences may outgrow the model's sliding window"
    rotation = (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default")
    if rotation not in _FIXED_ROTATIONS:
        return f"{rotation} rotary positions depend on the batch"
    return None

"""The one sampler interface: token ids in; token ids and log-probs out."""

from collections.abc import Callable

from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.sampling.interface import (
    Completion,
    Decoding,
    Request,
    Sampler,
    StopStrings,
    as_finished,
    derive_seeds,
)
from mathmill_workloads.sampling.plain import PlainSampler
from mathmill_workloads.sampling.tree import TreeSampler

__all__ = [
    "Completion",
    "Decoding",
    "Request",
    "Sampler",
    "StopStrings",
    "as_finished",
    "derive_seeds",
    "sampler_for",
]


def sampler_for(
    model: LanguageModel, cache_tokens: int | None = None, on_token: Callable[[int], None] = lambda _: None
) -> Sampler:
    """A sampler of the model's current weights. `on_token` hears each position, and may raise to stop."""
    return (TreeSampler if model.is_fast else PlainSampler)(model, cache_tokens, on_token)

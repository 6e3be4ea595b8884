"""GRPO's objective, for outputs o_1 … o_G of a question:

    (1/G) Σ_i (1/|o_i|) Σ_t [ min(ρ·A, clip(ρ, 1−ε, 1+ε)·A) − β·(u − log u − 1) ]

with ρ = π/π_old and u = π_ref/π, both at token t of output i.
"""

import statistics
from collections.abc import Sequence

import torch
from torch import Tensor

STD_FLOOR = 1e-4
# Far beyond any ratio that training survives, and far below where exp or its gradient overflows.
MAX_LOG_RATIO = 20.0


def outcome_advantages(rewards: Sequence[float]) -> list[float]:
    """A = (r − mean)/std over a group. `statistics` is exact, so equal rewards give exactly 0."""
    mean, std = statistics.mean(rewards), statistics.stdev(rewards)
    return [(reward - mean) / (std + STD_FLOOR) for reward in rewards]


def grpo_loss(
    log_probs: Tensor,
    old_log_probs: Tensor,
    reference_log_probs: Tensor,
    advantages: Tensor,
    weights: Tensor,
    *,
    clip_range: float,
    kl_coefficient: float,
) -> dict[str, Tensor]:
    """Each tensor has an entry a token. A token's weight is 1/(outputs in the whole batch × |o_i|)."""
    ratio = (log_probs - old_log_probs).clamp(max=MAX_LOG_RATIO).exp()
    surrogate = torch.minimum(ratio * advantages, ratio.clamp(1 - clip_range, 1 + clip_range) * advantages)
    log_u = (reference_log_probs - log_probs).clamp(max=MAX_LOG_RATIO)
    kl = log_u.expm1() - log_u
    return {
        "loss": -(weights * (surrogate - kl_coefficient * kl)).sum(),
        "kl": (weights * kl).sum(),
        "clipRate": (weights * (surrogate < ratio * advantages)).sum(),
    }

"""GRPO's objective, for outputs o_1 … o_G of a question:

    (1/G) Σ_i (1/|o_i|) Σ_t [ min(ρ·A, clip(ρ, 1−ε, 1+ε)·A) − β·(u − log u − 1) ]

with ρ = π/π_old and u = π_ref/π, both at token t of output i. Where the sampler is not exactly π_old, the
min is also multiplied by a truncated importance weight.
"""

import statistics
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from mathmill.api.kinds.grpo import GRPOSettings
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.policies.rollout import (
    Rollout,
    importance,
    old_log_probs,
    per_token,
    reference_log_probs,
    sampler_gap,
)
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.updater import Shares

STD_FLOOR = 1e-4
# Far beyond any ratio that training survives, and far below where exp or its gradient overflows.
MAX_LOG_RATIO = 20.0


def step_advantages(group: Sequence[Sequence[float]], *, scale: bool = True) -> list[list[float]]:
    """From the rewards of each output's steps, A for the tokens of each step.

    Rewards are normalised over the whole group, and A is their sum from that step on. With one step an
    output, that is (r − mean)/std. `statistics` is exact, so equal rewards give exactly 0.
    """
    pooled = [reward for rewards in group for reward in rewards]
    mean, std = statistics.mean(pooled), statistics.stdev(pooled) + STD_FLOOR if scale else 1
    return [list(accumulate((reward - mean) / std for reward in rewards[::-1]))[::-1] for rewards in group]


def ratio_of(log_probs: Tensor, old_log_probs: Tensor) -> Tensor:
    return (log_probs - old_log_probs).clamp(max=MAX_LOG_RATIO).exp()


def clipped(ratio: Tensor, advantages: Tensor, low: float, high: float) -> tuple[Tensor, Tensor]:
    """min(ρ·A, clip(ρ, 1−ε, 1+ε)·A), and where the clip holds."""
    surrogate = torch.minimum(ratio * advantages, ratio.clamp(1 - low, 1 + high) * advantages)
    return surrogate, surrogate < ratio * advantages


def token_terms(
    log_probs: Tensor, old: Tensor, reference: Tensor, advantages: Tensor, settings: GRPOSettings
) -> tuple[Tensor, Tensor, Tensor]:
    """What stands in the square brackets, its KL term, and where the clip holds."""
    ratio, high = ratio_of(log_probs, old), settings.clip_range_high or settings.clip_range
    if settings.clip == "weight":  # CISPO
        surrogate, is_clipped = ratio.clamp(max=1 + high).detach() * advantages * log_probs, ratio > 1 + high
    else:
        surrogate, is_clipped = clipped(ratio, advantages, settings.clip_range, high)
    log_u = (reference - log_probs).clamp(max=MAX_LOG_RATIO)
    kl = log_u.expm1() - log_u
    return surrogate - settings.kl_coefficient * kl, kl, is_clipped


def grpo_loss(
    policy: LanguageModel, settings: GRPOSettings, part: Sequence[Rollout], whole: Batch[Rollout]
) -> Shares:
    log_probs = policy.log_probs(part, settings.sampling.temperature)
    old = old_log_probs(log_probs, part, settings.updates_per_round)
    own_means = per_token(log_probs, part, Rollout.token_weights)
    objective, kl, is_clipped = token_terms(
        log_probs,
        _by_sequence(log_probs.detach(), old, own_means, part) if settings.ratio == "sequence" else old,
        reference_log_probs(old, part),
        # A weight is positive, so on A it is the same as on the min.
        per_token(log_probs, part, Rollout.advantages) * importance(old, part),
        settings,
    )
    lengths = {"token": whole.metrics["tokens"] / whole.size, "maxTokens": settings.sampling.max_tokens}
    weights = per_token(log_probs, part, lambda one: one.token_weights(lengths.get(settings.loss_mean)))
    figures = {"kl": kl, "clipRate": is_clipped, "samplerGap": sampler_gap(old, part)}
    return {"loss": -(weights / whole.size * objective).sum()} | {
        name: (own_means / whole.size * values).sum() for name, values in figures.items()
    }


def _by_sequence(log_probs: Tensor, old: Tensor, own_means: Tensor, part: Sequence[Rollout]) -> Tensor:
    """GSPO: the log π_old under which each token has its output's mean log-ratio, and its own gradient."""
    log_ratios = ((log_probs - old) * own_means).split([len(one.completion) for one in part])
    return log_probs - torch.cat([own.sum().expand_as(own) for own in log_ratios])

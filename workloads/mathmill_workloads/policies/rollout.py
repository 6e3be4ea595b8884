"""An output to train on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from torch import Tensor

from mathmill.api.base import Metrics
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.device import to_device

# Where importance weights are truncated. It is TRL's default too.
MAX_IMPORTANCE = 3.0


@dataclass
class Rollout(Example):
    advantage: float | Sequence[float]
    """For all its tokens, or for each."""
    sampler_log_probs: Sequence[float] = ()
    reference_log_probs: Sequence[float] = ()
    old_log_probs: Sequence[float] = ()
    from_tools: Sequence[int] = ()
    """The places of the tokens that the model did not write."""
    returns: Sequence[float] = ()
    """What PPO's value model is to predict."""
    is_off_policy: bool = False
    """Whether it was drawn by other arithmetic than π_old's, or from older weights."""

    @property
    def length(self) -> int:
        """|o|, the tokens that the model wrote."""
        return len(self.completion) - len(self.from_tools)

    def advantages(self) -> Sequence[float]:
        return (
            self.advantage
            if isinstance(self.advantage, Sequence)
            else [self.advantage] * len(self.completion)
        )

    def token_weights(self, length: float | None = None) -> list[float]:
        """1/|o|, or 1/`length`, for each token that the model wrote."""
        weights = [1 / (length or self.length)] * len(self.completion)
        for place in self.from_tools:
            weights[place] = 0.0
        return weights


def per_token(
    like: Tensor, rollouts: Sequence[Rollout], values: Callable[[Rollout], Sequence[float]]
) -> Tensor:
    flat = np.fromiter(chain.from_iterable(map(values, rollouts)), np.float32)
    return to_device(flat, like.device).to(like.dtype)


def by_example(values: Tensor, examples: Sequence[Example]) -> list[list[float]]:
    remaining = iter(values.tolist())
    return [list(islice(remaining, len(example.completion))) for example in examples]


def old_log_probs(log_probs: Tensor, rollouts: Sequence[Rollout], updates: int) -> Tensor:
    """At the first of a round's updates the policy is still π_old, so they are noted then."""
    if rollouts[0].old_log_probs:
        return per_token(log_probs, rollouts, lambda one: one.old_log_probs)
    if updates > 1:  # Noting them waits for a GPU.
        for rollout, own in zip(rollouts, by_example(log_probs, rollouts), strict=True):
            rollout.old_log_probs = own
    return log_probs.detach()


def reference_log_probs(old: Tensor, rollouts: Sequence[Rollout]) -> Tensor:
    """With no reference, π_old stands in."""
    has_reference = rollouts[0].reference_log_probs
    return per_token(old, rollouts, lambda one: one.reference_log_probs) if has_reference else old


def sampler_gap(old: Tensor, rollouts: Sequence[Rollout]) -> Tensor:
    """At each token, how far the sampler's log-prob was from the trainer's."""
    return (per_token(old, rollouts, lambda one: one.sampler_log_probs) - old).abs()


def importance(old: Tensor, rollouts: Sequence[Rollout]) -> Tensor | float:
    """At each token, min(π_old/π_sampler, 3): what corrects for sampling from not quite π_old."""
    if not any(rollout.is_off_policy for rollout in rollouts):
        return 1.0
    sampled = per_token(old, rollouts, lambda one: one.sampler_log_probs)
    return (old.detach() - sampled).exp().clamp(max=MAX_IMPORTANCE)


def tokens_in(rollouts: Sequence[Rollout]) -> Metrics:
    return {"tokens": sum(rollout.length for rollout in rollouts)}

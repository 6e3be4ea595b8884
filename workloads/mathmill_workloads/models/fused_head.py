"""Log-probs of chosen tokens for a GPU: a few rows of logits at a time, never written out in fp32."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from mathmill_workloads.models.fusion import Fused

# The logits in one block, and those that are kept for the backward pass. The rest are computed again.
BLOCK_LOGITS, KEPT_LOGITS = 1 << 28, 1 << 31
_ALIGNMENT = 128


@Fused
def _chosen(logits: Tensor, tokens: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    normaliser = (logits.float() / temperature).logsumexp(1, keepdim=True)
    return logits.gather(1, tokens).float() / temperature - normaliser, normaliser


@Fused
def _to_logits(
    logits: Tensor, tokens: Tensor, normaliser: Tensor, gradient: Tensor, temperature: float
) -> Tensor:
    """(one_hot(token) − p) / temperature, rounded only once the two have cancelled."""
    is_chosen = torch.arange(logits.shape[1], device=logits.device) == tokens
    chances = (logits.float() / temperature - normaliser).exp()
    return ((is_chosen.float() - chances) * (gradient / temperature)).to(logits.dtype)


class _ChosenLogProbs(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, states: Tensor, weight: Tensor, bias: Tensor | None, tokens: Tensor, temperature: float
    ) -> Tensor:
        height = BLOCK_LOGITS // len(weight) // _ALIGNMENT * _ALIGNMENT or _ALIGNMENT
        context.blocks = [slice(start, start + height) for start in range(0, len(states), height)]
        context.kept, context.temperature, results = [], temperature, []
        for block in context.blocks:
            logits = linear(states[block], weight, bias)
            results.append(_chosen(logits, tokens[block], temperature))
            if block.stop * len(weight) <= KEPT_LOGITS and states.requires_grad:
                context.kept.append(logits)
        log_probs, normaliser = (torch.cat(parts) for parts in zip(*results, strict=True))
        context.save_for_backward(states, weight, bias, tokens, normaliser)
        return log_probs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, bias, tokens, normaliser = context.saved_tensors
        to_weight = torch.zeros_like(weight) if context.needs_input_grad[1] else None
        to_bias = torch.zeros_like(bias) if context.needs_input_grad[2] else None
        to_states = []
        for block in context.blocks:
            logits = context.kept.pop(0) if context.kept else linear(states[block], weight, bias)
            logits = _to_logits(
                logits, tokens[block], normaliser[block], gradient[block], context.temperature
            )
            to_states.append(logits @ weight)
            if to_weight is not None:
                to_weight.addmm_(logits.t(), states[block])
            if to_bias is not None:
                to_bias += logits.sum(0)
        return torch.cat(to_states), to_weight, to_bias, None, None


_chosen_log_probs: Callable[..., Tensor] = _ChosenLogProbs.apply


def fused_log_probs(
    head: nn.Linear, states: Tensor, tokens: Tensor, temperature: float, dtype: torch.dtype
) -> Tensor:
    """log softmax(head(states) / temperature) at each row's token, in fp32, with the product in `dtype`."""
    factors = (None if one is None else one.to(dtype) for one in (states, head.weight, head.bias))
    return _chosen_log_probs(*factors, tokens[:, None], temperature)[:, 0]

"""Log-probs of chosen tokens on a CPU, without ever holding a whole row of logits."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mathmill_workloads.models import onednn
from mathmill_workloads.models.prefix_tree import Indices

# The logits in one block: what a CPU's cache holds.
CPU_LOGITS = 1 << 20
# So many are kept for the backward pass. The rest are computed again.
KEPT_CPU_LOGITS = 1 << 26
_ALIGNMENT = 64

Product = Callable[..., Tensor]


class _ChosenLogProbs(torch.autograd.Function):
    """In blocks of the vocabulary, not of rows, so that each part of the head's gradient is written once."""

    @staticmethod
    def forward(
        context: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        rows: Tensor,
        tokens: Tensor,
        temperature: float,
        product: Product,
    ) -> Tensor:
        room, width = KEPT_CPU_LOGITS, CPU_LOGITS // len(states) // _ALIGNMENT * _ALIGNMENT or _ALIGNMENT
        context.blocks = [slice(start, start + width) for start in range(0, len(weight), width)]
        context.temperature, context.product = temperature, product
        chosen, peaks, sums = states.new_zeros(len(rows), dtype=torch.float32), [], []
        context.kept = []
        for block in context.blocks:
            logits = _logits(context, states, weight, bias, block)
            columns, is_inside = _within(block, tokens, logits)
            chosen = torch.where(is_inside, logits[rows, columns], chosen)
            peaks.append(logits.amax(1, keepdim=True))
            sums.append((powers := logits.sub_(peaks[-1]).exp_()).sum(1, keepdim=True))
            if (room := room - powers.numel()) >= 0 and states.requires_grad:
                context.kept.append(powers)
        context.peaks = torch.stack(peaks)
        normaliser = (context.peaks + torch.stack(sums).log()).logsumexp(0)
        context.save_for_backward(states, weight, bias, rows, tokens, normaliser)
        log_probs: Tensor = chosen - normaliser[rows, 0]
        return log_probs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """d log p[token] / d logits = (one_hot(token) − p) / temperature"""
        states, weight, bias, rows, tokens, normaliser = context.saved_tensors
        gradient, product = gradient / context.temperature, context.product
        of_rows = torch.zeros_like(normaliser).index_add_(0, rows, gradient[:, None])
        to_states, columns_first = torch.zeros_like(states, dtype=torch.float32), states.t().contiguous()
        to_weight = torch.empty_like(weight) if context.needs_input_grad[1] else None
        to_bias = torch.empty_like(bias) if context.needs_input_grad[2] else None
        for block, peak in zip(context.blocks, context.peaks, strict=True):
            if context.kept:
                powers = context.kept.pop(0)
            else:
                powers = _logits(context, states, weight, bias, block).sub_(peak).exp_()
            columns, is_inside = _within(block, tokens, powers)
            to_logits = powers.mul_(-of_rows * (peak - normaliser).exp())
            to_logits.index_put_((rows, columns), gradient * is_inside, accumulate=True)
            to_logits = to_logits.to(states.dtype)
            to_states += product(to_logits, weight[block].t())
            if to_weight is not None:
                to_weight[block] = product(columns_first, to_logits.t()).t()
            if to_bias is not None:
                to_bias[block] = to_logits.sum(0)
        return to_states.to(states.dtype), to_weight, to_bias, None, None, None, None


_chosen_log_probs: Callable[..., Tensor] = _ChosenLogProbs.apply


def chosen_log_probs(
    head: nn.Linear, states: Tensor, rows: Indices, tokens: Indices, temperature: float
) -> Tensor:
    """log softmax(head(states) / temperature)[rows, tokens], in fp32."""
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else states.dtype
    factors = (None if one is None else one.to(dtype) for one in (states, head.weight, head.bias))
    places = map(torch.from_numpy, (rows, tokens))
    product = onednn.product if isinstance(head, onednn.OneDnnLinear) else nn.functional.linear
    return _chosen_log_probs(*factors, *places, temperature, product)


def _logits(context: Any, states: Tensor, weight: Tensor, bias: Tensor | None, block: slice) -> Tensor:
    logits: Tensor = context.product(states, weight[block], None if bias is None else bias[block]).float()
    return logits if context.temperature == 1 else logits.div_(context.temperature)


def _within(block: slice, tokens: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Each token's column in a block, or any column if it lies outside; and whether it lies inside."""
    columns = (tokens - block.start).clamp_(0, logits.shape[1] - 1)
    return columns, columns + block.start == tokens

"""Causal attention in fp32 on oneDNN. PyTorch's own kernel multiplies on MKL, at half the speed on AMD."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from mathmill_workloads.models.onednn import product

# A block's scores should stay in the cache.
BLOCK_TOKENS = 128


class _CausalAttention(torch.autograd.Function):
    """For one key head. A row of `queries` is a token and one of the heads that share the keys."""

    @staticmethod
    def forward(context: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        context.save_for_backward(queries, keys, values)
        return torch.cat([product(weights, values[:seen].t()) for _, seen, weights in _blocks(queries, keys)])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        queries, keys, values = context.saved_tensors
        gradient, to_queries = gradient.contiguous(), torch.empty_like(queries)
        # Transposed, since oneDNN would have to copy a transposed first factor, and the scores are large.
        to_keys, to_values = keys.new_zeros(2, *keys.shape[::-1])
        for rows, seen, weights in _blocks(queries, keys):
            to_values[:, :seen] += product(gradient[rows].t(), weights.t())
            to_scores = product(gradient[rows], values[:seen])
            torch._softmax_backward_data(to_scores, weights, 1, torch.float32, grad_input=to_scores)
            to_queries[rows] = product(to_scores, keys[:seen].t())
            to_keys[:, :seen] += product(queries[rows].t(), to_scores.t())
        return to_queries, to_keys.t(), to_values.t()


_attend: Callable[..., Tensor] = _CausalAttention.apply


def causal(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    (batch, heads, tokens, width), key_heads = query.shape, key.shape[1]
    queries = (
        query.unflatten(1, (key_heads, -1)).transpose(2, 3).reshape(batch * key_heads, -1, width) * scale
    )
    keys, values = (part.contiguous().flatten(0, 1) for part in (key, value))
    outputs = torch.stack([_attend(*head) for head in zip(queries, keys, values, strict=True)])
    return outputs.view(batch, key_heads, tokens, -1).transpose(1, 2).reshape(batch, tokens, heads, width)


def _blocks(queries: Tensor, keys: Tensor) -> Iterator[tuple[slice, int, Tensor]]:
    """Each block's rows, the keys that it sees, and its attention weights."""
    group = len(queries) // len(keys)
    future = torch.full((BLOCK_TOKENS, BLOCK_TOKENS), -torch.inf).triu_(1)[:, None]
    for start in range(0, len(keys), BLOCK_TOKENS):
        seen = min(start + BLOCK_TOKENS, len(keys))
        scores = product(queries[rows := slice(start * group, seen * group)], keys[:seen])
        scores.view(-1, group, seen)[..., start:] += future[: seen - start, :, : seen - start]
        yield rows, seen, torch.softmax(scores, 1, out=scores)

"""Our attention, plugged into transformers' attention interface."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from mathmill_workloads.models.device import Placement, to_device
from mathmill_workloads.models.flash import BranchAttention
from mathmill_workloads.models.prefix_tree import PrefixTree

IMPLEMENTATION = "mathmill"

# Queries, keys and values as [batch, heads, tokens, width], and a scale; gives [batch, tokens, heads, width].
Attend = Callable[[Tensor, Tensor, Tensor, float], Tensor]


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    *,
    attend: Attend,
    scaling: float | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    return attend(query, key, value, scaling or query.shape[-1] ** -0.5), None


AttentionInterface.register(IMPLEMENTATION, _attention)


def causal(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    outputs = scaled_dot_product_attention(query, key, value, is_causal=True, scale=scale, enable_gqa=True)
    return outputs.transpose(1, 2)


class TreeAttention:
    """Each node of a prefix tree attends to itself and its ancestors."""

    def __init__(self, tree: PrefixTree, placement: Placement) -> None:
        self._tree, self._placement = tree, placement
        self._branches = None if placement.on_cpu else BranchAttention(tree, placement)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        if self._branches:
            query, key, value = (part.to(self._placement.dtype) for part in (query, key, value))
            if self._branches.suits(query, key, value):
                return self._branches(query, key, value, scale)
        return self._blocks(query, key, value, scale)

    @cached_property
    def _blocks(self) -> "BlockAttention":
        return BlockAttention(self._tree, self._placement)


class BlockAttention:
    """A tree's attention on any device, with a mask for each block of nodes.

    In depth-first order, all that a block can see is the block itself and the ancestors of its first node,
    so the cost follows the sequences' length and not the tree's size.
    """

    def __init__(self, tree: PrefixTree, placement: Placement) -> None:
        # Small blocks waste less arithmetic; large ones launch fewer kernels.
        smallest = 96 if placement.on_cpu else 1024
        seen, self._masks, start = [], [], 0
        while start < len(tree):
            ancestors = tree.ancestors(start)
            # Each block copies its ancestors' keys, so it grows with them to keep memory linear.
            queries = np.arange(start, min(start + max(smallest, len(ancestors) // 4), len(tree)))
            keys = np.concatenate([ancestors, queries])
            visible = to_device(
                (keys <= queries[:, None]) & (queries[:, None] < tree.ends[keys]), placement.device
            )
            # Additive, or every layer would convert it and keep its own copy.
            self._masks.append(torch.where(visible, 0.0, -torch.inf).to(placement.dtype))
            seen.append(keys)
            start += len(queries)
        self._seen = to_device(np.concatenate(seen), placement.device)
        self._query_counts, self._key_counts = ([mask.shape[side] for mask in self._masks] for side in (0, 1))

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        if query.is_cuda:  # CUDA's fused kernels take a mask or grouped heads, but not both.
            key, value = (part.repeat_interleave(query.shape[1] // key.shape[1], 1) for part in (key, value))
        blocks = zip(
            query.split(self._query_counts, 2),
            self._gather(key),
            self._gather(value),
            self._masks,
            strict=True,
        )
        outputs = [
            scaled_dot_product_attention(*block, scale=scale, enable_gqa=not query.is_cuda).transpose(1, 2)
            for block in blocks
        ]
        return torch.cat(outputs, 1)

    def _gather(self, states: Tensor) -> list[Tensor]:
        # One gather and a split, because a slice for each block would have a full-size gradient.
        gathered = states.transpose(1, 2)[0].index_select(0, self._seen)
        return [block.transpose(0, 1)[None] for block in gathered.split(self._key_counts)]

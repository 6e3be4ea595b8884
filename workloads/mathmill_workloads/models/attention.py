"""Our attention, plugged into transformers' attention interface."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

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


class TreeAttention:
    """Each node of a prefix tree attends to itself and its ancestors.

    Nodes are taken in blocks. In depth-first order, all that a block can see is the block itself and the
    ancestors of its first node, so the cost follows the sequences' length and not the tree's size.
    """

    def __init__(self, tree: PrefixTree, device: torch.device) -> None:
        # Small blocks waste less arithmetic; large ones launch fewer kernels.
        self._block = 96 if device.type == "cpu" else 1024
        seen, self._masks = [], []
        for start in range(0, len(tree), self._block):
            queries = np.arange(start, min(start + self._block, len(tree)))
            keys = np.concatenate([tree.ancestors(start), queries])
            visible = (keys <= queries[:, None]) & (queries[:, None] < tree.ends[keys])
            seen.append(keys)
            mask = torch.from_numpy(visible).to(device)
            # The CPU's kernel would turn a boolean mask into this one again in every layer, and keep each.
            self._masks.append(torch.where(mask, 0.0, -torch.inf) if mask.is_cpu else mask)
        self._seen = torch.from_numpy(np.concatenate(seen)).to(device)
        self._sizes = [len(keys) for keys in seen]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        if query.is_cuda:  # CUDA's fused kernels take a mask or grouped heads, but not both.
            key, value = (part.repeat_interleave(query.shape[1] // key.shape[1], 1) for part in (key, value))
        blocks = zip(
            query.split(self._block, 2), self._gather(key), self._gather(value), self._masks, strict=True
        )
        outputs = [
            scaled_dot_product_attention(*block, scale=scale, enable_gqa=not query.is_cuda).transpose(1, 2)
            for block in blocks
        ]
        return torch.cat(outputs, 1)

    def _gather(self, states: Tensor) -> list[Tensor]:
        # One gather and a split, because a slice for each block would have a full-size gradient.
        gathered = states.transpose(1, 2)[0].index_select(0, self._seen)
        return [block.transpose(0, 1)[None] for block in gathered.split(self._sizes)]

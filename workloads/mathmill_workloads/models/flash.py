"""A prefix tree's attention in one call of PyTorch's variable-length flash kernel, which comes compiled."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.backends.cuda import SDPAParams, can_use_flash_attention

from mathmill_workloads.models.device import Placement, to_device
from mathmill_workloads.models.prefix_tree import PrefixTree

# Each branch takes a copy of its ancestors' keys. Beyond so many copies a node, blocks need less memory.
MOST_COPIES = 8
# `varlen_attn` would choose between this kernel and cuDNN's, differently in each release.
flash_kernel = torch.ops.aten._flash_attention_forward.default


class BranchAttention:
    """Depth-first order falls into branches, each of which ends at a leaf.

    A branch's queries are the end of its leaf's path, and the kernel lines fewer queries up with the last
    of its keys. So causal attention over each path is the tree's, with no mask and no padding.
    """

    def __init__(self, tree: PrefixTree, placement: Placement) -> None:
        self._placement = placement
        paths = {int(path[-1]): path for path in tree.paths}
        leaves = [node for node in sorted(paths) if tree.ends[node] == node + 1]
        self._paths = [paths[leaf] for leaf in leaves]
        self._bounds = np.array([[-1, *leaves], np.cumsum([-1, *map(len, self._paths)])], dtype=np.int32) + 1

    def suits(self, query: Tensor, key: Tensor, value: Tensor) -> bool:
        nodes, copies = self._bounds[:, -1]
        # PyTorch's own check counts on padding to such a width, which this call does not do.
        is_aligned = query.shape[-1] % 8 == 0
        call = SDPAParams(query, key, value, None, 0.0, False, True)
        return bool(copies <= MOST_COPIES * nodes) and is_aligned and can_use_flash_attention(call)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        seen, query_bounds, key_bounds = self._indices
        # Through fp32, in which the gradients of a prompt's many copies are then summed.
        keys, values = (
            part[0].transpose(0, 1).float().index_select(0, seen).to(part.dtype) for part in (key, value)
        )
        outputs: Tensor = flash_kernel(
            query[0].transpose(0, 1).contiguous(),
            keys,
            values,
            query_bounds,
            key_bounds,
            *np.diff(self._bounds).max(1).tolist(),
            dropout_p=0.0,
            is_causal=True,
            return_debug_mask=False,
            scale=scale,
        )[0]
        return outputs[None]

    @cached_property
    def _indices(self) -> list[Tensor]:
        return [
            to_device(one, self._placement.device) for one in (np.concatenate(self._paths), *self._bounds)
        ]

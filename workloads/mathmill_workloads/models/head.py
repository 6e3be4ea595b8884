"""Log-probs of chosen tokens, without ever holding a whole row of logits."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mathmill_workloads.models import onednn
from mathmill_workloads.models.prefix_tree import Indices

# The logits in one block: what a CPU's cache holds, or enough to keep a GPU busy.
CPU_LOGITS, GPU_LOGITS = 1 << 20, 1 << 27
_ALIGNMENT = 64


def chosen_log_probs(
    head: nn.Linear, states: Tensor, rows: Indices, tokens: Indices, temperature: float
) -> Tensor:
    """log softmax(head(states) / temperature)[rows, tokens], a block of the vocabulary at a time.

    Blocks of the vocabulary, not of rows, so that each part of the head's gradient is written once.
    """
    width = (CPU_LOGITS if states.is_cpu else GPU_LOGITS) // len(
        states
    ) // _ALIGNMENT * _ALIGNMENT or _ALIGNMENT
    linear = onednn.linear if isinstance(head, onednn.OneDnnLinear) else nn.functional.linear

    def block(states: Tensor, weight: Tensor, bias: Tensor | None, places: Tensor) -> tuple[Tensor, Tensor]:
        logits = linear(states, weight, bias).float()
        logits = logits if temperature == 1 else logits / temperature
        return logits.flatten().index_select(0, places), logits.logsumexp(1)

    def on_device(indices: Indices) -> Tensor:
        return torch.from_numpy(indices).to(states.device)

    weights = head.weight.split(width)
    biases = head.bias.split(width) if head.bias is not None else [None] * len(weights)
    members = [np.flatnonzero(tokens // width == number) for number in range(len(weights))]
    blocks = []
    for weight, bias, member in zip(weights, biases, members, strict=True):
        places = on_device(rows[member] * len(weight) + tokens[member] % width)
        # The logits are computed again for the backward pass, rather than kept.
        blocks.append(
            checkpoint(block, states, weight, bias, places, use_reentrant=False, preserve_rng_state=False)
        )
    logits, normalisers = zip(*blocks, strict=True)
    chosen = torch.cat(logits).index_select(0, on_device(np.concatenate(members).argsort()))
    return chosen - torch.stack(normalisers).logsumexp(0).index_select(0, on_device(rows))

"""A transformer under any head, run by the fast path or the plain one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from transformers import PreTrainedModel

from mathmill_workloads.models import attention
from mathmill_workloads.models.architectures import llama_parts, obstacle_to_fast_path
from mathmill_workloads.models.batching import Example, Lineup
from mathmill_workloads.models.device import Placement, to_device
from mathmill_workloads.models.fused_layers import activation_bytes, use_fused_layers
from mathmill_workloads.models.lean_layers import use_lean_layers
from mathmill_workloads.models.onednn import use_onednn
from mathmill_workloads.models.prefix_tree import PrefixTree
from mathmill_workloads.runtime.ranks import Ranks

__all__ = ["Backbone", "Example"]

# A micro-batch's default size, in computed tokens.
FEWEST_CPU_TOKENS, MOST_CPU_TOKENS, GPU_TOKENS, MOST_GPU_TOKENS = 512, 1536, 4096, 32768
# Where a model's activations are known, it takes this share of a GPU's memory instead.
ACTIVATION_SHARE = 0.25


class Backbone(ABC):
    """The fast path runs a batch as one prefix tree, with no padding. The plain path is transformers' own."""

    def __init__(self, network: PreTrainedModel, placement: Placement, longest: int) -> None:
        # No dropout: the policy that is scored must be the one that was sampled.
        self.network = network.eval()
        self.placement = placement
        self.device = placement.device
        self.obstacle = obstacle_to_fast_path(network, longest)
        if self.is_fast:
            network.set_attn_implementation(attention.IMPLEMENTATION)
        if placement.on_cpu and placement.dtype == torch.float32:
            use_onednn(network)
            if self.is_fast:
                use_lean_layers(network)
        if self.is_fast and not placement.on_cpu:
            use_fused_layers(network, placement.dtype)

    @property
    def is_fast(self) -> bool:
        return self.obstacle is None

    @property
    @abstractmethod
    def head(self) -> nn.Linear: ...

    @abstractmethod
    def nothing(self) -> Tensor:
        """A zero that has passed through the whole network."""

    def micro_batches[ExampleT: Example](
        self, examples: Sequence[ExampleT], budget: int | None = None, ranks: Ranks | None = None
    ) -> list[list[ExampleT]]:
        """Cuts examples into parts of at most `budget` computed tokens, keeping like prefixes together.

        Ranks wait for each other at every pass, so all cut theirs into as many like parts as any needs.
        """
        lineup = Lineup(examples, shares_prefixes=self.is_fast)
        # By default: room for several examples on one prompt, and some room beside even the longest.
        parts = lineup.within(budget or max(self._usual_tokens(lineup.longest), lineup.longest * 3 // 2))
        return lineup.evenly(max(ranks.gather(len(parts)))) if ranks and ranks.count > 1 else parts

    def hidden_states(self, tokens: Tensor, positions: Tensor, attend: attention.Attend) -> Tensor:
        """The fast path's forward pass: [batch, tokens] in, [batch, tokens, width] out."""
        outputs = self.network.base_model(
            input_ids=tokens, position_ids=positions, use_cache=False, attend=attend
        )
        hidden: Tensor = outputs.last_hidden_state
        return hidden

    def tree_states(self, tree: PrefixTree, attend: attention.Attend) -> Tensor:
        return self.hidden_states(self.tensor([tree.tokens]), self.tensor([tree.positions]), attend)[0]

    def tensor(self, values: ArrayLike) -> Tensor:
        return to_device(np.asarray(values, dtype=np.int64), self.device)

    def _usual_tokens(self, longest: int) -> int:
        if self.placement.on_cpu:
            return min(MOST_CPU_TOKENS, max(FEWEST_CPU_TOKENS, 6 * longest))
        if not (self.is_fast and llama_parts(self.network, "MLP")):
            return GPU_TOKENS
        # All of it, not what is free: the reference and the update must cut a batch alike.
        room = torch.cuda.get_device_properties(self.device).total_memory * ACTIVATION_SHARE
        return min(MOST_GPU_TOKENS, int(room / activation_bytes(self.network.config, self.placement.dtype)))

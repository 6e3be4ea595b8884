"""A transformer under any head, run by the fast path or the plain one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from mathmill_workloads.models import attention
from mathmill_workloads.models.architectures import obstacle_to_fast_path
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.lean_layers import use_lean_layers
from mathmill_workloads.models.onednn import use_onednn
from mathmill_workloads.models.prefix_tree import PrefixTree, Tokens, common_length

# A micro-batch's default size, in computed tokens.
FEWEST_CPU_TOKENS, MOST_CPU_TOKENS, GPU_TOKENS = 512, 1536, 4096


@dataclass
class Example:
    prompt: Tokens
    completion: Tokens

    @property
    def inputs(self) -> Tokens:
        """The last token is only predicted, never read."""
        return self.prompt + self.completion[:-1]

    @property
    def members(self) -> Sequence["Example"]:
        """The sequences that its loss needs in one pass."""
        return (self,)


ExampleT = TypeVar("ExampleT", bound=Example)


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

    @property
    def is_fast(self) -> bool:
        return self.obstacle is None

    @property
    @abstractmethod
    def head(self) -> nn.Linear: ...

    @abstractmethod
    def nothing(self) -> Tensor:
        """A zero that has passed through the whole network."""

    def micro_batches(self, examples: Sequence[ExampleT], budget: int | None = None) -> list[list[ExampleT]]:
        """Cuts examples into parts of about `budget` computed tokens, keeping like prefixes together."""
        ordered = sorted(examples, key=lambda example: example.inputs)
        inputs = [[member.inputs for member in example.members] for example in ordered]
        longest = max(len(tokens) for members in inputs for tokens in members)
        # By default: room for several examples on one prompt, and some room beside even the longest.
        usual = (
            min(MOST_CPU_TOKENS, max(FEWEST_CPU_TOKENS, 6 * longest)) if self.placement.on_cpu else GPU_TOKENS
        )
        budget = budget or max(usual, longest * 3 // 2)

        def cost(members: list[Tokens], previous: Tokens) -> int:
            pairs = zip([previous, *members], members, strict=False)
            added = (len(tokens) - common_length(before, tokens) for before, tokens in pairs)
            return sum(added) if self.is_fast else longest * len(members)

        parts: list[list[ExampleT]] = []
        used = budget
        for number, (example, members) in enumerate(zip(ordered, inputs, strict=True)):
            used += cost(members, inputs[number - 1][0])
            if not parts or used > budget:
                parts.append([])
                used = cost(members, ())
            parts[-1].append(example)
        return parts

    def hidden_states(self, tokens: Tensor, positions: Tensor, attend: attention.Attend) -> Tensor:
        """The fast path's forward pass: [batch, tokens] in, [batch, tokens, width] out."""
        outputs = self.network.base_model(
            input_ids=tokens, position_ids=positions, use_cache=False, attend=attend
        )
        hidden: Tensor = outputs.last_hidden_state
        return hidden

    def tree_states(self, tree: PrefixTree, attend: attention.Attend) -> Tensor:
        return self.hidden_states(self.tensor([tree.tokens]), self.tensor([tree.positions]), attend)[0]

    def tensor(self, values: object) -> Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=self.device)


ModelT = TypeVar("ModelT", bound=Backbone)

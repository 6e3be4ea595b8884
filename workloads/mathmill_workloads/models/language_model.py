"""A causal language model that scores completions, by the fast path or the plain one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from mathmill_workloads.models import attention, causal_cpu
from mathmill_workloads.models.architectures import obstacle_to_fast_path
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.head import chosen_log_probs
from mathmill_workloads.models.lean_layers import use_lean_layers
from mathmill_workloads.models.onednn import OneDnnLinear, use_onednn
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


ExampleT = TypeVar("ExampleT", bound=Example)


class LanguageModel:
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

    def log_probs(self, examples: Sequence[Example], temperature: float = 1.0) -> Tensor:
        """log π of every completion token, in one fp32 vector, in the examples' order."""
        with self.placement.autocast():
            if not self.is_fast:
                return self._plain_log_probs(examples, temperature)
            if {(len(one.prompt), len(one.completion)) for one in examples} == {
                (1, len(examples[0].completion))
            }:
                return self._block_log_probs(examples, temperature)
            return self._tree_log_probs(examples, temperature)

    def nothing(self) -> Tensor:
        """A zero that has passed through the whole network."""
        return self.log_probs([Example((0,), (0,))]).sum() * 0

    def micro_batches(self, examples: Sequence[ExampleT], budget: int | None = None) -> list[list[ExampleT]]:
        """Cuts examples into parts of about `budget` computed tokens, keeping like prefixes together."""
        ordered = sorted(examples, key=lambda example: example.inputs)
        inputs = [example.inputs for example in ordered]
        longest = max(map(len, inputs))
        # By default: room for several examples on one prompt, and some room beside even the longest.
        usual = (
            min(MOST_CPU_TOKENS, max(FEWEST_CPU_TOKENS, 6 * longest)) if self.placement.on_cpu else GPU_TOKENS
        )
        budget = budget or max(usual, longest * 3 // 2)
        parts: list[list[ExampleT]] = []
        used = budget
        for example, tokens, previous in zip(ordered, inputs, [(), *inputs], strict=False):
            cost = len(tokens) - common_length(previous, tokens) if self.is_fast else longest
            if not parts or used + cost > budget:
                parts.append([])
                used, cost = 0, len(tokens) if self.is_fast else longest
            parts[-1].append(example)
            used += cost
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

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.network.get_output_embeddings()(hidden)
        return logits.float()

    def tensor(self, values: object) -> Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=self.device)

    def _tree_log_probs(self, examples: Sequence[Example], temperature: float) -> Tensor:
        tree = PrefixTree([example.inputs for example in examples])
        hidden = self.tree_states(tree, attention.TreeAttention(tree, self.placement))
        predictors = [path[len(one.prompt) - 1 :] for path, one in zip(tree.paths, examples, strict=True)]
        nodes, rows = np.unique(np.concatenate(predictors), return_inverse=True)
        targets = np.concatenate([example.completion for example in examples])

        states = hidden.index_select(0, self.tensor(nodes))
        return chosen_log_probs(self.network.get_output_embeddings(), states, rows, targets, temperature)

    def _block_log_probs(self, examples: Sequence[Example], temperature: float) -> Tensor:
        """Pretraining's sequences have one length and share nothing, so they need no mask."""
        tokens = np.array([example.prompt + example.completion for example in examples])
        positions = torch.arange(tokens.shape[1] - 1, device=self.device)[None]
        head, targets = self.network.get_output_embeddings(), tokens[:, 1:].ravel()
        attend = causal_cpu.causal if isinstance(head, OneDnnLinear) else attention.causal
        states = self.hidden_states(self.tensor(tokens[:, :-1]), positions, attend).flatten(0, 1)
        return chosen_log_probs(head, states, np.arange(len(targets)), targets, temperature)

    def _plain_log_probs(self, examples: Sequence[Example], temperature: float) -> Tensor:
        parts = []
        for example in examples:  # One at a time, so that no architecture can mishandle padding.
            logits = self.network(input_ids=self.tensor([example.inputs]), use_cache=False).logits
            log_probs = (logits[0, len(example.prompt) - 1 :].float() / temperature).log_softmax(-1)
            parts.append(log_probs.gather(1, self.tensor(example.completion)[:, None])[:, 0])
        return torch.cat(parts)

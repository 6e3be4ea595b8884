"""A causal language model that scores completions, by the fast path or the plain one."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mathmill_workloads.models import attention, causal_cpu
from mathmill_workloads.models.backbone import Backbone, Example
from mathmill_workloads.models.fused_head import fused_log_probs
from mathmill_workloads.models.head import chosen_log_probs
from mathmill_workloads.models.onednn import OneDnnLinear
from mathmill_workloads.models.prefix_tree import Indices, PrefixTree


class LanguageModel(Backbone):
    @property
    def head(self) -> nn.Linear:
        head: nn.Linear = self.network.get_output_embeddings()
        return head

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
        return self.log_probs([Example((0,), (0,))]).sum() * 0

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.head(hidden)
        return logits.float()

    def _tree_log_probs(self, examples: Sequence[Example], temperature: float) -> Tensor:
        tree = PrefixTree([example.inputs for example in examples])
        hidden = self.tree_states(tree, attention.TreeAttention(tree, self.placement))
        predictors = [path[len(one.prompt) - 1 :] for path, one in zip(tree.paths, examples, strict=True)]
        targets = np.concatenate([example.completion for example in examples])
        return self._chosen(hidden, np.concatenate(predictors), targets, temperature)

    def _block_log_probs(self, examples: Sequence[Example], temperature: float) -> Tensor:
        """Pretraining's sequences have one length and share nothing, so they need no mask."""
        tokens = np.array([example.prompt + example.completion for example in examples])
        positions = torch.arange(tokens.shape[1] - 1, device=self.device)[None]
        attend = causal_cpu.causal if isinstance(self.head, OneDnnLinear) else attention.causal
        hidden = self.hidden_states(self.tensor(tokens[:, :-1]), positions, attend).flatten(0, 1)
        return self._chosen(hidden, np.arange(len(hidden)), tokens[:, 1:].ravel(), temperature)

    def _chosen(self, hidden: Tensor, predictors: Indices, targets: Indices, temperature: float) -> Tensor:
        if self.placement.on_cpu:
            nodes, rows = np.unique(predictors, return_inverse=True)
            states = hidden.index_select(0, self.tensor(nodes))
            return chosen_log_probs(self.head, states, rows, targets, temperature)
        # Through fp32, in which the gradients of a node that predicts for many outputs are then summed.
        states = hidden.float().index_select(0, self.tensor(predictors))
        return fused_log_probs(self.head, states, self.tensor(targets), temperature, self.placement.dtype)

    def _plain_log_probs(self, examples: Sequence[Example], temperature: float) -> Tensor:
        parts = []
        for example in examples:  # One at a time, so that no architecture can mishandle padding.
            logits = self.network(input_ids=self.tensor([example.inputs]), use_cache=False).logits
            log_probs = (logits[0, len(example.prompt) - 1 :].float() / temperature).log_softmax(-1)
            parts.append(log_probs.gather(1, self.tensor(example.completion)[:, None])[:, 0])
        return torch.cat(parts)

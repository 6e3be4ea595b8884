"""A transformer that gives a number at chosen tokens: a reward model, or PPO's value model."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mathmill_workloads.models.attention import TreeAttention
from mathmill_workloads.models.backbone import Backbone
from mathmill_workloads.models.prefix_tree import PrefixTree, Tokens


class ScoringModel(Backbone):
    @property
    def head(self) -> nn.Linear:
        head = self.network.get_submodule("score")
        assert isinstance(head, nn.Linear)
        return head

    def scores(self, sequences: Sequence[Tokens], places: Sequence[Sequence[int]]) -> Tensor:
        """The head's output at some places of each sequence, in one fp32 vector."""
        with self.placement.autocast():
            states = self._tree_states(sequences, places) if self.is_fast else self._plain(sequences, places)
        # In fp32, since bf16 would make near scores equal.
        scores = states.float() @ self.head.weight[0].float()
        return scores if self.head.bias is None else scores + self.head.bias.float()

    def nothing(self) -> Tensor:
        return self.scores([(0,)], [(0,)]).sum() * 0

    def _tree_states(self, sequences: Sequence[Tokens], places: Sequence[Sequence[int]]) -> Tensor:
        tree = PrefixTree(sequences)
        nodes = np.concatenate([path[list(own)] for path, own in zip(tree.paths, places, strict=True)])
        return self.tree_states(tree, TreeAttention(tree, self.placement)).index_select(0, self.tensor(nodes))

    def _plain(self, sequences: Sequence[Tokens], places: Sequence[Sequence[int]]) -> Tensor:
        hidden = (
            self.network.base_model(input_ids=self.tensor([tokens]), use_cache=False).last_hidden_state[0]
            for tokens in sequences
        )
        return torch.cat([states[self.tensor(own)] for states, own in zip(hidden, places, strict=True)])

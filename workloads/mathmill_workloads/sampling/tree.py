"""The fast sampler. A row is a distinct prefix: completions share it until they draw different tokens."""

import numpy as np
import torch
from torch import Tensor

from mathmill_workloads.models.attention import TreeAttention
from mathmill_workloads.models.prefix_tree import Indices, PrefixTree, Tokens, common_length
from mathmill_workloads.sampling.cache import DecodingAttention, SharedKeys
from mathmill_workloads.sampling.draws import Draws
from mathmill_workloads.sampling.interface import Decoding
from mathmill_workloads.sampling.waves import Order, WaveSampler

# An opening that all prompts have, such as few-shot examples, is worth keys of its own from this length.
SHARED_OPENING = 64
# A prompt token also needs activations while it is read, worth about twice its keys and values.
PROMPT_WEIGHT = 3


class TreeSampler(WaveSampler):
    def _joining_cost(self, prompt: Tokens, wave: list[Order]) -> float:
        if wave and prompt is wave[-1].prompt:
            return 0
        if not wave:
            return PROMPT_WEIGHT * len(prompt)
        # Stored keys are padded to the longest prompt, which is always the newest.
        padding = (len(prompt) - len(wave[-1].prompt)) * len({order.request for order in wave})
        computed = len(prompt) - common_length(prompt, wave[0].prompt)
        return len(prompt) + padding + (PROMPT_WEIGHT - 1) * computed

    def _decode(self, prompts: list[Tokens], draws: Draws, decoding: Decoding) -> None:
        model = self._model
        numbers = {prompt: number for number, prompt in enumerate(dict.fromkeys(prompts))}
        hidden, opening, rest = self._read_prompts(list(numbers))
        shared = [rest, opening] if opening else [rest]
        attend = DecodingAttention(shared, len(prompts), decoding.max_tokens, self._cache_dtype)
        prompt_lengths = np.array([len(prompt) for prompt in numbers])
        row_of_completion = np.array([numbers[prompt] for prompt in prompts])
        prompt_of_row = np.arange(len(numbers))
        while True:
            self._on_token(draws.position)
            tokens, going_on = draws.draw(model.logits(hidden), row_of_completion)
            if not going_on.any():
                return
            parents, tokens, row_of_completion = _branch(row_of_completion[going_on], tokens[going_on])
            prompt_of_row = prompt_of_row[parents]
            rest.seat(prompt_of_row)
            if opening:
                opening.seat(np.zeros_like(parents))
            attend.begin_token(parents)
            positions = prompt_lengths[prompt_of_row] + draws.position - 1
            hidden = model.hidden_states(
                model.tensor(tokens[:, None]), model.tensor(positions[:, None]), attend
            )[:, 0]

    def _read_prompts(self, prompts: list[Tokens]) -> tuple[Tensor, SharedKeys | None, SharedKeys]:
        """Each prompt's last hidden state, and the keys of the common opening and of what follows it."""
        model, tree = self._model, PrefixTree(prompts)
        split = min(common_length(min(prompts), max(prompts)), min(map(len, prompts)) - 1)
        if split < SHARED_OPENING or len(prompts) == 1:
            split = 0
        opening = SharedKeys([tree.paths[0][:split]], model.device) if split else None
        rest = SharedKeys([path[split:] for path in tree.paths], model.device)
        attend = TreeAttention(tree, model.placement)

        def attend_and_keep(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            states = torch.cat([key, value]).to(self._cache_dtype)
            for part in filter(None, (opening, rest)):
                part.add_layer(states)
            return attend(query, key, value, scale)

        hidden = model.tree_states(tree, attend_and_keep)
        return hidden[model.tensor([path[-1] for path in tree.paths])], opening, rest


def _branch(rows: Indices, tokens: Indices) -> tuple[Indices, Indices, Indices]:
    """Makes a new row of each distinct (row, token). Returns their parents and tokens, and each pair's row.

    A first child keeps its parent's place where it can, so that few rows of the cache are copied.
    """
    pairs, branch_of_pair = np.unique(rows << 32 | tokens, return_inverse=True)
    parents, tokens = np.divmod(pairs, 1 << 32)
    stays = (parents < len(parents)) & (np.diff(parents, prepend=-1) > 0)
    places = parents.copy()
    places[~stays] = np.setdiff1d(np.arange(len(parents)), parents[stays])
    order = places.argsort()
    return parents[order], tokens[order], places[branch_of_pair]

"""The sampler for any architecture: transformers decodes, and we choose the tokens."""

import math
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteriaList

from mathmill_workloads.models.prefix_tree import Tokens
from mathmill_workloads.sampling.draws import Draws
from mathmill_workloads.sampling.interface import Decoding
from mathmill_workloads.sampling.waves import Order, WaveSampler


class PlainSampler(WaveSampler):
    def _joining_cost(self, prompt: Tokens, wave: list[Order]) -> float:
        # Not every architecture honours padding, so a wave's prompts have one length.
        return math.inf if wave and len(wave[0].prompt) != len(prompt) else len(prompt)

    def _decode(self, prompts: list[Tokens], draws: Draws, decoding: Decoding) -> None:
        def force_our_draw(_: Tensor, logits: Tensor) -> Tensor:
            self._on_token(draws.position)
            rows = draws.alive
            tokens, _going_on = draws.draw(logits[rows].float(), rows.argsort())
            forced = torch.zeros_like(logits)
            forced[rows, tokens] = 1
            return forced

        def all_done(so_far: Tensor, *_: object, **__: object) -> Tensor:
            return torch.full_like(so_far[:, 0], len(draws.alive) == 0, dtype=torch.bool)

        inputs = self._model.tensor(prompts)
        network: Any = self._model.network
        network.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            max_new_tokens=decoding.max_tokens,
            do_sample=False,
            eos_token_id=None,
            logits_processor=LogitsProcessorList([force_our_draw]),
            stopping_criteria=StoppingCriteriaList([all_done]),
        )

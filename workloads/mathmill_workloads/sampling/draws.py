"""Draws tokens from logits, and keeps what each completion has drawn."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mathmill.api.errors import MathmillError
from mathmill_workloads.models.device import to_device
from mathmill_workloads.models.prefix_tree import Indices
from mathmill_workloads.sampling.interface import Completion, Decoding

# A token is found by drawing a block of the vocabulary and then a token in it, which needs no long scan.
_BLOCK = 256


class Draws:
    def __init__(self, seeds: Sequence[int], decoding: Decoding, limits: Sequence[int] = ()) -> None:
        shape = len(seeds), decoding.max_tokens
        self._decoding = decoding
        self._uniforms = np.stack([np.random.default_rng(seed).random((shape[1], 2)) for seed in seeds])
        self._tokens = np.zeros(shape, dtype=np.int64)
        self._log_probs = np.zeros(shape, dtype=np.float32)
        self._lengths = np.zeros(len(seeds), dtype=np.int64)
        self._limits = np.array(limits or [decoding.max_tokens] * len(seeds))
        self._has_stopped = np.zeros(len(seeds), dtype=bool)
        self._stop_tokens = list(decoding.stop_tokens)
        self.position = 0
        # The completions that need another token.
        self.alive: Indices = np.arange(len(seeds))

    def draw(self, logits: Tensor, rows: Indices) -> tuple[Indices, NDArray[np.bool_]]:
        """Extends each live completion from its row of `logits`. Returns their tokens, and which go on."""
        uniforms = to_device(self._uniforms[self.alive, self.position], logits.device)
        drawn = _draw(logits, to_device(rows, logits.device), uniforms, self._decoding)
        # A token's one wait for a GPU. fp64 holds both parts exactly.
        numbers, log_probs = torch.stack([part.double() for part in drawn]).cpu().numpy()
        if not np.isfinite(log_probs).all():
            raise MathmillError("the model's logits are not finite numbers, so its weights are damaged")
        tokens = self._tokens[self.alive, self.position] = numbers.astype(np.int64)
        self._log_probs[self.alive, self.position] = log_probs
        self.position += 1
        self._lengths[self.alive] = self.position
        stops = np.isin(tokens, self._stop_tokens)
        if strings := self._decoding.stop_strings:
            tails = self._tokens[self.alive, max(0, self.position - strings.reach) : self.position]
            stops |= strings.are_in(tails.tolist())
        self._has_stopped[self.alive] = stops
        going_on = ~stops & (self.position < self._limits[self.alive])
        self.alive = self.alive[going_on]
        return tokens, going_on

    def completions(self) -> list[Completion]:
        return [
            Completion(
                tokens=tuple(tokens[:length].tolist()),
                log_probs=log_probs[:length].tolist(),
                cut_off=not has_stopped,
            )
            for tokens, log_probs, length, has_stopped in zip(
                self._tokens, self._log_probs, self._lengths, self._has_stopped, strict=True
            )
        ]


def _draw(logits: Tensor, rows: Tensor, uniforms: Tensor, decoding: Decoding) -> tuple[Tensor, Tensor]:
    probabilities = (logits if decoding.temperature in (0, 1) else logits / decoding.temperature).softmax(-1)
    if decoding.temperature == 0:
        tokens = logits.argmax(-1)[rows]
        return tokens, probabilities[rows, tokens].log()
    if decoding.top_p < 1:
        probabilities = _nucleus(probabilities, decoding.top_p)
    if padding := -probabilities.shape[1] % _BLOCK:
        probabilities = torch.nn.functional.pad(probabilities, (0, padding))
    blocks = probabilities.unflatten(1, (-1, _BLOCK))
    block = _pick(blocks.sum(-1)[rows], uniforms[:, :1])
    tokens = block * _BLOCK + _pick(blocks[rows, block], uniforms[:, 1:])
    return tokens, probabilities[rows, tokens].log()


def _pick(weights: Tensor, uniforms: Tensor) -> Tensor:
    cumulative = weights.double().cumsum(-1)
    return (cumulative <= uniforms * cumulative[:, -1:]).sum(-1)


def _nucleus(probabilities: Tensor, top_p: float) -> Tensor:
    ranked, order = probabilities.sort(dim=-1, descending=True, stable=True)
    ranked = ranked * (ranked.cumsum(-1) - ranked < top_p)
    return torch.empty_like(ranked).scatter_(1, order, ranked / ranked.sum(-1, keepdim=True))

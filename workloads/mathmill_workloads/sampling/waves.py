"""What the built-in samplers share: cutting requests into waves that fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.onednn import packed_weights
from mathmill_workloads.models.prefix_tree import Tokens
from mathmill_workloads.sampling.draws import Draws
from mathmill_workloads.sampling.interface import Completion, Decoding, Request

# Fixed, not read from the machine: batching changes rounding, and CPU runs must repeat exactly.
CPU_CACHE_BYTES = 4 << 30
CPU_ROWS, GPU_ROWS = 256, 1024


class Order(NamedTuple):
    """One completion to make."""

    request: int
    prompt: Tokens
    seed: int


class WaveSampler(ABC):
    def __init__(
        self, model: LanguageModel, cache_tokens: int | None, on_token: Callable[[int], None]
    ) -> None:
        self._model = model
        self._cache_tokens = cache_tokens
        self._on_token = on_token
        # A CPU has no product of bf16 factors that gives fp32, and transformers' cache may hold either.
        is_rounded = model.is_fast and not model.placement.on_cpu
        self._cache_dtype = model.placement.dtype if is_rounded else torch.float32

    def sample(self, requests: Sequence[Request], decoding: Decoding) -> list[list[Completion]]:
        orders = [
            Order(at, request.prompt, seed) for at, request in enumerate(requests) for seed in request.seeds
        ]
        # Prompts of like length go together, so that little is padding.
        orders.sort(key=lambda order: len(order.prompt))
        results: list[list[Completion]] = [[] for _ in requests]
        # Not inference_mode, under which autocast converts the weights again for every token.
        with torch.no_grad(), self._model.placement.autocast(), packed_weights(self._model.network):
            for wave in self._waves(orders, decoding.max_tokens):
                limits = [requests[order.request].max_tokens or decoding.max_tokens for order in wave]
                draws = Draws([order.seed for order in wave], decoding, limits)
                self._decode([order.prompt for order in wave], draws, decoding)
                for order, completion in zip(wave, draws.completions(), strict=True):
                    results[order.request].append(completion)
        return results

    @abstractmethod
    def _decode(self, prompts: list[Tokens], draws: Draws, decoding: Decoding) -> None:
        """Draws until no completion is alive. There is a prompt for each completion."""

    @abstractmethod
    def _joining_cost(self, prompt: Tokens, wave: list[Order]) -> float:
        """The cache, in tokens, that a prompt adds to a wave."""

    def _waves(self, orders: list[Order], max_tokens: int) -> Iterator[list[Order]]:
        budget = self._cache_tokens or self._affordable_tokens()
        most_rows = CPU_ROWS if self._model.placement.on_cpu else GPU_ROWS
        wave: list[Order] = []
        used = 0.0
        for order in orders:
            used += max_tokens + self._joining_cost(order.prompt, wave)
            if wave and (used > budget or len(wave) == most_rows):
                yield wave
                wave, used = [], max_tokens + self._joining_cost(order.prompt, [])
            wave.append(order)
        if wave:
            yield wave

    def _affordable_tokens(self) -> int:
        config, placement = self._model.network.config.get_text_config(), self._model.placement
        heads = getattr(config, "num_attention_heads", None) or 1
        cached_heads = getattr(config, "num_key_value_heads", None) or heads
        head_width = getattr(config, "head_dim", None) or config.hidden_size // heads
        token_bytes = 2 * config.num_hidden_layers * cached_heads * head_width * self._cache_dtype.itemsize
        if placement.on_cpu:
            return int(CPU_CACHE_BYTES // token_bytes)
        free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        # The other half is for logits, and for the weights' bf16 copy.
        return int(free // 2 // token_bytes)

"""Samples on a rank's engines. They have no tokenizer, so stop strings are looked for here."""

import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from mathmill.api.base import Json
from mathmill.api.errors import InputError, MathmillError
from mathmill_workloads.sampling.interface import Completion, Decoding, Finished, Request, StopStrings
from mathmill_workloads.sampling.vllm_engine.messages import Abort, Add, Drawn, Piece
from mathmill_workloads.sampling.vllm_engine.processes import Engine, Engines

# Tokens drawn between two looks for a stop string. Any that follow one are thrown away.
_LOOK_EVERY = 16
# vLLM refuses a higher one, and quietly raises a lower one.
_COLDEST, _HOTTEST = 0.01, 2


@dataclass
class _Draft:
    number: int
    engine: Engine
    tokens: list[int] = field(default_factory=list)
    log_probs: list[float] = field(default_factory=list)

    def extended(self, piece: Piece, strings: StopStrings | None) -> Completion | None:
        """The completion, if it ends in this piece."""
        known = len(self.tokens)
        self.tokens += piece.tokens
        self.log_probs += piece.log_probs
        if not all(map(math.isfinite, piece.log_probs)):
            raise MathmillError("vLLM's logits are not finite numbers, so the model's weights are damaged")
        end = strings.first_end(self.tokens, known) if strings and piece.tokens else None
        if not (end or piece.ending):
            return None
        return Completion(tuple(self.tokens[:end]), self.log_probs[:end], not end and piece.ending != "stop")


class VllmSampler:
    def __init__(self, engines: Engines, on_token: Callable[[int], None]) -> None:
        self._engines, self._on_token, self._position = engines, on_token, 0

    def sample(self, requests: Sequence[Request], decoding: Decoding) -> list[list[Completion]]:
        found = {number: one for some in self.stream(requests, decoding) for number, one in some.items()}
        in_order = (found[number] for number in range(len(found)))
        return [[next(in_order) for _ in request.seeds] for request in requests]

    def stream(self, requests: Sequence[Request], decoding: Decoding) -> Iterator[Finished]:
        if decoding.temperature and not _COLDEST <= decoding.temperature <= _HOTTEST:
            raise InputError(
                f"spec.sampling.temperature must be from {_COLDEST} to {_HOTTEST} for vLLM. "
                "Change it, or set spec.compute.sampler.backend to builtin"
            )
        drafts, self._position = self._order(requests, decoding), 0
        try:
            while drafts:
                busy = {draft.engine for draft in drafts.values()}
                engine, news = self._engines.receive(busy, lambda: self._on_token(self._position))
                if isinstance(news, Drawn) and (finished := self._take(engine, news, drafts, decoding)):
                    yield finished
        finally:
            for engine in {draft.engine for draft in drafts.values()}:
                engine.send(Abort(list(drafts)))

    def _order(self, requests: Sequence[Request], decoding: Decoding) -> dict[str, _Draft]:
        """Neighbours go to one engine, whose prefix cache then holds their prompt once."""
        wanted = [(request, seed) for request in requests for seed in request.seeds]
        engines, job, drafts = self._engines.each, uuid.uuid4().hex[:12], dict[str, _Draft]()
        orders = {engine: Add({}) for engine in engines}
        for number, (request, seed) in enumerate(wanted):
            name, engine = f"{job}-{number}", engines[number * len(engines) // len(wanted)]
            drafts[name] = _Draft(number, engine)
            orders[engine].orders[name] = request.prompt, _settings(request, seed, decoding)
        for engine, own in orders.items():
            engine.send(own)
        return drafts

    def _take(self, engine: Engine, news: Drawn, drafts: dict[str, _Draft], decoding: Decoding) -> Finished:
        finished, running_on = Finished(), []
        for piece in (piece for piece in news.pieces if piece.id in drafts):
            draft = drafts[piece.id]
            if completion := draft.extended(piece, decoding.stop_strings):
                finished[drafts.pop(piece.id).number] = completion
                running_on += [] if piece.ending else [piece.id]
            self._position = max(self._position, len(draft.tokens) - 1)
        if running_on:
            engine.send(Abort(running_on))
        return finished


def _settings(request: Request, seed: int, decoding: Decoding) -> Json:
    return {
        "seed": seed,
        "max_tokens": request.max_tokens or decoding.max_tokens,
        "temperature": decoding.temperature,
        "top_p": decoding.top_p,
        # Or vLLM would add the checkpoint's own to those that it is given.
        "ignore_eos": True,
        "stop_token_ids": sorted(decoding.stop_tokens),
        "logprobs": 0,
        "flat_logprobs": True,
        "detokenize": False,
        "stream_interval": _LOOK_EVERY,
        # Saves a deep copy of each.
        "skip_clone": True,
    }

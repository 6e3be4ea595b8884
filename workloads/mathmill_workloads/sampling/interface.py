from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Protocol, runtime_checkable

from mathmill.api.base import content_hash
from mathmill_workloads.models.prefix_tree import Tokens


@dataclass(frozen=True)
class Request:
    prompt: Tokens
    seeds: Sequence[int]
    """One for each completion. Its random numbers come from that alone, however requests are batched."""
    max_tokens: int | None = None
    """A lower limit than the decoding's."""


@dataclass(frozen=True)
class StopStrings:
    """A completion ends with the token that completes any of them."""

    strings: tuple[str, ...]
    decode: Callable[[Sequence[Tokens]], list[str]]

    @property
    def reach(self) -> int:
        """The most tokens that one can span, with one before it for a tokenizer that drops a first space."""
        return 1 + max(len(string.encode()) for string in self.strings)

    def are_in(self, tails: Sequence[Tokens]) -> list[bool]:
        return [any(string in text for string in self.strings) for text in self.decode(tails)]

    def first_end(self, tokens: Sequence[int], known: int) -> int | None:
        """How many tokens there are up to the first that completes one, after the `known` that do not."""
        ends, reach = range(known + 1, len(tokens) + 1), self.reach
        # Most hold none, and one look at them all shows it.
        if not ends or not self.are_in([tuple(tokens[max(0, ends[0] - reach) :])])[0]:
            return None
        found = self.are_in([tuple(tokens[max(0, end - reach) : end]) for end in ends])
        return next(compress(ends, found), None)


@dataclass(frozen=True)
class Decoding:
    max_tokens: int
    stop_tokens: frozenset[int]
    temperature: float = 1.0
    """0 is greedy."""
    top_p: float = 1.0
    stop_strings: StopStrings | None = None


@dataclass(frozen=True)
class Completion:
    tokens: Tokens
    """With the stop token, if one was drawn."""
    log_probs: Sequence[float]
    """Under the distribution that was drawn from: after temperature and truncation."""
    cut_off: bool


class Sampler(Protocol):
    def sample(self, requests: Sequence[Request], decoding: Decoding) -> list[list[Completion]]:
        """For each request, a completion for each of its seeds."""


# Completions by their number, counting through the seeds of all the requests.
Finished = dict[int, Completion]


@runtime_checkable
class Streaming(Protocol):
    def stream(self, requests: Sequence[Request], decoding: Decoding) -> Iterator[Finished]:
        """The completions of `sample`, as they end."""


def as_finished(sampler: Sampler, requests: Sequence[Request], decoding: Decoding) -> Generator[Finished]:
    """Completions as they end or, from a sampler that cannot stream, all at once."""
    if isinstance(sampler, Streaming):
        yield from sampler.stream(requests, decoding)
    else:
        yield dict(enumerate(chain.from_iterable(sampler.sample(requests, decoding))))


def derive_seeds(count: int, *identity: int | str) -> list[int]:
    return [int(content_hash([*identity, member])[:15], 16) for member in range(count)]

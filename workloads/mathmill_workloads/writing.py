"""What a model writes for a prompt: in one go or, with tools, in turns with its programs' output."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from mathmill_workloads.models.prefix_tree import Tokens
from mathmill_workloads.prompting.prompter import Prompter
from mathmill_workloads.sampling import (
    Completion,
    Decoding,
    Request,
    Sampler,
    StopStrings,
    as_finished,
    derive_seeds,
)
from mathmill_workloads.sandbox import Outcome
from mathmill_workloads.sandbox.code_blocks import last_program

TOOL_CALL = "```output"
NO_PROGRAM = "raise SyntaxError('there is no python block to run')"


@dataclass
class Output:
    prompt: Tokens
    tokens: Tokens = ()
    is_written: list[bool] = field(default_factory=list)
    """For each token: whether the model wrote it, rather than a tool."""
    log_probs: list[float] = field(default_factory=list)
    text: str = ""
    turns: list[str] = field(default_factory=list)
    """The parts of the text that the model wrote."""
    runs: list[Outcome] = field(default_factory=list)
    cut_off: bool = False
    rejection: str | None = None
    """Why a proof did not pass."""

    @property
    def from_tools(self) -> list[int]:
        """The places of the tokens that the model did not write."""
        return [at for at, is_written in enumerate(self.is_written) if not is_written]

    def extend(self, tokens: Sequence[int], text: str, log_probs: Sequence[float] | None = None) -> None:
        self.tokens += tuple(tokens)
        self.text += text
        self.is_written += [log_probs is not None] * len(tokens)
        self.log_probs += log_probs or [0.0] * len(tokens)


class Opening(NamedTuple):
    """The first `length` tokens of an output, for the model to go on from."""

    output: Output
    length: int

    @classmethod
    def through(cls, output: Output, place: int) -> "Opening":
        """Up to the token at `place`, with any tool's output that comes before the model's next turn."""
        following = range(place + 1, len(output.tokens))
        return cls(output, next((at for at in following if output.is_written[at]), len(output.tokens)))

    @property
    def tokens(self) -> Tokens:
        return self.output.tokens[: self.length]


class Writer:
    def __init__(
        self, sampler: Sampler, prompter: Prompter, run: Callable[[list[str]], list[Outcome]], most_calls: int
    ) -> None:
        self._sampler, self._prompter, self._run, self._most_calls = sampler, prompter, run, most_calls
        self._tokenizer = prompter.tokenizer

    def write(
        self,
        requests: list[Request],
        openings: Sequence[Opening | None],
        temperature: float,
        top_p: float,
        on_whole: Callable[[dict[int, Output]], None],
        *,
        has_tools: bool,
    ) -> list[Output]:
        """An output for each seed of each request. Its opening and tool output count towards its length.

        `on_whole` is also given them as they end, by their place among all.
        """
        stops = self._prompter.stops + (TOOL_CALL,) * has_tools
        ends = StopStrings(stops, self._tokenizer.decode) if stops else None
        decoding = Decoding(self._prompter.max_tokens, self._tokenizer.stop_tokens, temperature, top_p, ends)
        seeds = [seed for request in requests for seed in request.seeds]
        starts = [
            (request, one) for request, one in zip(requests, openings, strict=True) for _ in request.seeds
        ]
        outputs = [self._earlier_turns(one) if one else Output(request.prompt) for request, one in starts]
        requests = [
            Request(request.prompt + one.tokens, request.seeds, decoding.max_tokens - one.length)
            if one
            else request
            for request, one in zip(requests, openings, strict=True)
        ]
        opened, writing = [one for _, one in starts], list(range(len(outputs)))
        while writing:
            longest = max(request.max_tokens or decoding.max_tokens for request in requests)
            limited, calling = replace(decoding, max_tokens=longest), list[int]()
            with closing(as_finished(self._sampler, requests, limited)) as stream:
                for finished in stream:
                    turns = {writing[number]: one for number, one in finished.items()}
                    for at in turns:
                        if opening := opened[at]:
                            turns[at] = _whole_turn(opening, len(outputs[at].tokens), turns[at], ends)
                            opened[at] = None
                    calls = self._take_turns(outputs, turns, has_tools=has_tools)
                    on_whole({at: outputs[at] for at in turns if at not in calls})
                    calling += calls
            writing = self._call_tools(outputs, sorted(calling))
            on_whole({at: outputs[at] for at in set(calling) - set(writing)})
            requests = [self._next_turn(outputs[at], seeds[at]) for at in writing]
        return outputs

    def _take_turns(
        self, outputs: list[Output], turns: dict[int, Completion], *, has_tools: bool
    ) -> set[int]:
        """Gives the places of the outputs that call a tool."""
        texts = zip(turns, self._tokenizer.decode([one.tokens for one in turns.values()]), strict=True)
        return {
            at for at, text in texts if self._take_turn(outputs[at], turns[at], text, has_tools=has_tools)
        }

    def _call_tools(self, outputs: list[Output], calling: list[int]) -> list[int]:
        """Gives the places of the outputs that go on."""
        programs = [
            last_program(outputs[at].turns[-1].removesuffix(TOOL_CALL)) or NO_PROGRAM for at in calling
        ]
        outcomes = self._run(programs) if programs else []
        return [at for at, outcome in zip(calling, outcomes, strict=True) if self._show(outputs[at], outcome)]

    def _next_turn(self, output: Output, seed: int) -> Request:
        seeds = derive_seeds(1, seed, len(output.runs))
        return Request(output.prompt + output.tokens, seeds, self._room(output))

    def _earlier_turns(self, opening: Opening) -> Output:
        """The output as it stood before the turn in which the opening ends."""
        whole = opening.output
        changes = enumerate(pairwise(whole.is_written[: opening.length + 1]), 1)
        if not (starts := [at for at, pair in changes if pair == (False, True)]):
            return Output(whole.prompt)
        end, calls = starts[-1], len(starts)
        (text,) = self._tokenizer.decode([tokens := whole.tokens[:end]])
        is_written, log_probs = whole.is_written[:end], whole.log_probs[:end]
        return Output(
            whole.prompt, tokens, is_written, log_probs, text, whole.turns[:calls], whole.runs[:calls]
        )

    def _take_turn(self, output: Output, completion: Completion, text: str, *, has_tools: bool) -> bool:
        """Adds what the model wrote. Whether it ends with a call that may be made."""
        end = min((at for stop in self._prompter.stops if (at := text.find(stop)) >= 0), default=len(text))
        said, call, _ = text[:end].partition(TOOL_CALL) if has_tools else (text[:end], "", "")
        output.extend(completion.tokens, text if call else said, completion.log_probs)
        output.turns.append(said + call)
        output.cut_off = completion.cut_off or bool(call)
        return bool(call) and len(output.runs) < self._most_calls and self._room(output) > 0

    def _show(self, output: Output, outcome: Outcome) -> bool:
        """Adds a program's output. Whether there is room to go on."""
        output.runs.append(outcome)
        # A fence in it would end the block early.
        result = "\n".join(filter(None, (outcome.output.strip(), outcome.error))).replace("```", "'''")
        text = "\n" * (not output.text.endswith("\n")) + f"{result}\n```\n"
        (tokens,) = self._tokenizer.encode_written([text])
        if has_room := len(tokens) < self._room(output):
            output.extend(tokens, text)
        return has_room

    def _room(self, output: Output) -> int:
        return self._prompter.max_tokens - len(output.tokens)


def _whole_turn(opening: Opening, start: int, rest: Completion, ends: StopStrings | None) -> Completion:
    """The opening's tokens from `start`, with the rest of their turn."""
    tokens, cut_off = opening.tokens[start:] + rest.tokens, rest.cut_off
    known = opening.length - start
    # The sampler sees only its own tokens, so it misses a stop string that the opening begins.
    if ends and (end := ends.first_end(tokens[: known + ends.reach], known)):
        tokens, cut_off = tokens[:end], False
    log_probs = [*opening.output.log_probs[start : opening.length], *rest.log_probs]
    return Completion(tokens, log_probs[: len(tokens)], cut_off)

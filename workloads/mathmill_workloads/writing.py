"""What a model writes for a prompt: in one go or, with tools, in turns with its programs' output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from mathmill_workloads.models.prefix_tree import Tokens
from mathmill_workloads.prompting.prompter import Prompter
from mathmill_workloads.sampling import Completion, Decoding, Request, Sampler, StopStrings, derive_seeds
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


class Writer:
    def __init__(
        self, sampler: Sampler, prompter: Prompter, run: Callable[[list[str]], list[Outcome]], most_calls: int
    ) -> None:
        self._sampler, self._prompter, self._run, self._most_calls = sampler, prompter, run, most_calls
        self._tokenizer = prompter.tokenizer

    def write(
        self, requests: list[Request], temperature: float, top_p: float, *, has_tools: bool
    ) -> list[Output]:
        """An output for each seed of each request. Tool output counts towards its length."""
        stops = self._prompter.stops + (TOOL_CALL,) * has_tools
        ends = StopStrings(stops, self._tokenizer.decode) if stops else None
        decoding = Decoding(self._prompter.max_tokens, self._tokenizer.stop_tokens, temperature, top_p, ends)
        seeds = [seed for request in requests for seed in request.seeds]
        outputs = [Output(request.prompt) for request in requests for _ in request.seeds]
        writing = list(zip(outputs, seeds, strict=True))
        while writing:
            completions = [one for group in self._sampler.sample(requests, decoding) for one in group]
            turns = zip(
                writing, completions, self._tokenizer.decode([one.tokens for one in completions]), strict=True
            )
            calling = [
                pair for pair, one, text in turns if self._take_turn(pair[0], one, text, has_tools=has_tools)
            ]
            programs = [
                last_program(output.turns[-1].removesuffix(TOOL_CALL)) or NO_PROGRAM for output, _ in calling
            ]
            outcomes = self._run(programs) if programs else []
            writing = [
                pair for pair, outcome in zip(calling, outcomes, strict=True) if self._show(pair[0], outcome)
            ]
            requests = [
                Request(one.prompt + one.tokens, derive_seeds(1, seed, len(one.runs)), self._room(one))
                for one, seed in writing
            ]
            decoding = replace(decoding, max_tokens=max((self._room(one) for one, _ in writing), default=0))
        return outputs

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

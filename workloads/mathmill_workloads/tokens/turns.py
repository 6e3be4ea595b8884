"""Cuts a conversation into what the model is given and what it writes, as generation would meet them.

Few templates mark the assistant's text, so each turn is rendered as a prompt and again with its answer.
"""

import re
from collections.abc import Iterator
from os.path import commonprefix
from typing import Literal, NamedTuple

from mathmill_workloads.models.tokenizer import Messages, Tokenizer
from mathmill_workloads.tokens.chat import PROBE, after_answer

# Put inside a special token that a message spells out, which tells it from the template's own.
ESCAPE = "\ufdd0"
_TOOL_OUTPUT = re.compile(r"(?<=```output)([ \t]*\r?\n.*?(?:```[ \t]*\r?\n|(?<=\n)```|\Z))", re.DOTALL)


class Piece(NamedTuple):
    """`opening` is the first prompt, `closing` the end of a turn, and `between` leads to the next answer."""

    kind: Literal["opening", "written", "tool output", "closing", "between"]
    text: str


class RefusedError(Exception):
    """Says why a conversation cannot be trained on."""


class Turns:
    def __init__(self, tokenizer: Tokenizer, turn_end: int) -> None:
        self._tokenizer = tokenizer
        self.closing: str = tokenizer.pretrained.convert_ids_to_tokens(turn_end)
        self.special = re.compile(f"({tokenizer.special.pattern}|{re.escape(self.closing)})")
        self._before_closing = after_answer(tokenizer).partition(self.closing)[0]
        self._shown_roles = {"user", "assistant"}

    def escaped(self, text: str) -> str:
        while self.special.search(text):
            text = self.special.sub(lambda found: found[0][0] + ESCAPE + found[0][1:], text)
        return text

    def pieces(self, messages: Messages) -> Iterator[Piece]:
        """The messages' text must be `escaped`."""
        answers = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        if not answers or answers[0] == 0:
            raise RefusedError("it needs a prompt, and then a message from the assistant")
        self._check_shown(messages[: answers[-1]])
        for previous, at in zip([None, *answers], answers, strict=False):
            prompt = self._render(messages[:at], as_prompt=True)
            if previous is None:
                yield Piece("opening", prompt)
            else:
                yield Piece("between", self._after(messages[:at], previous))
            for number, text in enumerate(_TOOL_OUTPUT.split(self._written(prompt, messages[: at + 1]))):
                yield Piece("tool output" if number % 2 else "written", text)
            yield Piece("closing", self.closing)

    def _written(self, prompt: str, messages: Messages) -> str:
        whole = self._render(messages, as_prompt=False)
        if whole.startswith(prompt):
            return whole[len(prompt) :].partition(self.closing)[0]
        # The prompt begins the answer, with `<think>` say, which the finished turn leaves out.
        begun = prompt[len(commonprefix([prompt, whole])) :]  # noqa: RUF071
        return messages[-1]["content"].removeprefix(begun) + self._before_closing

    def _after(self, messages: Messages, answer: int) -> str:
        """The prompt from the end of an earlier answer. A template may rewrite all that is before."""
        _, found, rest = self._probed(messages, answer).rpartition(PROBE)
        if not found or not (closing := self.special.search(rest)):
            raise RefusedError("the chat template leaves out an earlier answer, or its end")
        return rest[closing.end() :]

    def _check_shown(self, messages: Messages) -> None:
        for at, message in enumerate(messages):
            if (role := message["role"]) not in self._shown_roles:
                if PROBE not in self._probed(messages, at):
                    raise RefusedError(f"the chat template leaves out {role} messages")
                self._shown_roles.add(role)

    def _probed(self, messages: Messages, at: int) -> str:
        probed = [*messages[:at], messages[at] | {"content": PROBE}, *messages[at + 1 :]]
        return self._render(probed, as_prompt=True)

    def _render(self, messages: Messages, *, as_prompt: bool) -> str:
        try:
            return self._tokenizer.render([messages], as_prompts=as_prompt)[0]
        except Exception as error:  # A template is a program, and may raise anything.
            raise RefusedError(f"the chat template refuses it: {error}") from None

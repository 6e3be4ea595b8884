"""Turns a model's text into vetted proof commands, with gaps."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from mathmill_workloads.proofs.allowed import CHEATS, COMMANDS, GAPS
from mathmill_workloads.proofs.errors import Rejected
from mathmill_workloads.proofs.symbols import spell_symbols
from mathmill_workloads.proofs.theory import STATEMENT_COMMANDS, Theory
from mathmill_workloads.proofs.tokens import Token, tokenise, write
from mathmill_workloads.proofs.vetting import UnknownMethod, vet

GAP = "sledgehammer"
_STARTS = COMMANDS | GAPS


def proof_tokens(text: str, theory: Theory) -> list[Token]:
    """The proof alone. The text may repeat the header and the statement before it, and have `end` after."""
    tokens = _without_header(list(tokenise(spell_symbols(text))), theory)
    if tokens and tokens[-1].text == "end":
        tokens.pop()
    if cheat := next((token for token in tokens if token.text in CHEATS), None):
        raise Rejected(f"`{cheat.text}` is not allowed")
    restated = bool(tokens) and tokens[0].text in STATEMENT_COMMANDS
    start = next((index for index, token in enumerate(tokens) if token.text in _STARTS), len(tokens))
    if restated and not theory.is_stated_by(tokens[:start]):
        raise Rejected("the statement was changed")
    if start == len(tokens):
        raise Rejected("there is no proof")
    if restated:
        return tokens[start:]
    lead_in = list(tokenise(theory.lead_in))
    return tokens if _begins_with(tokens, lead_in) else lead_in + tokens


def proof_steps(tokens: Sequence[Token], known_commands: Collection[str]) -> list[str]:
    """A command a line. `known_commands` are all the words that Isabelle would take for one."""
    for token in tokens:
        if token.text not in _STARTS and (token.text in known_commands or token.text in CHEATS):
            raise Rejected(f"the command `{token.text}` is not allowed")
    starts = [index for index, token in enumerate(tokens) if token.text in _STARTS]
    if starts[:1] != [0]:
        raise Rejected(f"a proof cannot start with `{write(tokens[:1])}`")
    commands = [tokens[start:end] for start, end in pairwise([*starts, len(tokens)])]
    following = [command[0].text for command in commands[1:]]
    return [
        _step(command)
        for command, after in zip(commands, [*following, ""], strict=True)
        if not _is_redundant(command, after)
    ]


def is_justification(step: str) -> bool:
    """Whether it closes a goal in one command, so that a gap can take its place."""
    return step in (".", "..") or step.startswith(("by ", "by("))


def _without_header(tokens: list[Token], theory: Theory) -> list[Token]:
    words = [token.text for token in tokens]
    if words[:1] == ["theory"] and "begin" in words:
        tokens = tokens[words.index("begin") + 1 :]
    opening = list(tokenise(theory.opening))
    definitions = opening[[token.text for token in opening].index("begin") + 1 :]
    return tokens[len(definitions) :] if _begins_with(tokens, definitions) else tokens


def _begins_with(tokens: Sequence[Token], prefix: Sequence[Token]) -> bool:
    return [token.text.split() for token in tokens[: len(prefix)]] == [token.text.split() for token in prefix]


def _is_redundant(command: Sequence[Token], after: str) -> bool:
    """The first word of `by sledgehammer`, or of `sledgehammer by simp`."""
    if command[0].text in GAPS:
        return after == "by"
    return after in GAPS and write(command).rstrip(" (") in ("by", "apply")


def _step(command: Sequence[Token]) -> str:
    if command[0].text in GAPS:
        return GAP
    try:
        vet(command)
    except UnknownMethod:
        if command[0].text == "by":
            return GAP
        raise
    return write(command)

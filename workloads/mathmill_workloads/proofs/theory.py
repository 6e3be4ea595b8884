"""A problem's theory file, which is the data set's own text up to where the proof begins."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mathmill_workloads.problems import Problem
from mathmill_workloads.proofs.allowed import COMMANDS
from mathmill_workloads.proofs.errors import Fault, Rejected
from mathmill_workloads.proofs.symbols import spell_symbols
from mathmill_workloads.proofs.tokens import Token, tokenise

STATEMENT_COMMANDS = ("theorem", "lemma", "corollary", "proposition")


@dataclass(frozen=True, slots=True)
class Theory:
    opening: str
    """The header from `imports` on, with any definitions."""
    statement: str
    lead_in: str
    """The start of a proof, such as `unfolding assms`, which a few statements end with."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        header, formal = spell_symbols(problem.header), spell_symbols(problem.starter)
        try:
            heading, stated = list(tokenise(header)), list(tokenise(formal))
        except Rejected as error:
            raise Fault(f"the problem cannot be read: {error}") from None
        words = [token.text for token in heading]
        if words[:1] != ["theory"] or words[2:3] != ["imports"] or "begin" not in words:
            raise Fault("the problem's header is not `theory NAME imports ... begin`")
        if not stated or stated[0].text not in STATEMENT_COMMANDS:
            raise Fault("the problem's formal statement does not start with `theorem` or `lemma`")
        cut = next((token.start for token in stated if token.text in COMMANDS), len(formal))
        return cls(header[heading[2].start :].strip(), formal[:cut].strip(), formal[cut:].strip())

    @property
    def first_proof_line(self) -> int:
        return self._preamble("").count("\n") + 1

    def source(self, name: str, proof: Sequence[str]) -> str:
        return self._preamble(name) + "".join(f"{line}\n" for line in proof) + "end\n"

    def is_stated_by(self, tokens: Sequence[Token]) -> bool:
        return _claim(tokens) == _claim(list(tokenise(self.statement)))

    def _preamble(self, name: str) -> str:
        return f"theory {name}\n{self.opening}\n\n{self.statement}\n"


def _claim(statement: Sequence[Token]) -> list[list[str]]:
    """What it says, whatever its name, spacing and kind of quotes."""
    words = [token.text for token in statement]
    start = words.index(":") + 1 if ":" in words[1:3] else 1
    return [re.findall(r"\w+|\S", token.quoted or token.text) for token in statement[start:]]

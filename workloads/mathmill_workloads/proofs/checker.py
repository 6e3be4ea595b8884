"""Gives each response a verdict, whatever happens to the server."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mathmill.api.errors import MathmillError
from mathmill.api.proofs import Isabelle
from mathmill_workloads.problems import Problem
from mathmill_workloads.proofs.errors import Fault, Rejected
from mathmill_workloads.proofs.filling import Filler
from mathmill_workloads.proofs.response import find_sketch
from mathmill_workloads.proofs.server import Check
from mathmill_workloads.proofs.session import BadProblem, CannotStart, Session
from mathmill_workloads.proofs.sketch import proof_tokens
from mathmill_workloads.proofs.theory import Theory

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Proof:
    correct: bool
    text: str | None
    """The checked proof, or the sketch that was tried. None if the response has none."""
    reason: str | None = None
    """Why the answer is wrong."""
    error: str | None = None
    """A fault of the checker, which leaves the answer unjudged."""


def _carry_on() -> None:
    """The `check` of a caller that never abandons the work."""


class ProofChecker:
    """Use it as a context manager, from one thread at a time. `check` may raise to abandon the work."""

    def __init__(self, settings: Isabelle, scratch: Path) -> None:
        self.errors = 0
        self._settings = settings
        scratch.mkdir(parents=True, exist_ok=True)
        self._home = tempfile.TemporaryDirectory(prefix="isabelle-", dir=scratch, ignore_cleanup_errors=True)
        self._session = Session(settings, Path(self._home.name).absolute())
        self._start_failure: CannotStart | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._session.stop()
        self._home.cleanup()

    def start(self, check: Check = _carry_on) -> None:
        try:
            self._session.start(check)
        except CannotStart as error:
            raise MathmillError(f"{error}. See docs/proofs.md") from None

    def check(self, pairs: Sequence[tuple[Problem, str]], check: Check = _carry_on) -> list[Proof]:
        """One verdict for each (problem, response), in order."""
        self._start_failure = None
        attempts = [(problem, find_sketch(response)) for problem, response in pairs]
        verdicts = {attempt: self._judge(*attempt, check) for attempt in dict.fromkeys(attempts)}
        proofs = [verdicts[attempt] for attempt in attempts]
        self.errors += sum(proof.error is not None for proof in proofs)
        return proofs

    def _judge(self, problem: Problem, sketch: str | None, check: Check) -> Proof:
        check()
        if sketch is None:
            return Proof(False, None, reason="the response has no proof")
        try:
            theory = Theory.of(problem)
            return Proof(True, "\n".join([theory.statement, *self._complete(theory, sketch, check)]))
        except Rejected as rejection:
            return Proof(False, sketch, reason=str(rejection))
        except Fault as fault:
            log.warning("a proof could not be checked: %s", fault)
            return Proof(False, sketch, error=str(fault))

    def _complete(self, theory: Theory, sketch: str, check: Check, *, retry: bool = True) -> list[str]:
        tokens = proof_tokens(sketch, theory)
        if self._start_failure is not None:  # Waiting for it again would cost as much for every sketch.
            raise self._start_failure
        try:
            return Filler(self._session, self._settings, theory, check).complete(tokens)
        except CannotStart as failure:
            self._start_failure = failure
            raise
        except Fault as fault:
            if not retry or isinstance(fault, BadProblem):
                raise
            log.warning("checking a proof again in a new session: %s", fault)
            return self._complete(theory, sketch, check, retry=False)

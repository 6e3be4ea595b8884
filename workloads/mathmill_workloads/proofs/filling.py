"""Completes a sketch: finds the steps that fail, fills every gap, and checks the whole."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from mathmill.api.proofs import Isabelle
from mathmill_workloads.proofs.errors import Rejected
from mathmill_workloads.proofs.results import Pass
from mathmill_workloads.proofs.server import Check
from mathmill_workloads.proofs.session import Session
from mathmill_workloads.proofs.sketch import GAP, is_justification, proof_steps
from mathmill_workloads.proofs.theory import Theory
from mathmill_workloads.proofs.tokens import Token, tokenise

# `try0` runs simp, auto, blast, force, linarith, presburger, algebra and more, each with a time limit.
_COMMON_TACTICS = ("try0", "try0 simp: field_simps")
_CLAIM = re.compile(r"(have|show|hence|thus|obtain|consider)\b")
_LONGEST_MESSAGE = 500


class Filler:
    """For one sketch. What it cannot complete, it rejects."""

    def __init__(self, session: Session, settings: Isabelle, theory: Theory, check: Check) -> None:
        self._session = session
        self._settings = settings
        self._theory = theory
        self._check = check
        self._commands = session.load(theory, check)
        self._spent = 0.0

    def complete(self, sketch: Sequence[Token]) -> list[str]:
        steps = self._open_failing_steps(proof_steps(sketch, self._commands))
        if GAP not in steps:
            return steps
        while GAP in steps:
            gap = steps.index(GAP)
            steps[gap : gap + 1] = self._fill(steps, gap)
        final = self._run(steps, self._settings.check_seconds)
        if final.errors or not final.finished:
            raise Rejected(f"with its gaps filled, {_failure(final, steps)}")
        return steps

    def _open_failing_steps(self, steps: list[str]) -> list[str]:
        """Makes gaps of justifications until the theory checks with every gap assumed."""
        while True:
            result = self._run(_assuming_gaps(steps), self._settings.check_seconds)
            if result.finished and not result.errors:
                return steps
            stated = {index for index, step in enumerate(steps) if is_justification(step)}
            # Errors after one in the structure may only follow from it. A timeout names no step at all.
            blamed = [error.step for error in result.errors]
            failing = set(takewhile(stated.__contains__, blamed)) if blamed else stated
            if not failing:
                raise Rejected(_failure(result, steps))
            steps = [GAP if index in failing else step for index, step in enumerate(steps)]
            self._keep_to_time()

    def _fill(self, steps: list[str], gap: int) -> list[str]:
        settings = self._settings
        hammer = f"sledgehammer [timeout = {settings.sledgehammer_seconds}, isar_proofs = false, dont_learn]"
        outline = _assuming_gaps([GAP if is_justification(step) else step for step in steps])
        for search, seconds in [
            (_COMMON_TACTICS, settings.check_seconds),
            ((hammer,), settings.check_seconds + settings.sledgehammer_seconds),
        ]:
            self._keep_to_time()
            result = self._run([*outline[:gap], *search, *outline[gap:]], seconds)
            if found := next(self._usable(result.suggestions), None):
                return found
        claim = next((step for step in reversed(steps[:gap]) if _CLAIM.match(step)), "the statement")
        raise Rejected(f"no proof was found for: {claim}")

    def _usable(self, suggestions: list[str]) -> Iterator[list[str]]:
        """Those that close the goal and are allowed."""
        for text in suggestions:
            with suppress(Rejected):
                steps = proof_steps(list(tokenise(text)), self._commands)
                if GAP not in steps and is_justification(steps[-1]):
                    yield steps

    def _run(self, steps: Sequence[str], seconds: float) -> Pass:
        result = self._session.run(self._theory, steps, seconds, self._check)
        self._spent += result.seconds
        return result

    def _keep_to_time(self) -> None:
        if self._spent > self._settings.proof_seconds:
            raise Rejected(f"the proof was not complete after {self._settings.proof_seconds:g} s")


def _assuming_gaps(steps: Sequence[str]) -> list[str]:
    return ["sorry" if step == GAP else step for step in steps]


def _failure(result: Pass, steps: Sequence[str]) -> str:
    if not result.errors:
        return "Isabelle ran out of time or memory"
    error = result.errors[0]
    place = f"`{steps[error.step]}` fails" if 0 <= error.step < len(steps) else "the proof is unfinished"
    return f"{place}: {' '.join(error.text.split())[:_LONGEST_MESSAGE]}"

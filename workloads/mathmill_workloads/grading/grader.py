"""Grades responses and groups answers: cheap cases in place, the rest in workers."""

import math
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from mathmill_workloads.grading.equality import Comparison, decide_cheaply
from mathmill_workloads.grading.extraction import EXTRACTORS, AnswerFormat
from mathmill_workloads.grading.pool import Failure, WorkerPool

# Few comparisons reach a worker, so more than this would mostly add start-up time.
_DEFAULT_WORKERS = 4


@dataclass(frozen=True)
class Verdict:
    correct: bool
    extracted: str | None
    error: str | None = None


class Grader:
    """Use it as a context manager, from any thread. `timeout` is the seconds allowed for one comparison."""

    def __init__(self, *, workers: int | None = None, timeout: float = 5.0) -> None:
        if workers is None:
            workers = min(_DEFAULT_WORKERS, os.cpu_count() or 1)
        if workers < 1:
            raise ValueError(f"workers must be at least 1, not {workers}")
        if not 0 < timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")
        self.errors = 0
        self._errors_lock = threading.Lock()
        self._pool = WorkerPool(workers, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.close()

    def grade(self, pairs: Sequence[tuple[str, str]], answer_format: AnswerFormat) -> list[Verdict]:
        """One verdict for each (gold answer, response), in order."""
        extract, lenient = EXTRACTORS[answer_format], answer_format != "boxed"
        return self.judge([Comparison(gold, extract(response) or "", lenient) for gold, response in pairs])

    def judge(self, comparisons: list[Comparison]) -> list[Verdict]:
        """One verdict for each answer that has already been read out of its response."""
        return [
            Verdict(
                correct=outcome is True,
                extracted=comparison.answer or None,
                error=outcome.reason if isinstance(outcome, Failure) else None,
            )
            for comparison, outcome in zip(comparisons, self._compare(comparisons), strict=True)
        ]

    def group(self, answers: Sequence[str | None]) -> list[int | None]:
        """For each answer, the index of the first that is mathematically equal to it."""

        @cache
        def tractable(answer: str) -> bool:
            # Found out once, a stuck answer costs one timeout rather than one for each rival.
            return not isinstance(self._compare([Comparison("0", answer)])[0], Failure)

        def matches(gold: str, answer: str) -> bool:
            comparison = Comparison(gold, answer)
            if (verdict := decide_cheaply(comparison)) is not None:
                return verdict
            return tractable(gold) and tractable(answer) and self._compare([comparison])[0] is True

        leaders: dict[str, int] = {}
        classes: dict[str | None, int | None] = {None: None}
        for index, answer in enumerate(answers):
            if answer is not None and answer not in classes:
                # Grading forgives some things in one direction only; votes must match in both.
                leader = next(
                    (one for one in leaders if matches(one, answer) and matches(answer, one)), answer
                )
                classes[answer] = leaders.setdefault(leader, index)
        return [classes[answer] for answer in answers]

    def _compare(self, comparisons: list[Comparison]) -> list[bool | Failure]:
        cheap = {comparison: decide_cheaply(comparison) for comparison in dict.fromkeys(comparisons)}
        hard = self._pool.compare(comparison for comparison, verdict in cheap.items() if verdict is None)
        outcomes = [hard.get(comparison, bool(cheap[comparison])) for comparison in comparisons]
        with self._errors_lock:
            self.errors += sum(isinstance(outcome, Failure) for outcome in outcomes)
        return outcomes

"""Whether a step that is wanted may have another attempt, and when."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from mathmill.api.base import content_hash
from mathmill.api.step import StepResult
from mathmill.plan.history import Attempt, History
from mathmill.plan.steps import Step

FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 2, 300


@dataclass(frozen=True)
class Work:
    """A step with every input at hand and no usable result."""

    step: Step
    fingerprint: str
    budget: str
    attempt: int
    """The running attempt's number, or else the next one's."""
    state: Literal["ready", "running", "failed"]
    not_before: float = 0
    failure: StepResult | None = None


def assess(step: Step, fingerprint: str, history: History, epoch: str) -> Work:
    budget = content_hash([step.compute.stated(), step.retry, epoch])[:16]
    if running := history.running(fingerprint):
        return Work(step, fingerprint, budget, running.number, "running")
    attempts = history.attempts.get(fingerprint, [])
    since_success = takewhile(lambda attempt: _outcome(attempt) != "succeeded", reversed(attempts))
    spent = [
        attempt for attempt in since_success if attempt.budget == budget and _outcome(attempt) != "stopped"
    ]
    if not spent:
        return Work(step, fingerprint, budget, len(attempts) + 1, "ready")
    latest = spent[0]
    may_retry = _outcome(latest) == "crashed" and len(spent) <= step.retry
    backoff = min(FIRST_BACKOFF_SECONDS * 2 ** (len(spent) - 1), LONGEST_BACKOFF_SECONDS)
    state: Literal["ready", "failed"] = "ready" if may_retry else "failed"
    return Work(
        step, fingerprint, budget, len(attempts) + 1, state, (latest.ended or 0) + backoff, latest.result
    )


def _outcome(attempt: Attempt) -> str | None:
    return attempt.result.outcome if attempt.result else None

"""Labelled solutions: which are held out, and what a reward model learns from each."""

import hashlib

from mathmill.api.base import Json
from mathmill.api.rewards import Supervision
from mathmill_workloads.imports.labels import question_key


def is_held_out(question: str, share: float) -> bool:
    """By the question alone, so that no version, seed or other solution of it moves it across."""
    digest = hashlib.sha256(question_key(question).encode()).digest()
    return int.from_bytes(digest[:8]) < share * 2**64


def outcome_of(row: Json) -> bool | None:
    """Without a verdict, a wrong step makes a solution wrong, and only good steps throughout make it right."""
    if row.get("correct") is not None:
        return bool(row["correct"])
    if not all(row["labels"]):
        return False
    return True if len(row["labels"]) == len(row["steps"]) else None


def targets_of(row: Json, supervision: Supervision) -> list[bool]:
    """None at all if the row teaches nothing."""
    if supervision == "process":
        return list(row["labels"])
    outcome = outcome_of(row)
    return [] if outcome is None else [outcome]

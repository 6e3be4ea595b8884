"""What users see of a resource. Nothing is ever decided from it."""

from typing import Literal

from mathmill.api.base import Metrics, Schema

Phase = Literal["Waiting", "Queued", "Running", "Suspended", "Succeeded", "Failed"]


class Condition(Schema):
    type: Literal["Ready", "Reconciling", "Stalled"]
    status: Literal["True", "False"]
    reason: Phase


class Progress(Schema):
    step: int
    total: int
    eta_seconds: int | None = None


class Output(Schema):
    digest: str
    uri: str
    version: int


class Status(Schema):
    phase: Phase
    message: str = ""
    observed_generation: int = -1
    conditions: list[Condition] = []
    progress: Progress | None = None
    outputs: dict[str, Output] = {}
    metrics: Metrics = {}
    warnings: list[str] = []
    outdated: bool = False


def conditions_for(phase: Phase) -> list[Condition]:
    return [
        Condition(type="Ready", status=_truth(phase == "Succeeded"), reason=phase),
        Condition(type="Reconciling", status=_truth(phase in ("Waiting", "Queued", "Running")), reason=phase),
        Condition(type="Stalled", status=_truth(phase == "Failed"), reason=phase),
    ]


def _truth(holds: bool) -> Literal["True", "False"]:
    return "True" if holds else "False"

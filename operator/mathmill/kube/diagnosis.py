"""Reads from a pod's status why it has not started, or why it ended."""

import signal

from mathmill.api.base import Json
from mathmill.api.errors import MEMORY_ADVICE
from mathmill.api.step import EXIT_DISK_FULL, EXIT_STOPPED, StepResult, crash_of
from mathmill.kube.names import STORE_SECRET

_NO_STORE_SECRET = (
    f"this namespace has no Secret {STORE_SECRET}. An administrator adds it to the chart's `tenants`, "
    "or supplies the Secret"
)
_MORE_SCRATCH = "Raise spec.compute.scratch"


def obstacle(status: Json) -> str:
    if (scheduled := _condition(status, "PodScheduled")).get("status") == "False":
        # The rest is about preemption and dynamic resources, and says nothing new.
        reasons = scheduled.get("message", "").partition(" no new claims")[0].partition(" preemption:")[0]
        return f"its pod cannot be scheduled: {reasons or scheduled.get('reason')}"
    waiting = _state(status, "waiting")
    if "message" not in waiting:
        return ""
    if f'secret "{STORE_SECRET}" not found' in waiting["message"]:
        return _NO_STORE_SECRET
    return f"its pod cannot start: {waiting.get('reason')}: {waiting['message']}"


def disruption(status: Json) -> str:
    target = _condition(status, "DisruptionTarget")
    return target.get("message", "its pod was disrupted") if target.get("status") == "True" else ""


def fault(status: Json, *, is_deleted: bool) -> StepResult | None:
    """The ending that a failed pod is to blame for. Preemption, draining and deletion are none."""
    ended, said = _state(status, "terminated"), status.get("message", "").strip()
    if status.get("phase") != "Failed":
        return None
    # The kubelet evicts for what the pod itself may have used, so this must not be free to repeat for ever.
    if status.get("reason") == "Evicted":
        if "exceed" in said and "limit" in said:
            return StepResult(outcome="diskFull", message=f"{said} {_MORE_SCRATCH}")
        return StepResult(outcome="crashed", message=f"its node evicted it: {said}")
    if ended.get("reason") == "OOMKilled":
        message = f"memory ran out. Raise spec.compute.memory, or {MEMORY_ADVICE}"
        return StepResult(outcome="crashed", message=message)
    if is_deleted or disruption(status) or (code := ended.get("exitCode")) in (0, EXIT_STOPPED):
        return None
    if code == EXIT_DISK_FULL:
        return StepResult(outcome="diskFull", message=f"its scratch disk is full. {_MORE_SCRATCH}")
    if code is None or said:
        return StepResult(outcome="crashed", message=f"its pod failed: {status.get('reason')}: {said}")
    # With no termination message, the kubelet gives the log's end.
    last_words = ended.get("message", "").strip().rpartition("\n")[2]
    return crash_of(128 - code if 128 < code < 128 + signal.NSIG else code, last_words)


def _condition(status: Json, name: str) -> Json:
    return next((one for one in status.get("conditions", ()) if one["type"] == name), {})


def _state(status: Json, name: str) -> Json:
    containers = status.get("containerStatuses", ())
    states = (one["state"][name] for one in containers if name in one.get("state", {}))
    return max(states, key=lambda state: state.get("exitCode", 0), default={})

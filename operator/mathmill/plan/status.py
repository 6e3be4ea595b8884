"""A resource's status, from its plan."""

from collections.abc import Callable, Mapping
from typing import Any

from mathmill.api.status import Output, Phase, Status, conditions_for
from mathmill.api.step import Heartbeat
from mathmill.api.validation import Fault
from mathmill.plan.decide import ResourcePlan
from mathmill.plan.history import History
from mathmill.plan.retries import Work

OUTDATED = "made before a fix that changes results. Change spec.revision to run it again"


# Of a step: its running attempt's heartbeat, why it is not running yet, or why it cannot run here.
News = Heartbeat | str | Fault


def status_of(
    plan: ResourcePlan, history: History, seen: Mapping[str, News], uri_of: Callable[[str], str]
) -> Status:
    """`seen` is by fingerprint."""
    key = plan.resource.key
    results = [step.results[0][1] for step in plan.steps if step.results]
    phase, message, heartbeat = _phase(plan, seen)
    latest: Any = heartbeat or (results[-1] if plan.finished else Heartbeat())
    digests = {name: product.made[0].digest for name, product in plan.outputs.items() if product.made}
    return Status(
        phase=phase,
        message=message,
        observed_generation=plan.resource.metadata.generation or (history.revisions[key].number),
        conditions=conditions_for(phase, message),
        progress=latest.progress,
        outputs={
            name: Output(
                digest=digest,
                uri=uri_of(history.artifacts[digest].key),
                version=history.version(key, name, digest),
            )
            for name, digest in digests.items()
        },
        metrics=latest.metrics or plan.headline,
        warnings=list(dict.fromkeys(warning for one in (*results, latest) for warning in one.warnings)),
        outdated=plan.outdated,
    )


def _phase(plan: ResourcePlan, seen: Mapping[str, News]) -> tuple[Phase, str, Heartbeat | None]:
    if plan.faults:
        return "Failed", "; ".join(map(str, plan.faults)), None
    if plan.finished:
        return "Succeeded", OUTDATED if plan.outdated else "", None
    if plan.resource.spec.suspend:
        return "Suspended", "spec.suspend is set", None
    if not plan.work:
        blocked = next(step for step in plan.steps if not step.results)
        awaited = dict.fromkeys(given.awaits for _, given in blocked.inputs if not given.made)
        return "Waiting", f"waiting for {' and '.join(awaited)}", None

    work = min(plan.work, key=lambda work: ("failed", "running", "ready").index(work.state))
    if work.state == "failed" and work.failure:
        return "Failed", _prefix(work, plan) + work.failure.message, None
    news = seen.get(work.fingerprint, Heartbeat(activity="starting") if work.state == "running" else "")
    if isinstance(news, Fault):
        return "Failed", _prefix(work, plan) + str(news), None
    if isinstance(news, Heartbeat):
        return "Running", _prefix(work, plan) + (news.activity or work.step.name), news
    retrying = f"will try again after: {work.failure.message}" if work.failure else "ready to start"
    return "Queued", _prefix(work, plan) + (news or retrying), None


def _prefix(work: Work, plan: ResourcePlan) -> str:
    is_remake = work.step.owner != plan.resource.key or work.step.results
    return f"making a lost output of {work.step.owner} again: " if is_remake else ""

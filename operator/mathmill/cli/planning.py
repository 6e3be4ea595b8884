"""`mathmill plan`."""

from collections.abc import Iterator
from pathlib import Path

from mathmill.cli.text import print_table
from mathmill.local.project import Project, open_projects
from mathmill.plan.decide import ResourcePlan
from mathmill.plan.history import History
from mathmill.plan.status import OUTDATED
from mathmill.plan.steps import Step
from mathmill.store import Store
from mathmill.store.attempts import whole_checkpoints


def show_plan(paths: list[Path], namespace: str) -> None:
    for project in open_projects(paths, namespace):
        print_table(("RESOURCE", "STEP", "ACTION", "FINGERPRINT", "WHY"), _rows(project))


def _rows(project: Project) -> Iterator[tuple[str, ...]]:
    history = project.ledger.history()
    for key, plan in project.decide(history).plans.items():
        for step in plan.steps:
            action, why = _action(step, plan, history, project.ledger.store)
            yield str(key), step.name, action, (step.identity or "")[:12], why


def _action(step: Step, plan: ResourcePlan, history: History, store: Store) -> tuple[str, str]:
    if step.results:
        return "reuse", f"outdated: {OUTDATED}" if step.outdated else ""
    if plan.resource.spec.suspend:
        return "hold", "spec.suspend is set"
    if step.fingerprint is None:
        awaited = [given.step for _, given in step.inputs if not given.made and given.step]
        names = dict.fromkeys(one.name if one.owner == step.owner else str(one.owner) for one in awaited)
        return "run", f"after {', '.join(names)}"
    if checkpoints := whole_checkpoints(store, step.fingerprint):
        return "resume", f"from its checkpoint at {checkpoints[0].rpartition('/')[2]}"
    revision = history.revisions.get(step.owner)
    before = revision.steps.get(step.name, step.fingerprint) if revision else step.fingerprint
    if before == step.fingerprint:
        return "run", ""
    was_under_way = before in history.attempts and not history.results(before)
    return "restart" if was_under_way else "run", "its settings or inputs changed"

"""`mathmill plan`."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from mathmill.api.resource import Key, Resource
from mathmill.api.source import ResolveSettings, Source
from mathmill.api.validation import InvalidManifestError, parse_resource
from mathmill.cli.cluster import Cluster
from mathmill.cli.estimates import Asked, show_estimates
from mathmill.cli.places import OnCluster, Where
from mathmill.cli.pushing import pushed_uri
from mathmill.cli.text import print_table
from mathmill.kube.names import RUNNER
from mathmill.local.manifests import Manifest, read_manifests, refuse
from mathmill.local.project import open_projects
from mathmill.local.sources import pin_local_sources
from mathmill.plan.decide import Observed, ResourcePlan, decide
from mathmill.plan.history import History
from mathmill.plan.imports import RESOLVE
from mathmill.plan.planning import LocalSource
from mathmill.plan.status import OUTDATED
from mathmill.plan.steps import Step
from mathmill.store import Store
from mathmill.store.attempts import whole_checkpoints

_HEADERS = ("RESOURCE", "STEP", "ACTION", "FINGERPRINT", "WHY")


def show_plan(paths: list[Path], where: Where, asked: Asked) -> None:
    if not where.is_cluster:
        for project in open_projects(paths, where.namespace or "default"):
            history, store = project.ledger.history(), project.ledger.store
            plans = list(project.decide(history).plans.values())
            print_table(_HEADERS, _rows(plans, history, store))
            show_estimates(plans, history, store, dict(_local_sources(plans)), asked, project.home.folder)
        return
    with ExitStack() as resources:
        default = Cluster(where.context, where.namespace, resources).namespace
        for namespace, manifests in read_manifests(paths, default).items():
            _show_cluster_plan(OnCluster(Cluster(where.context, namespace, resources)), manifests, asked)


def _show_cluster_plan(place: OnCluster, manifests: dict[Key, Manifest], asked: Asked) -> None:
    """As if the manifests were pushed and applied. It shows too what that changes for other resources."""
    ledger, applied = place.ledger(), dict(_applied(place))
    given = {key: manifest.resource for key, manifest in manifests.items()}
    for key, source in (sources := pin_local_sources(place.home, manifests)).items():
        spec = given[key].spec.model_copy(update={"source": Source(uri=pushed_uri(ledger.store, source))})
        given[key] = replace(given[key], spec=spec)
    history = ledger.history()
    before, after = (decide(resources, history, Observed()).plans for resources in (applied, applied | given))
    refuse([manifest.explain(fault) for key, manifest in manifests.items() for fault in after[key].faults])
    shown = [
        plan for key, plan in after.items() if key in given or _identities(plan) != _identities(before[key])
    ]
    print_table(_HEADERS, _rows(shown, history, ledger.store))
    show_estimates(shown, history, ledger.store, sources, asked, home=None)


def _local_sources(plans: Iterable[ResourcePlan]) -> Iterator[tuple[Key, LocalSource]]:
    for step in (step for plan in plans for step in plan.steps if step.type is RESOLVE):
        if step.location and (pinned := ResolveSettings.model_validate(step.settings).local):
            yield step.owner, LocalSource(step.location, pinned)


def _applied(place: OnCluster) -> Iterator[tuple[Key, Resource]]:
    for key, manifest in place.manifests(None).items():
        with suppress(InvalidManifestError):
            yield key, parse_resource(manifest | {"metadata": {"name": key.name}})


def _identities(plan: ResourcePlan) -> list[str | None]:
    return [step.identity for step in plan.steps]


def _rows(plans: Iterable[ResourcePlan], history: History, store: Store) -> Iterator[tuple[str, ...]]:
    for plan in plans:
        for step in plan.steps:
            action, why = _action(step, plan, history, store)
            yield str(plan.resource.key), step.name, action, (step.identity or "")[:12], why


def _action(step: Step, plan: ResourcePlan, history: History, store: Store) -> tuple[str, str]:
    if step.results:
        return "reuse", f"outdated: {OUTDATED}" if step.outdated else ""
    if plan.resource.spec.suspend:
        return "hold", "spec.suspend is set"
    if step.fingerprint is None:
        awaited = (given for _, given in step.inputs if not given.made)
        names = (
            one.step.name if one.step and one.step.owner == step.owner else one.awaits for one in awaited
        )
        return "run", f"after {', '.join(dict.fromkeys(names))}"
    if (running := history.running(step.fingerprint)) and running.runner == RUNNER:
        return "continue", "it is under way"
    if checkpoints := whole_checkpoints(store, step.fingerprint):
        return "resume", f"from its checkpoint at {checkpoints[0].rpartition('/')[2]}"
    revision = history.revisions.get(step.owner)
    before = revision.steps.get(step.name, step.fingerprint) if revision else step.fingerprint
    if before == step.fingerprint:
        return "run", ""
    was_under_way = before in history.attempts and not history.results(before)
    return "restart" if was_under_way else "run", "its settings or inputs changed"

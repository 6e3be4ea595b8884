"""The one function that decides what happens next. Runners are shells around it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mathmill.api.base import Metrics
from mathmill.api.resource import Key, Link, Resource
from mathmill.api.validation import Fault, InvalidManifestError, unknown
from mathmill.plan.history import History
from mathmill.plan.kinds import plan_steps
from mathmill.plan.planning import LocalSource, Planning
from mathmill.plan.references import in_dependency_order, link_faults
from mathmill.plan.retries import Work, assess
from mathmill.plan.steps import Made, Product, Step


@dataclass(frozen=True)
class Observed:
    """What a runner knows beyond specs and lineage."""

    local_sources: Mapping[Key, LocalSource] = field(default_factory=dict)
    retry_epoch: str = ""
    """Failures under another epoch are forgiven. Each `mathmill run` has its own."""


@dataclass
class ResourcePlan:
    resource: Resource
    steps: list[Step] = field(default_factory=list)
    outputs: dict[str, Product] = field(default_factory=dict)
    work: list[Work] = field(default_factory=list)
    """What it needs now: steps of its own, or those that make a lost input again."""
    faults: list[Fault] = field(default_factory=list)
    fingerprints: dict[str, str] = field(default_factory=dict)
    """By step name. While a step's inputs are unresolved, its last known fingerprint stands."""
    headline: Metrics = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return not self.faults and all(step.results for step in self.steps)

    @property
    def outdated(self) -> bool:
        return any(step.outdated for step in self.steps)

    @property
    def claims(self) -> set[str]:
        """The fingerprints that it keeps running."""
        if self.resource.spec.suspend:
            return set()
        return {*self.fingerprints.values(), *(work.fingerprint for work in self.work)}


@dataclass(frozen=True)
class Decision:
    plans: dict[Key, ResourcePlan]
    """In dependency order."""
    wanted: list[Work]
    """What unsuspended resources need now, in any state."""
    start: list[Work]
    """Each may start once its `not_before` has passed."""
    stop: list[str]
    """Running fingerprints that no resource wants."""


def decide(resources: Mapping[Key, Resource], history: History, observed: Observed) -> Decision:
    order, circles = in_dependency_order(resources, history)
    plans: dict[Key, ResourcePlan] = {}
    for key in order:
        plans[key] = plan_resource(resources[key], plans, history, observed, circles.get(key))
    wanted = [work for plan in plans.values() if not plan.resource.spec.suspend for work in plan.work]
    start: dict[str, Work] = {}
    for work in sorted(wanted, key=lambda work: not work.step.is_urgent):
        if work.state == "ready":
            start.setdefault(work.fingerprint, work)
    claimed = set[str]().union(*(plan.claims for plan in plans.values()))
    stop = [one for one in history.attempts if history.running(one) and one not in claimed]
    return Decision(plans, wanted, list(start.values()), stop)


def plan_resource(
    resource: Resource,
    upstream: Mapping[Key, ResourcePlan | None],
    history: History,
    observed: Observed,
    fault: Fault | None = None,
) -> ResourcePlan:
    """One resource's plan, given the plans of those that it refers to, and any fault already known."""
    revision = history.revisions.get(resource.key)
    plan = ResourcePlan(resource, fingerprints=dict(revision.steps) if revision else {})
    plan.faults = list(link_faults(resource, history)) or ([fault] if fault else [])
    if plan.faults:
        return plan
    try:
        products = {
            (link.reference, link.needs): _resolve(link, upstream, history) for link in resource.spec.links()
        }
        referents = filter(None, (upstream.get(reference.key) for reference, _ in products))
        outputs_of = {one.resource.key: one.outputs for one in referents if not one.faults}
        planning = Planning(resource, history, products, observed.local_sources.get(resource.key), outputs_of)
        _check_types(planning)
        plan.outputs, plan.steps, plan.headline = plan_steps(planning), planning.steps, planning.headline
        _check_step_names(plan)
        unfinished = (step for step in plan.steps if not step.results)
        plan.work = [work for step in unfinished for work in _work_for(step, history, observed.retry_epoch)]
    except InvalidManifestError as error:
        plan.faults = error.faults
        return plan
    known = {step.name: step.identity or plan.fingerprints.get(step.name) for step in plan.steps}
    plan.fingerprints = {name: fingerprint for name, fingerprint in known.items() if fingerprint}
    return plan


def _resolve(link: Link, upstream: Mapping[Key, ResourcePlan | None], history: History) -> Product:
    key, digest = link.reference.key, link.reference.digest
    plan = upstream.get(key)
    current = plan.outputs.get(link.output) if plan and not plan.faults else None
    newest = current.made[0].digest if current and current.made else None
    if digest in history.artifacts:
        remaker = current.step if current and newest == digest else None
        return Product(str(key), (Made(digest, history.artifacts[digest].made_by),), remaker)
    if plan and not plan.faults and current is None:
        missing = f"{key}: {unknown('output', link.output, plan.outputs, guess=False)}"
        raise InvalidManifestError([Fault(("spec", *link.path, "output"), missing)])
    if digest and newest:
        raise InvalidManifestError(
            [Fault(("spec", *link.path, "digest"), f"{key} has made no such artifact")]
        )
    return current or Product(
        str(key), awaits=f"{key}, which {'is not valid' if key in upstream else 'does not exist'}"
    )


def _work_for(step: Step, history: History, epoch: str) -> Iterator[Work]:
    if step.fingerprint is None:
        return
    lost = {
        given.made[0].digest: given for _, given in step.inputs if not history.holds(given.made[0].digest)
    }
    if not lost or history.running(step.fingerprint):
        yield assess(step, step.fingerprint, history, epoch)
        return
    for digest, given in lost.items():
        if given.step is None:
            raise InvalidManifestError(
                [Fault(("spec",), f"the pinned {digest} of {given.label} is gone from the store")]
            )
        yield from _work_for(given.step, history, epoch)


def _check_types(planning: Planning) -> None:
    for path, reference, needs, wanted in planning.resource.spec.links():
        actual = planning.recipe(planning.input(reference, needs)).settings.get("type", wanted)
        if wanted and actual != wanted:
            raise InvalidManifestError(
                [Fault(("spec", *path), f"needs type: {wanted}, but {reference.key} has {actual}")]
            )


def _check_step_names(plan: ResourcePlan) -> None:
    names = {name for step in plan.steps for name in (step.name, step.name.partition("-")[0])}
    for name in plan.resource.spec.compute.steps:
        if name not in names:
            raise InvalidManifestError(
                [Fault(("spec", "compute", "steps", name), unknown("step", name, names))]
            )

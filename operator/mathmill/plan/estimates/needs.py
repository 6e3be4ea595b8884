"""A plan's estimates, and in words what does not fit."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mathmill.api.compute import Compute
from mathmill.plan.decide import ResourcePlan
from mathmill.plan.estimates.advice import Setup, remedies
from mathmill.plan.estimates.disk import Disk, disk_of
from mathmill.plan.estimates.inputs import Inputs, UnknownModelError
from mathmill.plan.estimates.jobs import job_of
from mathmill.plan.estimates.memory import Memory, node_memory
from mathmill.plan.estimates.sizes import parse_size, shown_size
from mathmill.plan.steps import Step

# For what is not counted, such as compiled kernels and data that is yet to be imported.
HEADROOM = 1.1


class Site(NamedTuple):
    """Where the steps would run."""

    gpu_bytes: int
    is_cluster: bool = True
    links_store: bool = False
    """Whether the store is a folder of this machine."""
    free_scratch: int | None = None
    free_store: int | None = None


@dataclass
class Need:
    """Of a step, or of several in a row that need the same, such as a run's stretches."""

    steps: list[Step]
    setup: Setup
    disk: Disk
    """Of each of them."""
    plan: ResourcePlan

    @property
    def memory(self) -> Memory | None:
        return None if self.setup.compute.gpus == 0 else self.setup.memory

    @property
    def name(self) -> str:
        return " to ".join(dict.fromkeys(step.name for step in (self.steps[0], self.steps[-1])))

    @property
    def title(self) -> str:
        return f"{self.steps[0].owner} {self.name}"

    def field(self, path: str) -> str:
        """Where to state a setting of `compute`, so that it reaches these steps and not the others."""
        compute: Compute = self.plan.resource.spec.compute
        own, stem = self.steps[0].name, self.steps[0].name.partition("-")[0]
        stems = {step.name.partition("-")[0] for step in self.plan.steps if step.type.runs_model}
        cover = own if own in compute.steps else stem if stem in compute.steps or len(stems) > 1 else None
        return f"spec.compute.steps.{cover}.{path}" if cover else f"spec.compute.{path}"


@dataclass
class Needs:
    site: Site
    known: list[Need] = field(default_factory=list)
    unknown: list[tuple[Step, UnknownModelError]] = field(default_factory=list)

    @property
    def kept(self) -> int:
        return sum(need.disk.kept * len(need.steps) for need in self.known)

    @property
    def passing(self) -> int:
        """On a cluster, resources may run side by side. Locally, steps that run a model take turns."""
        each: dict[object, int] = {}
        for need in self.known:
            lane = need.steps[0].owner if self.site.is_cluster else None
            each[lane] = max(each.get(lane, 0), need.disk.passing)
        return sum(each.values())

    def warnings(self) -> Iterator[str]:
        for need in self.known:
            problems = *_about_gpus(need), *(_about_nodes(need) if self.site.is_cluster else ())
            yield from (f"{need.title}: {problem}" for problem in problems)
        most = max(self.known, key=lambda need: need.disk.scratch, default=None)
        if most and (free := self.site.free_scratch) is not None and most.disk.scratch > free:
            yield (
                f"{most.title}: needs about {shown_size(most.disk.scratch)} of scratch, and its disk has "
                f"{shown_size(free)} free. Free some, or set MATHMILL_HOME to a larger disk"
            )
        if (free := self.site.free_store) is not None and (peak := self.kept + self.passing) > free:
            fewer = ", or keep fewer checkpoints" * any(
                "until" in need.steps[0].settings for need in self.known
            )
            yield (
                f"the store needs up to {shown_size(peak)} more, and its disk has {shown_size(free)} free. "
                f"Free some, or set MATHMILL_STORE to a larger disk or a bucket{fewer}"
            )


def needs_of(plans: Iterable[ResourcePlan], inputs: Inputs, site: Site) -> Needs:
    """Of the steps that run a model, and have no result to reuse."""
    needs = Needs(site)
    for plan in (plan for plan in plans if not plan.resource.spec.suspend):
        alike: dict[tuple[str, Disk], Need] = {}
        for step in (step for step in plan.steps if step.type.runs_model and not step.results):
            try:
                job = job_of(step, inputs)
            except UnknownModelError as error:
                needs.unknown.append((step, error))
                continue
            disk = disk_of(job, step.compute.nodes if site.is_cluster else 1, links_store=site.links_store)
            is_special = step.name in plan.resource.spec.compute.steps and "-" in step.name
            group = step.name if is_special else step.name.partition("-")[0]
            setup = Setup(job, step.compute, site.gpu_bytes)
            alike.setdefault((group, disk), Need([], setup, disk, plan)).steps.append(step)
        needs.known += alike.values()
    return needs


def _about_gpus(need: Need) -> Iterator[str]:
    if not (memory := need.memory) or memory.fits:
        return
    if memory.total > memory.gpu_bytes:
        lack = f"needs about {shown_size(memory.total)} on each GPU, which has {shown_size(memory.gpu_bytes)}"
    else:
        needed, share = shown_size(memory.vllm_needs), shown_size(memory.vllm_gets)
        lack = f"vLLM needs about {needed}, and its share of each GPU is {share}"
    ways = [f"\n  {_told(need, remedy)}" for remedy in remedies(need.setup)]
    if not ways:
        yield f"{lack}. No setting is enough: use larger GPUs, a smaller model or shorter sequences"
    else:
        yield f"{lack}. It fits with{' any of these' * (len(ways) > 1)}{''.join(ways)}"


def _told(need: Need, remedy: Setup) -> str:
    changes = [f"{need.field(path)}: {json.dumps(value)}" for path, value in remedy.changes.items()]
    notes = [f"{shown_size(remedy.memory.total)} on each GPU"]
    if "offload" in remedy.changes:
        notes.append(f"{shown_size(node_memory(remedy.job, remedy.compute))} of each node's memory")
    if remedy.adds_lora:
        changes, notes = ["spec.lora: {}", *changes], [*notes, "and only adapters are trained"]
    return f"{', '.join(changes)}  ({', '.join(notes)})"


def _about_nodes(need: Need) -> Iterator[str]:
    compute = need.setup.compute
    for name, stated, needed in (
        ("scratch", compute.scratch, need.disk.scratch),
        ("memory", compute.memory, node_memory(need.setup.job, compute)),
    ):
        if stated and needed > parse_size(stated):
            yield (
                f"needs about {shown_size(needed)} of {name} on each node, and asks for {stated}. "
                f"Set {need.field(name)}: {shown_size(needed * HEADROOM)}"
            )

"""References between resources: their faults, and the order that they put resources in."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from mathmill.api.kinds import makers, specs
from mathmill.api.resource import Key, Link, Resource, without_step
from mathmill.api.validation import Fault, unknown
from mathmill.plan.history import History


def followed_links(resource: Resource, history: History) -> list[Link]:
    """The links that depend on another resource. A pinned artifact that the store holds needs none."""
    return [link for link in resource.spec.links() if not history.holds(link.reference.digest or "")]


def link_faults(resource: Resource, history: History) -> Iterator[Fault]:
    """What no other resource's arrival could put right."""
    for path, reference, needs, _ in resource.spec.links():
        kinds = makers(needs, resource.spec.kind)
        pinned = history.artifacts.get(reference.digest or "")
        if reference.kind not in specs():
            yield Fault(("spec", *path, "kind"), unknown("kind", reference.kind, specs()))
        elif reference.kind not in kinds:
            made = (
                f"{needs} for a {resource.spec.kind}" if needs in specs()[reference.kind].outputs else needs
            )
            yield Fault(
                ("spec", *path, "kind"),
                f"must be {' or '.join(kinds)}, since {reference.kind} makes no {made}",
            )
        elif without_step(reference.output or needs) != needs:
            yield Fault(("spec", *path, "output"), f"must be {needs}, not {reference.output}")
        elif pinned and pinned.output != needs:
            yield Fault(("spec", *path, "digest"), f"pins a {pinned.output} artifact, not a {needs}")


def in_dependency_order(
    resources: Mapping[Key, Resource], history: History
) -> tuple[list[Key], dict[Key, Fault]]:
    """Every key, after those that it refers to and otherwise as given; and a fault for each circle."""
    links = {
        key: {
            link.reference.key: link
            for link in followed_links(resource, history)
            if link.reference.key in resources
        }
        for key, resource in resources.items()
    }
    faults: dict[Key, Fault] = {}
    while True:
        try:
            order = list(TopologicalSorter(links).static_order())
            break
        except CycleError as error:
            ring = error.args[1][:0:-1]
            # The same one is blamed, whichever was met first.
            first = ring.index(min(ring))
            circle = ring[first:] + ring[: first + 1]
            link = links[circle[0]].pop(circle[1])
            faults[circle[0]] = Fault(
                ("spec", *link.path), f"circular reference: {' → '.join(map(str, circle))}"
            )
    depths: dict[Key, int] = {}
    for key in order:
        depths[key] = 1 + max((depths[other] for other in links[key]), default=0)
    return sorted(resources, key=depths.__getitem__), faults

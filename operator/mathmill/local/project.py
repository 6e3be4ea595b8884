"""One namespace's manifests, checked and ready to plan."""

import uuid
from collections.abc import Iterator
from pathlib import Path

from mathmill.api.resource import Key
from mathmill.api.validation import Fault, unknown
from mathmill.local.home import Home
from mathmill.local.manifests import Manifest, read_manifests, refuse
from mathmill.local.sources import pin_local_sources
from mathmill.plan.decide import Decision, Observed, decide
from mathmill.plan.history import History
from mathmill.plan.references import followed_links


class Project:
    """Refuses, before any work starts, what a cluster would wait on or mark as failed."""

    def __init__(self, home: Home, manifests: dict[Key, Manifest]) -> None:
        self.home = home
        self.manifests = manifests
        self.ledger = home.ledger()
        self._resources = {key: manifest.resource for key, manifest in manifests.items()}
        self._observed = Observed(pin_local_sources(home, manifests), retry_epoch=uuid.uuid4().hex)
        history = self.ledger.history()
        plans = self.decide(history).plans
        refuse(
            [
                manifest.explain(fault)
                for key, manifest in manifests.items()
                for fault in plans[key].faults or self._missing_references(manifest, history)
            ]
        )

    def decide(self, history: History) -> Decision:
        return decide(self._resources, history, self._observed)

    def _missing_references(self, manifest: Manifest, history: History) -> Iterator[Fault]:
        for link in followed_links(manifest.resource, history):
            reference = link.reference
            if reference.key in self.manifests or reference.digest in history.artifacts:
                continue
            message = unknown(
                "resource", str(reference.key), map(str, self.manifests.keys() - {manifest.resource.key})
            )
            earlier = history.revisions.get(reference.key)
            if earlier and (digest := earlier.outputs.get(link.output)):
                advice = f"Add its file, or pin its last result with `digest: {digest}`"
                message = f"{reference.key} is not in these manifests. {advice}"
            yield Fault(("spec", *link.path), message)


def open_projects(paths: list[Path], default_namespace: str) -> list[Project]:
    namespaces = read_manifests(paths, default_namespace)
    return [Project(Home(namespace), manifests) for namespace, manifests in namespaces.items()]

"""One namespace's manifests, checked and ready to plan."""

import time
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mathmill.api.base import content_hash
from mathmill.api.errors import InputError
from mathmill.api.resource import Key
from mathmill.api.source import ImportSpec
from mathmill.api.validation import Fault, unknown
from mathmill.local.home import Home
from mathmill.local.manifests import Manifest, read_manifests, refuse
from mathmill.plan.decide import Decision, Observed, decide
from mathmill.plan.history import History
from mathmill.plan.planning import LocalSource
from mathmill.plan.references import followed_links
from mathmill.store import FolderStore
from mathmill.store.artifacts import file_hash
from mathmill_workloads.sources.local import pin_local

# Smaller files are hashed on every run. So are newer ones, whose times may not show a further write.
REMEMBERED_BYTES, SETTLED_SECONDS = 16 << 20, 2


class Project:
    """Refuses, before any work starts, what a cluster would wait on or mark as failed."""

    def __init__(self, home: Home, manifests: dict[Key, Manifest]) -> None:
        self.home = home
        self.manifests = manifests
        self.ledger = home.ledger()
        self._resources = {key: manifest.resource for key, manifest in manifests.items()}
        self._observed = Observed(self._pin_local_sources(), retry_epoch=uuid.uuid4().hex)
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
        for path, reference, needs in followed_links(manifest.resource, history):
            if reference.key in self.manifests or reference.digest in history.artifacts:
                continue
            message = unknown(
                "resource", str(reference.key), map(str, self.manifests.keys() - {manifest.resource.key})
            )
            earlier = history.revisions.get(reference.key)
            if earlier and needs in earlier.outputs:
                advice = f"Add its file, or pin its last result with `digest: {earlier.outputs[needs]}`"
                message = f"{reference.key} is not in these manifests. {advice}"
            yield Fault(("spec", *path), message)

    def _pin_local_sources(self) -> dict[Key, LocalSource]:
        sources, messages = {}, []
        hash_file = partial(_remembered_hash, FolderStore(self.home.folder / "hashes"))
        for key, manifest in self.manifests.items():
            spec = manifest.resource.spec
            if isinstance(spec, ImportSpec) and spec.source.is_local:
                try:
                    root, resolved = pin_local(spec.kind, manifest.folder, spec.source.uri, hash_file)
                    sources[key] = LocalSource(str(root), resolved)
                except InputError as error:
                    messages.append(manifest.explain(Fault(("spec", "source", "uri"), str(error))))
        refuse(messages)
        return sources


def open_projects(paths: list[Path], default_namespace: str) -> list[Project]:
    namespaces = read_manifests(paths, default_namespace)
    return [Project(Home(namespace), manifests) for namespace, manifests in namespaces.items()]


def _remembered_hash(memory: FolderStore, file: Path) -> str:
    """Like Git, trusts that a file with the same inode, size and times has the same bytes."""
    stat = file.stat()
    if stat.st_size < REMEMBERED_BYTES or time.time() - stat.st_ctime < SETTLED_SECONDS:
        return file_hash(file)
    key = content_hash([stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
    if (remembered := memory.read(key)) is None:
        memory.write(key, remembered := file_hash(file).encode())
    return remembered.decode()

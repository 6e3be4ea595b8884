"""`mathmill push`."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import yaml

from mathmill.api.base import Json, content_hash
from mathmill.api.resource import API_VERSION
from mathmill.api.source import SourceFile
from mathmill.cli.cluster import Cluster
from mathmill.cli.places import Where
from mathmill.local.home import Home
from mathmill.local.manifests import Manifest, read_manifests
from mathmill.local.sources import pin_local_sources
from mathmill.plan.planning import LocalSource
from mathmill.store import Store, artifacts
from mathmill_workloads.sources import names
from mathmill_workloads.sources.local import verify

# Marks an upload as whole. A name with a leading dot is never imported.
_WHOLE = ".whole"


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """kubectl would read an unquoted `n` as false, and `1e3` as a number."""
        is_plain = len(text) > 1 and text[0].isalpha()
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def push_manifests(paths: list[Path], where: Where) -> None:
    documents = []
    with ExitStack() as resources:
        default = Cluster(where.context, where.namespace, resources).namespace
        for namespace, manifests in read_manifests(paths, default).items():
            sources = pin_local_sources(Home(namespace), manifests)
            store = Cluster(where.context, namespace, resources).store(writing=True) if sources else None
            for key, manifest in manifests.items():
                spec = manifest.resource.spec.model_dump(mode="json", exclude_unset=True)
                if store and key in sources:
                    spec["source"] = {"uri": pushed_uri(store, sources[key])}
                    _upload(store, sources[key], str(key))
                documents.append(_document(manifest, namespace, spec))
    # Only once all is uploaded, since the output goes straight to kubectl.
    print(yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True), end="")


def pushed_uri(store: Store, source: LocalSource) -> str:
    """Named by content, so that pushing the same files again changes no manifest."""
    folder, files = store.uri(_folder(source)), source.resolved.files
    # A module's folders are part of its name.
    is_alone = len(files) == 1 and not names.matches(files[0].name, "*/**/*.py")
    return f"{folder}/{files[0].name}" if is_alone else f"{folder}/**"


def _folder(source: LocalSource) -> str:
    return f"uploads/{content_hash(source.resolved.stated())[:32]}"


def _upload(store: Store, source: LocalSource, label: str) -> None:
    folder, files = _folder(source), source.resolved.files
    if store.sizes(folder).keys() >= {_WHOLE, *(file.name for file in files)}:
        return
    print(f"Uploading {len(files)} file{'s' * (len(files) > 1)} of {label}", file=sys.stderr)

    def upload(file: SourceFile) -> None:
        store.upload(f"{folder}/{file.name}", path := Path(source.root, file.name))
        verify(path, file.pin, artifacts.file_hash)

    with ThreadPoolExecutor(artifacts.THREADS) as pool:
        list(pool.map(upload, files))
    store.write(f"{folder}/{_WHOLE}", b"")


def _document(manifest: Manifest, namespace: str, spec: Json) -> Json:
    # Its uploads can be read only from this namespace.
    metadata = manifest.resource.metadata.stated(exclude={"generation"}) | {"namespace": namespace}
    return {
        "apiVersion": API_VERSION,
        "kind": manifest.resource.spec.kind,
        "metadata": metadata,
        "spec": spec,
    }

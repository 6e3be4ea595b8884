"""Reads manifests from files, and reports faults by file and line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mathmill.api.errors import InputError
from mathmill.api.resource import Key, Resource
from mathmill.api.source import ImportSpec
from mathmill.api.validation import Fault, InvalidManifestError, parse_resource
from mathmill.api.yaml_documents import Document, read_documents

MOST_FAULTS_SHOWN = 10


@dataclass(frozen=True)
class Manifest:
    resource: Resource
    document: Document

    @property
    def folder(self) -> Path:
        return self.document.file.absolute().parent

    def explain(self, fault: Fault) -> str:
        return f"{self.document.place(fault.path)}: {self.resource.key}: {fault}"


def refuse(messages: list[str]) -> None:
    if messages:
        more = [f"and {len(messages) - MOST_FAULTS_SHOWN} more"] * (len(messages) > MOST_FAULTS_SHOWN)
        raise InputError("\n".join(messages[:MOST_FAULTS_SHOWN] + more))


def read_manifests(paths: Iterable[Path], default_namespace: str) -> dict[str, dict[Key, Manifest]]:
    """By namespace. A folder stands for the YAML files in it."""
    namespaces: dict[str, dict[Key, Manifest]] = {}
    messages = []
    for document in (
        document for path in paths for file in _files(path) for document in read_documents(file)
    ):
        try:
            manifest = Manifest(parse_resource(document.content), document)
        except InvalidManifestError as error:
            messages += [f"{document.place(fault.path)}: {fault}" for fault in error.faults]
            continue
        manifests = namespaces.setdefault(manifest.resource.metadata.namespace or default_namespace, {})
        first = manifests.setdefault(manifest.resource.key, manifest)
        if _meaning(first) != _meaning(manifest):
            clash = f"is also the name of a different one, at {first.document.place(())}"
            messages.append(manifest.explain(Fault(("metadata", "name"), clash)))
    refuse(messages)
    if not namespaces:
        raise InputError(f"there are no manifests in {', '.join(map(str, paths))}")
    return namespaces


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.iterdir()):
        if file.suffix.lower() in (".yaml", ".yml") and not file.name.startswith((".", "kustomization.")):
            yield file


def _meaning(manifest: Manifest) -> object:
    spec = manifest.resource.spec
    if isinstance(spec, ImportSpec) and spec.source.is_local:
        return spec.stated(), (manifest.folder / spec.source.uri).resolve()
    return spec.stated()

"""Finds the sizes and configs that estimates are made from. It opens no remote source, and no weights."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mathmill.api.base import Json
from mathmill.api.errors import InputError
from mathmill.api.resource import Key
from mathmill.api.step import Artifact
from mathmill.plan.estimates.inputs import Files
from mathmill.plan.estimates.shapes import shape_of
from mathmill.plan.history import History
from mathmill.plan.planning import LocalSource
from mathmill.plan.steps import Product
from mathmill.store import Store, artifacts
from mathmill_workloads.sources.names import CONFIG


class Finder:
    """A fault in a listing or a config is left for the step itself to explain."""

    def __init__(
        self, history: History, store: Store, sources: Mapping[Key, LocalSource], configs: Mapping[Key, Json]
    ) -> None:
        self._history, self._store, self._sources, self._configs = history, store, sources, configs
        self._stored: dict[str, Files | None] = {}

    def files_of(self, product: Product) -> Files | None:
        for digest in (made.digest for made in product.made if self._history.holds(made.digest)):
            if digest not in self._stored:
                self._stored[digest] = self._in_the_store(digest)
            return self._stored[digest]
        if product.step is None:
            return None
        if (owner := product.step.owner) in self._sources:
            source = self._sources[owner]
            files = {file.name: Path(source.root, file.name) for file in source.resolved.files}
            config = _parsed(files[CONFIG].read_bytes()) if CONFIG in files else {}
            return Files({name: file.stat().st_size for name, file in files.items()}, config)
        return Files({}, self._configs[owner]) if owner in self._configs else None

    def _in_the_store(self, digest: str) -> Files | None:
        artifact = Artifact(digest=digest, key=self._history.artifacts[digest].key)
        try:
            sizes = {name: one.size for name, one in artifacts.listed_files(self._store, artifact).items()}
        except artifacts.DamagedArtifactError:
            return None
        return Files(sizes, _parsed(self._store.read(f"{artifact.key}/{CONFIG}")) if CONFIG in sizes else {})


def given_config(option: str) -> tuple[Key, Json]:
    name, _, given = option.partition("=")
    if not (name and given):
        raise InputError(f"--model-config is {option}, but should be NAME=PATH, such as base={CONFIG}")
    file = path / CONFIG if (path := Path(given).expanduser()).is_dir() else path
    if not file.is_file():
        raise InputError(f"--model-config: {file} does not exist")
    if not shape_of(config := _parsed(file.read_bytes())):
        raise InputError(f"--model-config: {file} is not the {CONFIG} of a transformer")
    return Key("Model", name.removeprefix("Model/")), config


def _parsed(content: bytes | None) -> Json:
    with suppress(ValueError):
        if isinstance(config := json.loads(content or b""), dict):
            return config
    return {}

"""Single files of an artifact that is too large to fetch whole."""

import hashlib

from mathmill.api.step import Artifact
from mathmill.store import Store, artifacts


class StoredFiles:
    def __init__(self, store: Store, artifact: Artifact) -> None:
        self._store, self._key = store, artifact.key
        self.entries = artifacts.listed_files(store, artifact)

    def read(self, name: str) -> bytes:
        content = self._store.read(key := f"{self._key}/{name}")
        if content is None or hashlib.sha256(content).hexdigest() != self.entries[name].sha256:
            raise artifacts.DamagedArtifactError(f"{self._store.uri(key)} is missing or has changed")
        return content

"""Single files of an artifact that is too large to fetch whole."""

from mathmill.api.step import Artifact
from mathmill.store import Store, artifacts


class StoredFiles:
    def __init__(self, store: Store, artifact: Artifact) -> None:
        self._store, self._key = store, artifact.key
        self.entries = artifacts.listed_files(store, artifact)

    def read(self, name: str) -> bytes:
        return artifacts.read_verified(self._store, f"{self._key}/{name}", self.entries[name].sha256)

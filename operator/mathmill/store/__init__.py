"""Artifacts, in a folder or an S3 bucket."""

from pathlib import Path

from mathmill.store.base import Store
from mathmill.store.folder import FolderStore

__all__ = ["FolderStore", "Store", "open_store"]


def open_store(uri: str) -> Store:
    """The store at `s3://bucket/prefix`, or in a folder."""
    if uri.startswith("s3://"):
        from mathmill.store.s3 import S3Store  # The client takes a while to import.

        return S3Store(uri)
    return FolderStore(Path(uri))

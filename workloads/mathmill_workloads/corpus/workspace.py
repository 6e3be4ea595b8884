"""The store, as the tasks of a step use it from any process or node."""

import hashlib
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import pyarrow
import pyarrow.ipc
import pyarrow.parquet

from mathmill.api.step import Artifact
from mathmill.store import Store, artifacts, open_store
from mathmill.store.attempts import AttemptFolder
from mathmill_workloads.runtime.patience import PatientStore


class Blob(NamedTuple):
    key: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Workspace:
    store_uri: str
    is_patient: bool
    folder: AttemptFolder

    @property
    def store(self) -> Store:
        return _opened(self.store_uri, self.is_patient)

    def read(self, blob: Blob) -> bytes:
        return artifacts.read_verified(self.store, blob.key, blob.sha256)

    def table(self, blob: Blob) -> pyarrow.Table:
        content = pyarrow.BufferReader(self.read(blob))
        if blob.key.endswith(".parquet"):
            return pyarrow.parquet.ParquetFile(content).read(use_threads=False)
        return pyarrow.ipc.open_stream(content).read_all()

    def note(self, name: str, table: pyarrow.Table) -> Blob:
        """Stores a table that lasts until the step has finished."""
        return self.write(f"{self.folder.journal}/{name}.arrow", arrow_bytes(table, "lz4"))

    def output(self, name: str, content: bytes) -> Blob:
        """Stores a file of an output, named `OUTPUT/FILE`."""
        return self.write(f"{self.folder.outputs}/{name}", content)

    def write(self, key: str, content: bytes) -> Blob:
        self.store.write(key, content)
        return Blob(key, len(content), hashlib.sha256(content).hexdigest())

    def files(self, artifact: Artifact) -> dict[str, Blob]:
        listed = artifacts.listed_files(self.store, artifact)
        return {name: Blob(f"{artifact.key}/{name}", one.size, one.sha256) for name, one in listed.items()}


def arrow_bytes(table: pyarrow.Table, compression: str = "zstd") -> bytes:
    sink, options = (
        pyarrow.BufferOutputStream(),
        pyarrow.ipc.IpcWriteOptions(compression=compression, use_threads=False),
    )
    with pyarrow.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def parquet_bytes(table: pyarrow.Table) -> bytes:
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(table, sink, compression="zstd", use_dictionary=False, write_statistics=False)
    return bytes(sink.getvalue())


@cache
def _opened(uri: str, is_patient: bool) -> Store:
    return PatientStore(open_store(uri)) if is_patient else open_store(uri)

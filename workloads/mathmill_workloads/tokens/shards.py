"""A `tokens` artifact: Arrow files with a row of tokens for each document, and an index of their sizes."""

import mmap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow
import pyarrow.ipc
from numpy.typing import NDArray

from mathmill.api.base import Schema

INDEX_FILE = "index.json"
HELD_OUT_FILE = "held-out.arrow"

Document = NDArray[np.unsignedinteger]


class Index(Schema):
    shards: dict[str, int]
    """The number of tokens in each file of the training part."""


class Documents(NamedTuple):
    tokens: Document
    bounds: NDArray[np.int32]
    """Where each document starts, and then where the last ends."""

    @classmethod
    def in_table(cls, table: pyarrow.Table) -> "Documents":
        (rows,) = table["tokens"].chunks
        return cls(rows.values.to_numpy(), rows.offsets.to_numpy())

    @classmethod
    def in_file(cls, content: bytes) -> "Documents":
        options = pyarrow.ipc.IpcReadOptions(use_threads=False)
        tokens, bounds = cls.in_table(pyarrow.ipc.open_stream(content, options=options).read_all())
        # In pages of their own, since an allocator would keep those of shards that a reader has dropped.
        kept = np.frombuffer(mmap.mmap(-1, tokens.nbytes, mmap.MAP_PRIVATE), tokens.dtype)
        kept[:] = tokens
        return cls(kept, bounds.copy())

    def split(self) -> list[Document]:
        return np.split(self.tokens, self.bounds[1:-1])


def table_of(documents: Sequence[Document]) -> pyarrow.Table:
    bounds = np.cumsum([0, *map(len, documents)], dtype=np.int32)
    return pyarrow.table({"tokens": pyarrow.ListArray.from_arrays(bounds, np.concatenate(documents))})

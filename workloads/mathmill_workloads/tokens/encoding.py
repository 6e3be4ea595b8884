"""The tasks that turn the texts of a Parquet part into chunks of tokens."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow
import pyarrow.compute
from tokenizers import Tokenizer

from mathmill_workloads.corpus.workspace import Blob, Workspace
from mathmill_workloads.tokens.held_out import Offer, Quota, text_hash
from mathmill_workloads.tokens.marks import Marks
from mathmill_workloads.tokens.runs import in_runs
from mathmill_workloads.tokens.shards import Document, table_of


class Portion(NamedTuple):
    """One of `portions` runs of a part's rows, so that a single large part keeps many workers busy."""

    part: Blob
    number: int
    portions: int


class Chunk(NamedTuple):
    blob: Blob
    """Columns `tokens` and `hash`."""
    tokens: int
    documents: int


class Encoded(NamedTuple):
    chunks: list[Chunk]
    offer: Offer


class Recipe(NamedTuple):
    backend: Blob
    marks: Marks
    chunk_tokens: int
    quota: Quota


def encode(workspace: Workspace, name: str, portion: Portion, recipe: Recipe) -> Encoded:
    backend, marks = _opened(workspace, recipe.backend), recipe.marks

    def document(text: str) -> tuple[Document, int]:
        tokens = backend.encode_batch_fast([text], add_special_tokens=False)[0].ids
        return np.array([*marks.document_start, *tokens, marks.document_end], marks.token_type), text_hash(
            text
        )

    chunks: list[Chunk] = []
    tokens_by_hash = Counter[int]()
    for run in in_runs(
        map(document, _texts(workspace, portion)), recipe.chunk_tokens, lambda one: len(one[0])
    ):
        for tokens, its_hash in run:
            tokens_by_hash[its_hash] += len(tokens)
        documents, hashes = zip(*run, strict=True)
        table = table_of(documents).append_column("hash", pyarrow.array(hashes, pyarrow.int64()))
        chunks.append(
            Chunk(workspace.note(f"{name}/{len(chunks)}", table), sum(map(len, documents)), len(run))
        )
    return Encoded(chunks, recipe.quota.offer(tokens_by_hash))


def _texts(workspace: Workspace, portion: Portion) -> Iterator[str]:
    texts = workspace.table(portion.part)["text"]
    sizes = pyarrow.compute.binary_length(texts).to_numpy().astype(np.int64) + 1
    owners = (np.cumsum(sizes) - sizes) * portion.portions // max(1, sizes.sum())
    return (text.as_py() for text in texts.filter(owners == portion.number))


@lru_cache(maxsize=1)
def _opened(workspace: Workspace, blob: Blob) -> Tokenizer:
    backend: Tokenizer = Tokenizer.from_buffer(workspace.read(blob))
    backend.encode_special_tokens = True  # A document that spells one out holds only text.
    return backend

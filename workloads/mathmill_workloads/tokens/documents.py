"""The step that tokenises documents. It encodes them all, chooses some to hold out, and packs the rest."""

from typing import NamedTuple

import numpy as np
import pyarrow

from mathmill.api.base import Metrics
from mathmill.api.errors import InputError
from mathmill.api.tokens import DocumentSettings
from mathmill_workloads.corpus.engine import Engine, running
from mathmill_workloads.corpus.workspace import Blob, Workspace, arrow_bytes
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sources.names import matching
from mathmill_workloads.tokens import held_out
from mathmill_workloads.tokens.encoding import Chunk, Encoded, Portion, Recipe, encode
from mathmill_workloads.tokens.marks import BACKEND_FILE, MARKS_FILE, Marks
from mathmill_workloads.tokens.runs import in_runs
from mathmill_workloads.tokens.shards import HELD_OUT_FILE, INDEX_FILE, Document, Documents, Index, table_of

CHUNKS_A_SHARD = 8


class Bundle(NamedTuple):
    number: int
    chunks: list[Chunk]
    holds_out_first: bool
    """For a source whose texts are all the same, so that no hash sets one apart."""


class Packed(NamedTuple):
    shards: list[tuple[Blob, int]]
    held_out: Blob | None


def run(context: StepContext) -> Metrics:
    shard_tokens = context.settings(DocumentSettings).shard_tokens
    with running(context) as engine:
        workspace, encoded = engine.workspace, _encode_all(engine, shard_tokens)
        chunks = [chunk for one in encoded for chunk in one.chunks]
        documents = sum(chunk.documents for chunk in chunks)
        chosen = held_out.choose((one.offer for one in encoded), sum(chunk.tokens for chunk in chunks))
        bundles = [
            Bundle(number, run, number == 0 and documents > 1 and not chosen)
            for number, run in enumerate(in_runs(chunks, shard_tokens, lambda chunk: chunk.tokens))
        ]
        packed = engine.map("writing shards", _pack, bundles, chosen, shard_tokens, writes_outputs=True)

        shards = [shard for one in packed for shard in one.shards]
        index = Index(shards={blob.key.rpartition("/")[2]: tokens for blob, tokens in shards})
        small_files = {INDEX_FILE: index.to_bytes()}
        if held := _distinct(workspace, [one.held_out for one in packed if one.held_out]):
            small_files[HELD_OUT_FILE] = arrow_bytes(table_of(held))
        blobs = [workspace.output(f"tokens/{name}", content) for name, content in small_files.items()]
        engine.finish([*blobs, *(blob for blob, _ in shards)])
    return {
        "documents": documents,
        "tokens": sum(index.shards.values()),
        "heldOutDocuments": len(held),
        "heldOutTokens": sum(map(len, held)),
    }


def _encode_all(engine: Engine, shard_tokens: int) -> list[Encoded]:
    (tokenizer,), (files,) = engine.inputs("tokenizer"), engine.inputs("documents")
    if not (parts := [files[name] for name in matching(files, "part-*.parquet")]):
        (label,) = (one.label for one in engine.context.given("documents"))
        raise InputError(f"{label} holds no documents")
    # A compressed byte is about a token. The tasks depend only on the input, and so does the result.
    counts = [1 + 2 * part.size // shard_tokens for part in parts]
    portions = [
        Portion(part, number, count)
        for part, count in zip(parts, counts, strict=True)
        for number in range(count)
    ]
    recipe = Recipe(
        tokenizer[BACKEND_FILE],
        Marks.model_validate_json(engine.workspace.read(tokenizer[MARKS_FILE])),
        shard_tokens // CHUNKS_A_SHARD,
        held_out.Quota.among(len(portions), sum(part.size for part in parts)),
    )
    return engine.map("tokenising", encode, portions, recipe)


def _pack(workspace: Workspace, name: str, bundle: Bundle, chosen: list[int], shard_tokens: int) -> Packed:
    table = pyarrow.concat_tables(workspace.table(chunk.blob) for chunk in bundle.chunks).combine_chunks()
    is_held = np.isin(table["hash"].to_numpy(), np.array(chosen, np.int64))
    is_held[0] |= bundle.holds_out_first
    # Only a document that is longer than a shard is cut.
    pieces = (
        document[start : start + shard_tokens]
        for document, held in zip(Documents.in_table(table).split(), is_held, strict=True)
        if not held
        for start in range(0, len(document), shard_tokens)
    )
    shards = []
    for number, run in enumerate(in_runs(pieces, shard_tokens, len)):
        blob = workspace.output(
            f"tokens/shard-{bundle.number:06d}-{number}.arrow", arrow_bytes(table_of(run))
        )
        shards.append((blob, sum(map(len, run))))
    return Packed(shards, workspace.note(name, table.filter(is_held)) if is_held.any() else None)


def _distinct(workspace: Workspace, notes: list[Blob]) -> list[Document]:
    """One copy of each held-out document, in the order of their hashes, which is as good as shuffled."""
    by_hash: dict[int, Document] = {}
    for table in map(workspace.table, notes):
        by_hash.update(zip(table["hash"].to_pylist(), Documents.in_table(table).split(), strict=True))
    return [by_hash[one] for one in sorted(by_hash)]

"""The `decontaminate` step of documents, a shard at a time."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mathmill.api.base import Metrics
from mathmill.api.kinds.dataset import DecontaminateSettings
from mathmill_workloads.corpus.benchmarks import matches_in, read_benchmarks, removals, what_is_left
from mathmill_workloads.corpus.decontamination import Decontaminator
from mathmill_workloads.corpus.engine import running
from mathmill_workloads.corpus.shards import Shard, page_files, part_name, shards_in
from mathmill_workloads.corpus.workspace import Blob, Workspace, parquet_bytes
from mathmill_workloads.runtime.context import StepContext


class Checked(NamedTuple):
    shard: Shard
    matches: Blob
    rows: int
    removed: int


def run(context: StepContext) -> Metrics:
    settings = context.settings(DecontaminateSettings)
    with running(context) as engine:
        benchmarks = read_benchmarks(context, settings.names, strict=settings.strict)
        index, items = benchmarks.noted(engine.workspace)
        # The search is the slow part, and as a phase of its own it outlives an attempt.
        checked = engine.map(
            "checking", _check, shards_in(engine.inputs("dataset")[0]), index, holds_gil=True
        )
        metrics = what_is_left(
            settings, sum(one.rows for one in checked), sum(one.removed for one in checked)
        )
        written = engine.map("writing", _write, checked, items, writes_outputs=True)
        engine.finish(blob for blobs in written for blob in blobs)
    return metrics


def _check(workspace: Workspace, name: str, shard: Shard, index: Blob) -> Checked:
    texts = workspace.table(shard.pages)["text"].to_pylist()
    matches = matches_in(texts, _decontaminator(workspace, index))
    return Checked(shard, workspace.note(name, matches), len(texts), len(matches))


def _write(workspace: Workspace, _: str, checked: Checked, items: Blob) -> list[Blob]:
    number, pages = checked.shard.number, workspace.table(checked.shard.pages)
    matches, is_clean = workspace.table(checked.matches), np.ones(len(pages), bool)
    is_clean[matches["row"].to_numpy()] = False
    kept = page_files(number, pages.filter(is_clean)) if is_clean.any() else {}
    removed = parquet_bytes(removals(pages, matches, workspace.table(items)))
    return [
        *(workspace.output(f"dataset/{name}", content) for name, content in kept.items()),
        workspace.output(f"removed/{part_name(number)}", removed),
    ]


@lru_cache(maxsize=1)
def _decontaminator(workspace: Workspace, index: Blob) -> Decontaminator:
    return Decontaminator(workspace.table(index))

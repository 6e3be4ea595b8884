"""Writes the corpus and its removals, a bundle of shards at a time."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow

from mathmill_workloads.corpus.benchmarks import ITEMS
from mathmill_workloads.corpus.domains import FolderCounts
from mathmill_workloads.corpus.exchange import Parcels, gather, scatter
from mathmill_workloads.corpus.measuring import Scored, probabilities
from mathmill_workloads.corpus.previous import RECALLED, collected_before
from mathmill_workloads.corpus.shards import part_name
from mathmill_workloads.corpus.urls import url_keys
from mathmill_workloads.corpus.workspace import Blob, Workspace, arrow_bytes, parquet_bytes

_TEXT = pyarrow.string()
_REMOVED = pyarrow.schema([("url", _TEXT), ("score", pyarrow.float64()), ("shared", _TEXT), *ITEMS])


class Task(NamedTuple):
    scored: Scored
    measured: list[Blob]
    previous: Blob | None


class Collected(NamedTuple):
    blobs: list[Blob]
    counts: dict[str, int]
    languages: dict[str, int]
    folders: Parcels


def collect(
    workspace: Workspace, name: str, tasks: list[Task], end: int, items: Blob, partitions: int
) -> Collected:
    blobs, counts, languages = [], Counter[str](), Counter[str]()
    folders, removed, benchmark_items = FolderCounts(), [_REMOVED.empty_table()], workspace.table(items)
    for (shard, scores_blob), measured_blobs, previous in tasks:
        urls, scores = workspace.table(shard.urls)["url"], probabilities(workspace.table(scores_blob))
        # A removed page still shows that its domain holds maths.
        is_recalled = np.zeros(len(urls), bool)
        if measured_blobs:
            measured = gather(workspace, measured_blobs).sort_by("rank")
            measured = measured.filter(measured["rank"].to_numpy() < end)
            is_recalled[measured["row"]] = True
            is_clean = measured["match"].to_numpy() < 0
            kept, bad = measured.filter(is_clean), measured.filter(~is_clean)
            found = [
                urls.take(bad["row"]),
                scores[bad["row"]],
                bad["words"],
                *benchmark_items.take(bad["match"]).columns,
            ]
            removed.append(pyarrow.table(found, schema=_REMOVED))
            if len(kept):
                corpus = (
                    workspace.table(shard.pages)
                    .take(kept["row"])
                    .append_column("score", [scores[kept["row"]]])
                )
                corpus = corpus.append_column("tokens", kept["tokens"]).append_column(
                    "language", kept["language"]
                )
                blobs.append(workspace.output(f"corpus/{part_name(shard.number)}", parquet_bytes(corpus)))
                counts.update(pages=len(kept), tokens=int(kept["tokens"].to_numpy().sum()))
                counts.update(collectedBefore=int(collected_before(workspace, previous, corpus["url"]).sum()))
                languages.update(kept["language"].to_pylist())
        if is_recalled.any():
            recalled = arrow_bytes(pyarrow.table({"url": urls.filter(is_recalled)}))
            blobs.append(workspace.output(f"corpus/{RECALLED}/{shard.number}", recalled))
        folders.add(urls.to_pylist(), scores, is_recalled)

    removals = pyarrow.concat_tables(removed)
    blobs.append(
        workspace.output(f"removed/{part_name(tasks[0].scored.shard.number)}", parquet_bytes(removals))
    )
    table, domains = folders.table()
    sent = scatter(workspace, name, table, url_keys(domains) % partitions)
    return Collected(blobs, counts + Counter(removed=len(removals)), languages, sent)

"""The `decontaminate` step of problems, solutions and labels. One process streams them, with no Daft."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow
import pyarrow.parquet

from mathmill.api.base import Metrics
from mathmill.api.kinds.dataset import DecontaminateSettings
from mathmill_workloads.corpus.benchmarks import ITEMS, matches_in, read_benchmarks, removals, what_is_left
from mathmill_workloads.corpus.decontamination import Decontaminator
from mathmill_workloads.corpus.shards import part_name
from mathmill_workloads.imports.dataset import ROWS_FILES
from mathmill_workloads.imports.solutions import texts_of
from mathmill_workloads.runtime.context import StepContext

BATCH_ROWS = 2048
_REMOVED = pyarrow.schema(
    [("row", pyarrow.int64()), ("text", pyarrow.string()), ("shared", pyarrow.string()), *ITEMS]
)


def run(context: StepContext) -> Metrics:
    settings = context.settings(DecontaminateSettings)
    index, items = read_benchmarks(context, settings.names, strict=settings.strict)
    decontaminator, rows, removed = Decontaminator(index), 0, 0
    name = ROWS_FILES[settings.type]
    with (
        (context.output("dataset") / name).open("wb") as clean,
        pyarrow.parquet.ParquetWriter(context.output("removed") / part_name(0), _REMOVED) as record,
    ):
        for lines in _batches(context.input("dataset").folder / name):
            context.report_activity(f"checking {settings.type}: {rows:,} done, {removed:,} removed")
            texts = ["\n\n".join(texts_of(json.loads(line))) for line in lines]
            matches = matches_in(texts, decontaminator)
            gone = set(matches["row"].to_pylist())
            clean.writelines(line for row, line in enumerate(lines) if row not in gone)
            if gone:
                batch = pyarrow.table({"row": range(rows, rows + len(lines)), "text": texts})
                record.write_table(removals(batch, matches, items))
            rows, removed = rows + len(lines), removed + len(gone)
    return what_is_left(settings, rows, removed)


def _batches(file: Path) -> Iterator[list[bytes]]:
    with file.open("rb") as stream:
        while lines := list(islice(stream, BATCH_ROWS)):
            yield lines

"""The benchmarks that a step decontaminates against, and the record of what they removed."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import InputError
from mathmill.api.kinds.dataset import DecontaminateSettings
from mathmill_workloads.corpus.decontamination import BenchmarkText, Decontaminator, index_of
from mathmill_workloads.corpus.workspace import Blob, Workspace
from mathmill_workloads.imports.dataset import PROBLEMS_FILE
from mathmill_workloads.runtime.context import StepContext

_TEXT, _NUMBER = pyarrow.string(), pyarrow.int64()
ITEMS = pyarrow.schema({"benchmark": _TEXT, "item": _NUMBER, "part": _TEXT, "question": _TEXT})
_MATCHES = pyarrow.schema({"row": _NUMBER, "match": _NUMBER, "shared": _TEXT})


class Benchmarks(NamedTuple):
    search_index: pyarrow.Table
    items: pyarrow.Table
    """A row for each text of the index, that says which it is."""

    def noted(self, workspace: Workspace) -> tuple[Blob, Blob]:
        """Both tables, where tasks can read them."""
        index = workspace.note("benchmarks/index", self.search_index)
        return index, workspace.note("benchmarks/items", self.items)


def read_benchmarks(context: StepContext, names: Sequence[str], *, strict: bool) -> Benchmarks:
    context.report_activity("indexing the benchmarks")
    texts, problems, items = [], dict[str, int](), list[Json]()
    for name, benchmark in zip(names, context.inputs("benchmark"), strict=True):
        for row, line in enumerate((benchmark.folder / PROBLEMS_FILE).read_bytes().splitlines()):
            problem = json.loads(line)
            # One problem, however many benchmarks hold it.
            number = problems.setdefault(problem["question"], len(problems))
            for part in (part for part in ("question", "solution") if part in problem):
                texts.append(BenchmarkText(number, part == "question", problem[part]))
                items.append({"benchmark": name, "item": row, "part": part, "question": problem["question"]})
    return Benchmarks(index_of(texts, strict=strict), pyarrow.Table.from_pylist(items, ITEMS))


def matches_in(texts: Iterable[str], decontaminator: Decontaminator) -> pyarrow.Table:
    """For each contaminated text: its `row`, the item that it has a `match` with, and the words `shared`."""
    found = ((row, decontaminator.find(text)) for row, text in enumerate(texts))
    rows = [{"row": row, "match": match.text, "shared": match.words} for row, match in found if match]
    return pyarrow.Table.from_pylist(rows, _MATCHES)


def removals(rows: pyarrow.Table, matches: pyarrow.Table, items: pyarrow.Table) -> pyarrow.Table:
    """The rows that matched, each with what it matched."""
    columns = [*rows.take(matches["row"]).columns, matches["shared"], *items.take(matches["match"]).columns]
    return pyarrow.table(columns, names=[*rows.column_names, "shared", *ITEMS.names])


def what_is_left(settings: DecontaminateSettings, rows: int, removed: int) -> Metrics:
    if removed == rows:
        raise InputError(
            f"spec.decontaminate leaves nothing: all {rows:,} {settings.type} share text with "
            f"{' or '.join(settings.names)}. Check that the source is not the benchmark itself"
            + (", or unset spec.strict" if settings.strict else "")
        )
    return {"rows": rows - removed, "removed": removed}

"""The import step of a Dataset of problems, solutions or labels."""

import re
from collections.abc import Iterator, Sequence

from mathmill.api.base import Metrics
from mathmill.api.errors import InputError
from mathmill.api.kinds.dataset import DatasetSettings
from mathmill_workloads.imports.labels import LABELS_FILE, LabelReader
from mathmill_workloads.imports.problems import ProblemReader
from mathmill_workloads.imports.selection import Entry, ordered_groups
from mathmill_workloads.imports.solutions import SOLUTIONS_FILE, SolutionReader
from mathmill_workloads.imports.tables import csv_rows, json_rows
from mathmill_workloads.imports.tables.file import DataFile
from mathmill_workloads.imports.tables.row import Row
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sources.listing import shown
from mathmill_workloads.sources.pinned import PinnedFiles

PROBLEMS_FILE = "problems.jsonl"
ROWS_FILES = {"problems": PROBLEMS_FILE, "solutions": SOLUTIONS_FILE, "labels": LABELS_FILE}
_READERS = {"problems": ProblemReader, "solutions": SolutionReader, "labels": LabelReader}


def run(context: StepContext) -> Metrics:
    settings = context.settings(DatasetSettings)
    files, select, reader = PinnedFiles(context), settings.select, _READERS[settings.type](settings)
    has_solutions = settings.type != "problems"

    def entries() -> Iterator[Entry]:
        for name in files.names:
            file = DataFile(files.fetch(name), files.label(name), context.scratch)
            for count, entry in enumerate(entries_in(file, settings.format, reader), 1):
                context.report_activity(f"reading {name}: {count:,} {settings.type}")
                yield entry

    available = kept = rows = 0
    with (context.output("dataset") / ROWS_FILES[settings.type]).open("wb") as output:
        for lines in ordered_groups(entries(), select.seed, context.scratch, keeps_variants=has_solutions):
            available += 1
            if available > select.skip:
                output.writelines(lines)
                kept, rows = kept + 1, rows + len(lines)
            if kept == select.take:
                break
    files.confirm_unchanged()

    source = files.label(files.names[0]) if len(files.names) == 1 else files.root
    counted = settings.type if select.seed is None else "distinct problems"
    holds = f"{source} holds {available:,} {counted}"
    if available and not kept:
        raise InputError(f"{holds}, so spec.select.skip: {select.skip} leaves none. Lower it")
    if not rows:
        needs = reader.layout.needs or reader.needs
        raise InputError(f"{source} holds no {'selected ' if kept else ''}row with {needs}")
    if select.take and kept < select.take:
        context.warn("take", f"{holds}, so spec.select.take: {select.take} gave only {kept:,}")
    _warn_of_doubts(context, reader, files.names)
    return {"rows": rows, "skipped": reader.skipped.count}


def entries_in(file: DataFile, stated_format: str | None, reader: ProblemReader) -> Iterator[Entry]:
    return reader.read(reader.layout.rewritten(read_rows(file, stated_format, reader.columns), file.label))


def read_rows(file: DataFile, stated_format: str | None, wanted: Sequence[str]) -> Iterator[Row]:
    match stated_format or file.format():
        case "jsonl":
            return json_rows.read_lines(file, wanted)
        case "json":
            return json_rows.read_document(file, wanted)
        case "csv":
            return csv_rows.read(file, wanted)
        case "parquet":
            from mathmill_workloads.imports.tables import parquet_rows  # PyArrow is slow to load.

            return parquet_rows.read(file, wanted)
    raise InputError(
        f"the name of {file.label} does not say what it holds. Set spec.format to jsonl, json, csv or parquet"
    )


def _warn_of_doubts(context: StepContext, reader: ProblemReader, names: list[str]) -> None:
    if (skipped := reader.skipped).count:
        context.warn(
            "skipped",
            f"rows left out for having {reader.lacks}: {skipped.count:,}, first {skipped.first}",
        )
    if (commas := reader.assumed_decimal_commas).count:
        context.warn(
            "decimal-comma",
            f"answers read as having a decimal comma: {commas.count:,}, first {commas.first}. "
            "Set spec.decimalComma to true to confirm this, or to false to keep them as written",
        )
    if isinstance(reader, LabelReader) and (faultless := reader.assumed_faultless).count:
        context.warn(
            "first-error",
            f"solutions read as having no wrong step, since their first error is empty: {faultless.count:,}, "
            f"first {faultless.first}. Write -1 there to confirm this",
        )
    splits = {frozenset({"train", "test"} & set(re.split("[^a-z]", name.lower()))) for name in names}
    if {frozenset({"train"}), frozenset({"test"})} <= splits:
        context.warn(
            "splits", f"the source mixes training and test files: {shown(names)}. Narrow spec.source.uri"
        )

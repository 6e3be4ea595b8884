"""`mathmill compare`."""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mathmill.api.errors import InputError
from mathmill.api.kinds.evaluation import EvalSpec
from mathmill.cli.known import Known
from mathmill.cli.places import Place
from mathmill.cli.text import parse_key, print_table
from mathmill.plan.steps import Made
from mathmill_workloads.evaluation.comparison import Comparison, Evaluation, Score, compare, problems_in
from mathmill_workloads.evaluation.report import REPORT_FILE, SAMPLES_FILE

_TARGET = re.compile(r"(?P<resource>[^:@]*)(:(?P<step>step-[0-9]+))?(@v(?P<version>[0-9]{1,9}))?")
_FORM = "EvalRun/NAME, with :step-N for a followed step and then @vN for an older version"


def show_comparison(targets: Sequence[str], form: str, place: Place) -> None:
    if len(targets) < 2:
        raise InputError("compare needs two evaluations or more")
    comparison = compare([_evaluation(target, place) for target in targets])
    if form == "json":
        print(comparison.model_dump_json(indent=2, exclude_none=True))
    else:
        _print_tables(comparison)


def _evaluation(target: str, place: Place) -> Evaluation:
    parts = _TARGET.fullmatch(target)
    if not parts or "/" not in target or parse_key(parts["resource"]).kind != EvalSpec.kind:
        raise InputError(f"{target} should be {_FORM}")
    known = Known(parts["resource"], place, version_option="The N of @vN")
    output = known.output_name(f"report-{parts['step']}" if parts["step"] else None)
    report = known.made(output, int(parts["version"]) if parts["version"] else None)
    with tempfile.TemporaryDirectory() as scratch:
        known.copy(report.digest, Path(scratch))
        known.copy(_samples_behind(report, known), Path(scratch))
        with Path(scratch, SAMPLES_FILE).open("rb") as lines:
            problems = problems_in(map(json.loads, lines))
        label = f"{known.key}{target.removeprefix(parts['resource'])}"
        return Evaluation(label, json.loads(Path(scratch, REPORT_FILE).read_bytes()), problems)


def _samples_behind(report: Made, known: Known) -> str:
    """Outputs number their versions separately, and other samples may have led to the very same report."""
    history = known.history
    # A followed run's report is made from others, the final model's last.
    for _, digest, by in [edge for edge in history.steps[report.by].inputs if edge[0] == "report"][-1:]:
        report = Made(digest, by)
    candidates = [
        result.outputs["samples"].digest
        for fingerprint in (report.by, *history.attempts)
        for result in history.results(fingerprint)
        if "report" in result.outputs and result.outputs["report"].digest == report.digest
    ]
    own = {digest for (key, _), digests in history.versions.items() if key == known.key for digest in digests}
    return next((digest for digest in candidates if digest in own), candidates[0])


def _print_tables(comparison: Comparison) -> None:
    first, *others = comparison.evaluations
    headers = ["SCORE", first, *(header for label in others for header in (label, "CHANGE [95% INTERVAL]"))]
    for name, benchmark in comparison.benchmarks.items():
        print(f"{name}: {benchmark.problems:,} problems, in %")
        print_table(headers, ([score, *_cells(row)] for score, row in benchmark.scores.items()))
        print(*(f"{finding}.\n" for finding in benchmark.findings), sep="")
    print(f"Changes are from {first}, paired by problem. * marks an interval that leaves out 0.")
    for warning in comparison.warnings:
        print(f"warning: {warning}")


def _cells(scores: list[Score]) -> Iterator[str]:
    for score in scores:
        yield f"{100 * score.value:5.1f}"
        if score.difference is not None and score.interval:
            low, high = score.interval
            mark = "" if low <= 0 <= high else " *"
            yield f"{100 * score.difference:+z5.1f} [{100 * low:+z.1f}, {100 * high:+z.1f}]{mark}"

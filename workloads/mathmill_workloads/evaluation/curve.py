"""The last step of an EvalRun that follows a run: the final model's report, with each kept model's scores."""

import json
from itertools import accumulate

from mathmill.api.base import Json, Metrics
from mathmill.api.kinds.evaluation import CurveSettings
from mathmill_workloads.evaluation.report import BREAKDOWNS, REPORT_FILE
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.runtime.journals import rows_in


def run(context: StepContext) -> Metrics:
    settings = context.settings(CurveSettings)
    reports = [json.loads((given.folder / REPORT_FILE).read_bytes()) for given in context.inputs("report")]
    rows = list(rows_in(context.input("metrics").folder / "metrics.jsonl"))
    # A branch's metrics begin where it does.
    start, earlier_tokens = rows[0]["step"] - 1, 0
    if settings.has_equal_batches:
        start, earlier_tokens = 0, start * rows[0]["tokens"]
    totals = accumulate(row["tokens"] for row in rows)
    tokens = {row["step"]: earlier_tokens + total for row, total in zip(rows, totals, strict=True)}
    curve = [
        {"step": step, "tokens": tokens[step], "benchmarks": _without_breakdowns(report["benchmarks"])}
        for step, report in zip([*settings.kept, rows[-1]["step"]], reports, strict=True)
    ]
    report = reports[-1] | {"curve": curve, "tokensSinceStep": start}
    text = json.dumps(report, indent=2, ensure_ascii=False)
    (context.output("report") / REPORT_FILE).write_text(text + "\n", encoding="utf-8")
    return {}


def _without_breakdowns(benchmarks: Json) -> Json:
    return {
        name: {key: value for key, value in scores.items() if key not in BREAKDOWNS}
        for name, scores in benchmarks.items()
    }

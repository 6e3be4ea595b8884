"""The `merge` step: several sets of labels as one."""

from mathmill.api.base import Metrics
from mathmill_workloads.imports.labels import LABELS_FILE
from mathmill_workloads.runtime.context import StepContext


def run(context: StepContext) -> Metrics:
    solutions = 0
    with (context.output("labels") / LABELS_FILE).open("wb") as merged:
        for given in context.inputs("labels"):
            with (given.folder / LABELS_FILE).open("rb") as lines:
                for line in lines:
                    merged.write(line)
                    solutions += 1
                    context.report_activity(f"copying {given.label}")
    return {"solutions": solutions}

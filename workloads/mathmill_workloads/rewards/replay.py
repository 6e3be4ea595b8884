"""The `replay` step: a sample of earlier versions' labels, to train on beside the new ones."""

import json
import random
from collections.abc import Iterable, Iterator

from mathmill.api.base import Metrics
from mathmill.api.kinds.reward_model import ReplaySettings
from mathmill_workloads.imports.labels import LABELS_FILE
from mathmill_workloads.rewards.label_sets import is_held_out, targets_of
from mathmill_workloads.runtime.context import Input, StepContext


def run(context: StepContext) -> Metrics:
    settings = context.settings(ReplaySettings)

    def training_lines(sets: Iterable[Input]) -> Iterator[bytes]:
        for given in sets:
            with (given.folder / LABELS_FILE).open("rb") as lines:
                for line in lines:
                    context.report_activity(f"reading {given.label}")
                    row = json.loads(line)
                    is_usable = targets_of(row, settings.supervision)
                    if is_usable and not is_held_out(row["question"], settings.held_out):
                        yield line

    # Labels that two versions were trained on are in the history once.
    history = {given.digest: given for given in context.inputs("history")}.values()
    new, earlier = (sum(1 for _ in training_lines(sets)) for sets in (context.inputs("labels"), history))
    wanted = round(new * settings.share / (1 - settings.share))
    taken = set(random.Random(settings.seed).sample(range(earlier), min(wanted, earlier)))
    with (context.output("replay") / LABELS_FILE).open("wb") as replay:
        replay.writelines(line for at, line in enumerate(training_lines(history)) if at in taken)
    share = len(taken) / (new + len(taken)) if taken else 0.0
    if earlier < wanted:
        context.warn(
            "replay",
            f"Earlier versions have only {earlier} labelled solutions to train on, "
            f"so replay is {share:.1%} of the training rows, and not {settings.share:.1%}",
        )
    figures = {"rows": len(taken), "share": share}
    # A sample of all the history would otherwise be the same artifact as it, and its own ancestor.
    (context.output("replay") / "replay.json").write_text(json.dumps(figures))
    return figures

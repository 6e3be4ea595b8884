"""The `label` step: a policy's outputs, labelled by their outcome or step by step."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import starmap

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import InputError, MathmillError
from mathmill.api.kinds.reward_model import LabelSettings
from mathmill_workloads.problems import Problem
from mathmill_workloads.rewards.continuations import StepLabeller
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.solving import Solution
from mathmill_workloads.survey import Solved, Survey

LEFT_OUT = "The grader failed on some answers. A solution whose label depends on one is left out."


def run(context: StepContext) -> Metrics:
    settings, seed = context.settings(LabelSettings), context.description.seed
    with Survey(context, settings, "labels") as survey:
        survey.solver.grader_warning = LEFT_OUT
        by_step = partial(_by_step, StepLabeller(survey, settings, seed))
        rows_of = by_step if settings.supervision == "process" else _by_outcome
        rows = survey.run(_drawn(survey.problems, settings, seed), rows_of, "label", settings.version)
    return _summary(context, rows) if context.ranks.leads else {}


def _drawn(problems: Sequence[Problem], settings: LabelSettings, seed: int) -> Sequence[Problem]:
    """Each version takes the next run of one shuffled order, and so repeats none until all are used."""
    if (count := settings.questions or len(problems)) >= len(problems):
        return problems
    order = random.Random(seed).sample(problems, len(problems))
    return [order[(settings.version * count + at) % len(order)] for at in range(count)]


def _by_outcome(chunk: list[Solved]) -> Iterator[Json]:
    for problem, group in chunk:
        yield from (_row(problem, one, [one.output.text], []) for one in group if not one.verdict.error)


def _by_step(labeller: StepLabeller, chunk: list[Solved]) -> Iterator[Json]:
    return starmap(_row, labeller.label(chunk))


def _row(problem: Problem, solution: Solution, steps: list[str], labels: list[bool]) -> Json:
    row = {
        "question": problem.question,
        "steps": steps,
        "labels": labels,
        "correct": solution.verdict.correct,
    }
    flags = {"cutOff": solution.output.cut_off, "noAnswer": solution.verdict.extracted is None}
    return row | {name: True for name, is_so in flags.items() if is_so}


def _summary(context: StepContext, rows: Iterable[Json]) -> Metrics:
    counts = Counter[str]()
    for row in rows:
        counts.update(solutions=1, right=row["correct"], cut_off=row.get("cutOff", 0))
        counts.update(steps=len(row["labels"]), good=sum(row["labels"]), answered="noAnswer" not in row)
    solutions, right, steps = counts["solutions"], counts["right"], counts["steps"]
    if not solutions:
        raise MathmillError(f"no solution could be labelled. {context.warnings['grader']}")
    if not counts["answered"]:  # Replay would hide this from the training's own check.
        raise InputError(
            f"none of the {solutions} outputs gave an answer, so all would be wrong. {_cause(counts)}"
        )
    if right == solutions or not (right or counts["good"]):
        context.warn(
            "labels", f"All labels are equal, so they teach a reward model nothing. {_cause(counts)}"
        )
    metrics: Metrics = {"solutions": solutions, "accuracy": right / solutions}
    return metrics | ({"goodSteps": counts["good"] / steps} if steps else {})


def _cause(counts: Counter[str]) -> str:
    if counts["right"]:
        return "Every output is right: use harder problems, or raise sampling.temperature"
    if 2 * counts["cut_off"] > counts["solutions"]:
        return f"{counts['cut_off']} of {counts['solutions']} outputs were cut off: raise sampling.maxTokens"
    return "No output is right: check that the policy answers as answerFormat asks, or use easier problems"

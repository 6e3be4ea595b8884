"""The `label` step: a policy's outputs, labelled by their outcome or step by step."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import MathmillError
from mathmill.api.kinds.reward_model import LabelSettings
from mathmill_workloads.models.prefix_tree import Tokens
from mathmill_workloads.problems import Problem
from mathmill_workloads.rewards.continuations import Continuer, Trial
from mathmill_workloads.rewards.steps import aligned_steps
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.solving import Solution
from mathmill_workloads.survey import Solved, Survey
from mathmill_workloads.writing import Opening

LEFT_OUT = "The grader failed on some answers. A solution whose label depends on one is left out."


def run(context: StepContext) -> Metrics:
    settings, seed = context.settings(LabelSettings), context.description.seed
    with Survey(context, settings, "labels") as survey:
        survey.solver.grader_warning = LEFT_OUT
        continuer = Continuer(survey.solver, settings, seed)

        def by_step(chunk: list[Solved]) -> Iterator[Json]:
            trials = dict[tuple[int, Tokens], Trial]()
            stepped = []
            for number, (problem, group) in enumerate(chunk):
                for solution in (one for one in group if not one.verdict.error):
                    output, own = solution.output, []
                    steps, ends = aligned_steps(
                        survey.prompter.tokenizer, output.tokens, settings.step_separators
                    )
                    for opening in (Opening.through(output, end) for end in ends):
                        if opening.length < len(output.tokens):
                            if (key := (number, opening.tokens)) not in trials:
                                trials[key] = continuer.trial(problem, opening, group)
                            own.append(trials[key])
                    stepped.append((problem, solution, steps, own))
            continuer.settle(list(trials.values()))
            for problem, solution, steps, own in stepped:
                # Nothing can follow a step that ends with the output.
                labels = [trial.is_good for trial in own] + [solution.verdict.correct] * (
                    len(steps) - len(own)
                )
                if None not in labels:
                    yield _row(problem, solution, steps, labels)

        rows_of = by_step if settings.supervision == "process" else _by_outcome
        rows = survey.run(drawn(survey.problems, settings, seed), rows_of, "label", settings.version)
    return _summary(context, rows) if context.ranks.leads else {}


def drawn(problems: Sequence[Problem], settings: LabelSettings, seed: int) -> Sequence[Problem]:
    """Each version takes the next run of one shuffled order, and so repeats none until all are used."""
    if (count := settings.questions or len(problems)) >= len(problems):
        return problems
    order = random.Random(seed).sample(problems, len(problems))
    return [order[(settings.version * count + at) % len(order)] for at in range(count)]


def _by_outcome(chunk: list[Solved]) -> Iterator[Json]:
    for problem, group in chunk:
        yield from (_row(problem, one, [one.output.text], []) for one in group if not one.verdict.error)


def _row(problem: Problem, solution: Solution, steps: list[str], labels: Sequence[bool | None]) -> Json:
    row = {
        "question": problem.question,
        "steps": steps,
        "labels": labels,
        "correct": solution.verdict.correct,
    }
    return row | ({"cutOff": True} if solution.output.cut_off else {})


def _summary(context: StepContext, rows: Iterable[Json]) -> Metrics:
    counts = Counter[str]()
    for row in rows:
        counts.update(solutions=1, right=row["correct"], cut_off=row.get("cutOff", 0))
        counts.update(steps=len(row["labels"]), good=sum(row["labels"]))
    solutions, right, steps = counts["solutions"], counts["right"], counts["steps"]
    if not solutions:
        raise MathmillError(f"no solution could be labelled. {context.warnings['grader']}")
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

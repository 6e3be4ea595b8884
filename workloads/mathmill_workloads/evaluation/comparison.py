"""Evaluations side by side, with each one's differences from the first, paired by problem."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from mathmill.api.base import Json, Metrics, Schema
from mathmill.api.errors import InputError
from mathmill_workloads.evaluation.estimators import paired_interval
from mathmill_workloads.evaluation.protocols import differences
from mathmill_workloads.evaluation.scores import by_score, scores_of

# A question, its answer, and how many times the benchmark had already asked it.
ProblemKey = tuple[str, str, int]


@dataclass(frozen=True)
class Evaluation:
    label: str
    report: Json
    problems: dict[str, dict[ProblemKey, Metrics]]
    """Each one's scores, by benchmark."""


class Score(Schema):
    value: float
    difference: float | None = None
    """From the first evaluation's."""
    interval: tuple[float, float] | None = None


class BenchmarkComparison(Schema):
    problems: int
    """Those that every evaluation has. Only they are scored."""
    scores: dict[str, list[Score]]
    """In the order of the evaluations."""
    findings: list[str]


class Comparison(Schema):
    evaluations: list[str]
    benchmarks: dict[str, BenchmarkComparison]
    warnings: list[str]


def problems_in(rows: Iterable[Json]) -> dict[str, dict[ProblemKey, Metrics]]:
    problems: dict[str, dict[ProblemKey, Metrics]] = defaultdict(dict)
    repeats = Counter[tuple[str, str, str]]()
    for row in rows:
        benchmark, question, answer = asked = row["benchmark"], row["question"], row["answer"]
        problems[benchmark][question, answer, repeats[asked]] = scores_of(row)
        repeats[asked] += 1
    return dict(problems)


def compare(evaluations: Sequence[Evaluation]) -> Comparison:
    first, *others = evaluations
    shared = [name for name in first.problems if all(name in other.problems for other in others)]
    benchmarks, warnings = {}, []
    for name in shared:
        keys = [key for key in first.problems[name] if all(key in one.problems[name] for one in others)]
        if any(len(one.problems[name]) > len(keys) for one in evaluations):
            sizes = ", ".join(f"{len(one.problems[name]):,} in {one.label}" for one in evaluations)
            outcome = f"only the {len(keys):,} in common are compared" if keys else "none are in common"
            warnings.append(f"the problems of {name} differ ({sizes}); {outcome}")
        if keys:
            benchmarks[name] = _compare_on(name, keys, evaluations)
    if not benchmarks:
        held = (f"{one.label} has {', '.join(one.problems)}" for one in evaluations)
        raise InputError(f"there is nothing to compare: {'; '.join(warnings or held)}")
    for one in evaluations:
        if unshared := [name for name in one.problems if name not in shared]:
            warnings.append(f"{one.label}: left out, since not all have them: {', '.join(unshared)}")
        if changes := differences(first.report["protocol"], one.report["protocol"], list(benchmarks)):
            warnings.append(f"the protocol of {one.label} differs from {first.label}'s: {'; '.join(changes)}")
        own = one.report.get("warnings", ["its report is too old to say what the model was trained on"])
        warnings += [f"{one.label}: {warning}" for warning in own]
    labels = [one.label for one in evaluations]
    return Comparison(evaluations=labels, benchmarks=benchmarks, warnings=list(dict.fromkeys(warnings)))


def _compare_on(name: str, keys: list[ProblemKey], evaluations: Sequence[Evaluation]) -> BenchmarkComparison:
    first, *others = (by_score([one.problems[name][key] for key in keys]) for one in evaluations)
    scores = {
        score: [Score(value=fmean(values)), *(_paired(values, other[score]) for other in others)]
        for score, values in first.items()
        if all(score in other for other in others)
    }
    return BenchmarkComparison(
        problems=len(keys), scores=scores, findings=list(_findings(scores, evaluations))
    )


def _paired(before: list[float], after: list[float]) -> Score:
    changes = [new - old for old, new in zip(before, after, strict=True)]
    return Score(value=fmean(after), difference=fmean(changes), interval=paired_interval(changes))


def _findings(scores: dict[str, list[Score]], evaluations: Sequence[Evaluation]) -> Iterator[str]:
    """The paper's finding about RL, at the largest K that all have."""
    k = max((int(name.removeprefix("maj@")) for name in scores if name.startswith("maj@")), default=1)
    if k == 1:
        return
    for one, vote, best in zip(evaluations, scores[f"maj@{k}"], scores[f"pass@{k}"], strict=True):
        if vote.interval and best.interval and vote.interval[0] > 0 >= best.interval[0]:
            yield (
                f"{one.label}: Maj@{k} rose and Pass@{k} {'fell' if best.interval[1] < 0 else 'did not'}. "
                "It gives right answers more reliably, with no clear sign that it can solve more problems"
            )

"""How well a reward model judges the solutions of questions that it was not trained on."""

from array import array
from collections.abc import Iterable, Sequence
from statistics import fmean, harmonic_mean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mathmill.api.base import Json, Metrics
from mathmill.api.rewards import Supervision
from mathmill_workloads.evaluation.estimators import best_at, interval, paired_interval

THRESHOLD, BINS = 0.5, 10
_HEADLINE = {
    "accuracy": ("accuracy",),
    "majorityAccuracy": ("majorityAccuracy",),
    "auc": ("auc",),
    "calibrationError": ("calibration", "expectedError"),
    "firstErrorF1": ("firstError", "f1"),
    "pass@1": ("bestOfN", "pass@1"),
    "best@N": ("bestOfN", "best@N"),
}

Values = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Scored(NamedTuple):
    chances: Sequence[float]
    """Of every step."""
    targets: Sequence[bool]
    """Of its first steps."""
    outcome: bool | None


def figures_of(questions: Iterable[Sequence[Scored]], supervision: Supervision) -> Json:
    """A figure that the labels cannot give is left out."""
    chances, targets, owners = array("d"), array("b"), array("q")
    counts, picks = {"questions": 0, "solutions": 0}, []
    found: dict[bool, list[bool]] = {True: [], False: []}
    for solutions in questions:
        for one in solutions:
            chances.extend(one.chances[: len(one.targets)])
            targets.extend(one.targets)
            owners.extend([counts["questions"]] * len(one.targets))
            if (has_error := not all(one.targets)) or len(one.targets) == len(one.chances):
                said = [chance >= THRESHOLD for chance in one.chances]
                found[has_error].append(_first_error(said) == _first_error(one.targets))
        if len(known := [one for one in solutions if one.outcome is not None]) > 1:
            picks.append(_pick(known))
        counts["questions"] += 1
        counts["solutions"] += len(solutions)
    figures: Json = counts | {"labels": len(targets), "good": sum(targets)}
    if targets:
        each, good = np.array(chances), np.array(targets, dtype=bool)
        figures |= _accuracy(each, good, np.array(owners)) | {"calibration": _calibration(each, good)}
    if supervision == "process" and all(found.values()):
        figures["firstError"] = _first_error_figures(found[True], found[False])
    return figures | ({"bestOfN": _best_of_n(picks)} if picks else {})


def headline_of(figures: Json) -> Metrics:
    return {
        name: figures[part][within[0]] if within else figures[part]
        for name, (part, *within) in _HEADLINE.items()
        if part in figures
    }


def _accuracy(chances: Values, good: Flags, owners: NDArray[np.int64]) -> Json:
    """The baseline always gives the label that is commoner among these, the best that a constant can do."""
    right, baseline = (chances >= THRESHOLD) == good, good == (good.mean() >= 0.5)
    gains = right.astype(float) - baseline
    figures: Json = {"accuracy": right.mean(), "majorityAccuracy": baseline.mean(), "gain": gains.mean()}
    if 0 < good.sum() < len(good):
        bad = np.sort(chances[~good])
        beaten = (bad.searchsorted(chances[good], "left") + bad.searchsorted(chances[good], "right")) / 2
        figures["balancedAccuracy"] = (right[good].mean() + right[~good].mean()) / 2
        figures["auc"] = beaten.mean() / len(bad)
    intervals = {
        "accuracy": interval(_by_question(right.astype(float), owners)),
        "gain": paired_interval(_by_question(gains, owners)),
    }
    return {name: float(value) for name, value in figures.items()} | {"intervals": intervals}


def _by_question(values: Values, owners: NDArray[np.int64]) -> list[float]:
    """A question's labels are not independent. These have the labels' mean, and the spread of questions."""
    _, owners, sizes = np.unique(owners, return_inverse=True, return_counts=True)
    spread: list[float] = (
        values.mean() + np.bincount(owners, values - values.mean()) / sizes.mean()
    ).tolist()
    return spread


def _calibration(chances: Values, good: Flags) -> Json:
    places = np.minimum(BINS - 1, (chances * BINS).astype(int))
    bins = [
        {
            "from": place / BINS,
            "to": (place + 1) / BINS,
            "labels": int((inside := places == place).sum()),
            "meanChance": float(chances[inside].mean()),
            "shareGood": float(good[inside].mean()),
        }
        for place in np.unique(places).tolist()
    ]
    return {
        "expectedError": sum(one["labels"] * abs(one["meanChance"] - one["shareGood"]) for one in bins)
        / len(good),
        "brier": float(np.mean((chances - good) ** 2)),
        "constantBrier": float(good.var()),
        "bins": bins,
    }


def _first_error(labels: Sequence[bool]) -> int | None:
    return None if all(labels) else labels.index(False)


def _first_error_figures(with_error: list[bool], without: list[bool]) -> Json:
    return {
        "f1": float(harmonic_mean([fmean(with_error), fmean(without)])),
        "withError": {"solutions": len(with_error), "accuracy": fmean(with_error)},
        "withoutError": {"solutions": len(without), "accuracy": fmean(without)},
    }


def _pick(solutions: Sequence[Scored]) -> Metrics:
    correct = [bool(one.outcome) for one in solutions]
    (best,) = best_at([len(solutions)], [min(one.chances) for one in solutions], correct)
    return {"meanN": len(solutions), "pass@1": fmean(correct), "best@N": best, "pass@N": any(correct)}


def _best_of_n(picks: list[Metrics]) -> Json:
    intervals = {
        "best@N": interval([pick["best@N"] for pick in picks]),
        "gain": paired_interval([pick["best@N"] - pick["pass@1"] for pick in picks]),
    }
    means = {name: fmean([pick[name] for pick in picks]) for name in picks[0]}
    return {
        "questions": len(picks),
        **means,
        "gain": means["best@N"] - means["pass@1"],
        "intervals": intervals,
    }

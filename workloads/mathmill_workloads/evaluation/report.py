"""A benchmark's scores, from the rows of its `samples` output."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean

from mathmill.api.base import Json
from mathmill_workloads.evaluation.estimators import interval, majority_at, pass_at


def score_benchmark(rows: Iterable[Json]) -> Json:
    scores: dict[str, list[float]] = defaultdict(list)
    habits: dict[str, list[float]] = defaultdict(list)
    errors = 0
    for row in rows:
        outputs = row["outputs"]
        samples, right = len(outputs), sum(output["correct"] for output in outputs)
        # Votes are counted without the gold answer. A bloc is as right as its members are.
        blocs = Counter(output["vote"] for output in outputs)
        abstaining = blocs.pop(None, 0)
        right_votes = Counter(output["vote"] for output in outputs if output["correct"])
        scores["accuracy"].append(float(row["greedy"]["correct"]))
        for k in _curve(samples):
            scores[f"pass@{k}"].append(pass_at(k, samples, right))
            wins = 0.0
            for vote, count in right_votes.items():
                rivals = [size for other, size in blocs.items() if other != vote]
                wins += count / blocs[vote] * majority_at(k, samples, blocs[vote], rivals)
            scores[f"maj@{k}"].append(min(1.0, wins))
        habits["length"].append(fmean(output["tokens"] for output in outputs))
        habits["cutOffRate"].append(fmean(output["cutOff"] for output in outputs))
        habits["noAnswerRate"].append(abstaining / samples)
        errors += row["graderErrors"]
    return {
        **{name: fmean(values) for name, values in (scores | habits).items()},
        "problems": len(scores["accuracy"]),
        "graderErrors": errors,
        "intervals": {name: interval(values) for name, values in scores.items()},
    }


def _curve(samples: int) -> list[int]:
    """The powers of two below the number of samples, and that number."""
    return sorted({samples, *(2**power for power in range(samples.bit_length()))})

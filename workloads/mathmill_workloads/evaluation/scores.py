"""One problem's scores, from its row of the `samples` output."""

from collections import Counter

from mathmill.api.base import Json, Metrics
from mathmill_workloads.evaluation.estimators import majority_at, pass_at


def scores_of(row: Json) -> Metrics:
    outputs = row["outputs"]
    samples, right = len(outputs), sum(output["correct"] for output in outputs)
    ks = sorted({samples, *(2**power for power in range(samples.bit_length()))})
    scores = {"accuracy": float(row["greedy"]["correct"])}
    scores |= {f"pass@{k}": pass_at(k, samples, right) for k in ks}
    if has_vote(row):
        scores |= {f"maj@{k}": won for k, won in zip(ks, _majorities(ks, outputs), strict=True)}
    return scores


def has_vote(row: Json) -> bool:
    return row.get("answerType") not in ("code", "proof")


def by_score(problems: list[Metrics]) -> dict[str, list[float]]:
    """Each score that every problem has."""
    names = (name for name in problems[0] if all(name in problem for problem in problems))
    return {name: [problem[name] for problem in problems] for name in names}


def _majorities(ks: list[int], outputs: list[Json]) -> list[float]:
    # Votes are counted without the gold answer. A bloc is as right as its members are.
    voters = [output for output in outputs if output["vote"] is not None]
    blocs, wins = Counter(output["vote"] for output in voters), [0.0] * len(ks)
    for vote, right in Counter(output["vote"] for output in voters if output["correct"]).items():
        rivals = [size for other, size in blocs.items() if other != vote]
        for at, chance in enumerate(majority_at(ks, len(outputs), blocs[vote], rivals)):
            wins[at] += right / blocs[vote] * chance
    return [min(1.0, won) for won in wins]

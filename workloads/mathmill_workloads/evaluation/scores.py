"""One problem's scores, from its row of the `samples` output."""

from collections import Counter

from mathmill.api.base import Json, Metrics
from mathmill_workloads.evaluation.estimators import best_at, majority_at, pass_at, weighted_at


def scores_of(row: Json) -> Metrics:
    outputs = row["outputs"]
    samples, right = len(outputs), sum(output["correct"] for output in outputs)
    ks = sorted({samples, *(2**power for power in range(samples.bit_length()))})
    scores = {"accuracy": float(row["greedy"]["correct"])}
    scores |= {f"pass@{k}": pass_at(k, samples, right) for k in ks}
    if has_vote(row):
        scores |= {f"maj@{k}": won for k, won in zip(ks, _majorities(ks, outputs), strict=True)}
    if "reward" in outputs[0]:
        rewards = [output["reward"] for output in outputs]
        bests = best_at(ks, rewards, [output["correct"] for output in outputs])
        scores |= {f"best@{k}": won for k, won in zip(ks, bests, strict=True)}
        if has_vote(row):
            votes, rightness = [output["vote"] for output in outputs], _rightness(outputs)
            scores |= {f"weighted@{k}": weighted_at(k, votes, rewards, rightness) for k in ks}
    return scores


def has_vote(row: Json) -> bool:
    return row.get("answerType") not in ("code", "proof")


def by_score(problems: list[Metrics]) -> dict[str, list[float]]:
    """Each score that every problem has."""
    names = (name for name in problems[0] if all(name in problem for problem in problems))
    return {name: [problem[name] for problem in problems] for name in names}


def _majorities(ks: list[int], outputs: list[Json]) -> list[float]:
    blocs, wins = _blocs(outputs), [0.0] * len(ks)
    for vote, rightness in _rightness(outputs).items():
        rivals = [size for other, size in blocs.items() if other != vote]
        for at, chance in enumerate(majority_at(ks, len(outputs), blocs[vote], rivals)):
            wins[at] += rightness * chance
    return [min(1.0, won) for won in wins]


def _rightness(outputs: list[Json]) -> dict[int, float]:
    """Votes are counted without the gold answer. A bloc is as right as its members are."""
    blocs, right = _blocs(outputs), _blocs([output for output in outputs if output["correct"]])
    return {vote: count / blocs[vote] for vote, count in right.items()}


def _blocs(outputs: list[Json]) -> Counter[int]:
    return Counter(output["vote"] for output in outputs if output["vote"] is not None)

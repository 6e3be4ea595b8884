"""A benchmark's part of the report, from the rows of its `samples` output."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from statistics import fmean

from mathmill.api.base import Json, Metrics
from mathmill_workloads.evaluation.estimators import interval
from mathmill_workloads.evaluation.scores import by_score, has_vote, scores_of
from mathmill_workloads.evaluation.wording import runs_of, words_in

REPORT_FILE, SAMPLES_FILE = "report.json", "samples.jsonl"
BREAKDOWNS = {"byLevel": "level", "bySubject": "subject"}
# Samples are independent, so a few give the same mean over pairs as all would.
_COMPARED_TEXTS, _PHRASE_WORDS = 4, 3


def score_benchmark(rows: Iterable[Json]) -> Json:
    problems: list[Metrics] = []
    habits: dict[str, list[float]] = defaultdict(list)
    groups: dict[str, dict[str, list[Metrics]]] = defaultdict(lambda: defaultdict(list))
    errors = 0
    for row in rows:
        problems.append(scores := scores_of(row))
        for name, value in _habits(row).items():
            habits[name].append(value)
        for breakdown, facet in BREAKDOWNS.items():
            if row.get(facet) is not None:
                groups[breakdown][str(row[facet])].append(scores)
        errors += row["graderErrors"]
    means = {name: fmean(values) for name, values in habits.items()}
    if means.get("toolCalls"):
        means["toolErrorRate"] = means["toolErrors"] / means["toolCalls"]
    breakdowns = {
        breakdown: {name: _summary(members[name]) for name in sorted(members, key=_numbers_in_order)}
        for breakdown, members in groups.items()
    }
    return _summary(problems, means | {"graderErrors": errors}) | breakdowns


def _summary(problems: list[Metrics], more: Metrics | None = None) -> Json:
    scores = by_score(problems)
    return {
        **{name: fmean(values) for name, values in scores.items()},
        "problems": len(problems),
        **(more or {}),
        "intervals": {name: interval(values) for name, values in scores.items()},
    }


def _habits(row: Json) -> Metrics:
    outputs = row["outputs"]
    habits = {
        "length": fmean([output["tokens"] for output in outputs]),
        "cutOffRate": fmean([output["cutOff"] for output in outputs]),
        "noAnswerRate": fmean([output["extracted"] is None for output in outputs]),
    }
    if len(outputs) > 1:
        if has_vote(row):
            habits["distinctAnswers"] = len({output["vote"] for output in outputs} - {None})
        habits["textDiversity"] = _diversity([output["response"] for output in outputs[:_COMPARED_TEXTS]])
    if any("toolCalls" in output for output in outputs):
        for name in ("toolCalls", "toolErrors"):
            habits[name] = fmean([output.get(name, 0) for output in outputs])
    return habits


def _diversity(texts: list[str]) -> float:
    """The mean Jaccard distance between two texts' sets of phrases. A shorter text is one phrase."""
    phrases = [set(runs_of(words, _PHRASE_WORDS)) or {tuple(words)} for words in map(words_in, texts)]
    return fmean(1 - len(one & other) / len(one | other) for one, other in combinations(phrases, 2))


def _numbers_in_order(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)

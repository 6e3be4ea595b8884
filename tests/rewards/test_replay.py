"""The `replay` and `merge` steps."""

import json
import subprocess
import sys
import tracemalloc
import uuid
from collections import Counter

import pytest

from mathmill.plan.reward_models import MERGE, REPLAY
from mathmill_workloads.imports.labels import LABELS_FILE
from mathmill_workloads.rewards import merge
from mathmill_workloads.rewards import replay as replaying
from mathmill_workloads.rewards.label_sets import is_held_out
from mathmill_workloads.runtime.journals import rows_in


def rows_named(name, count, **fields):
    row = {"steps": ["一。", "二"], "labels": [True, False], "correct": False} | fields
    return [{"question": f"{name} {number}"} | row for number in range(count)]


def stored(steps, rows):
    (folder := steps.folder / uuid.uuid4().hex).mkdir()
    (folder / LABELS_FILE).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return steps.artifact(folder)


def replay(steps, new, *history, **settings):
    inputs = [("labels", new), *(("history", one) for one in history)]
    settings = {"share": 0.1, "heldOut": 0, "supervision": "process", "seed": 0} | settings
    result = steps.run(REPLAY.workload, settings, REPLAY.outputs, inputs)
    return list(rows_in(steps.path(result, "replay") / LABELS_FILE)), result


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_replay_is_its_share_of_the_rows_that_are_trained_on(steps, share):
    new, old, older = rows_named("new", 400), rows_named("old", 300), rows_named("older", 300)
    useless = rows_named("outcome", 200, steps=["all"], labels=[])
    sets = [stored(steps, rows) for rows in (useless + new, old + useless, older)]
    rows, result = replay(steps, *sets, share=share, heldOut=0.3)
    trained = sum(not is_held_out(row["question"], 0.3) for row in new)
    assert result.metrics == {"rows": len(rows), "share": len(rows) / (trained + len(rows))}
    assert result.metrics["share"] == pytest.approx(share, abs=0.002) and not result.warnings
    assert all(row in old + older and not is_held_out(row["question"], 0.3) for row in rows)
    assert len({row["question"] for row in rows}) == len(rows)


def test_the_sample_is_seeded_and_uniform_though_the_history_names_a_set_twice(steps):
    new, old, older = (stored(steps, rows_named(*one)) for one in (("new", 40), ("old", 20), ("older", 60)))
    samples = [replay(steps, new, old, older, old, share=0.5, seed=seed)[0] for seed in (0, *range(40))]
    assert samples[0] == samples[1] != samples[2]
    counts = Counter(row["question"] for rows in samples[1:] for row in rows)
    assert len(counts) == 80 and min(counts.values()) >= 10 and max(counts.values()) <= 30


def test_a_small_history_is_taken_whole_with_a_warning(steps):
    old = rows_named("old", 4, steps=["all"], labels=[])
    new, history = stored(steps, rows_named("new", 96)), stored(steps, old)
    rows, result = replay(steps, new, history, history, supervision="outcome")
    assert (rows, result.metrics) == (old, {"rows": 4, "share": 0.04})
    assert "4.0% of the training rows, and not 10.0%" in result.warnings[0]
    assert replay(steps, history, history)[1].metrics == {"rows": 0, "share": 0}


def test_merging_keeps_every_row_in_order(steps):
    parts = [rows_named("own", 3), [], rows_named("sampled", 2, cutOff=True)]
    result = steps.run(MERGE.workload, {}, MERGE.outputs, [("labels", stored(steps, one)) for one in parts])
    assert list(rows_in(steps.path(result, "labels") / LABELS_FILE)) == parts[0] + parts[2]
    assert result.metrics == {"solutions": 5}


def test_neither_step_holds_the_rows_or_loads_torch(steps):
    large = stored(steps, rows_named("long", 400, steps=["x" * 25_000] * 2))
    settings = {"share": 0.5, "heldOut": 0, "supervision": "process", "seed": 0}
    inputs = [("labels", large), ("history", large)]
    for workload in (merge, replaying):
        context = steps.context("", settings, [], inputs)
        tracemalloc.start()
        metrics = workload.run(context)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert 400 in metrics.values() and peak < 5e6
    code = f"import sys, {merge.__name__}, {replaying.__name__}; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

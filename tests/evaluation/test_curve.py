import json

import pytest


@pytest.mark.parametrize(
    ("has_equal_batches", "tokens", "since"), [(True, [50, 70], 0), (False, [10, 30], 4)]
)
def test_a_branchs_curve_says_where_its_tokens_are_counted_from(
    steps, tmp_path, has_equal_batches, tokens, since
):
    def given(role, name, *rows):
        (folder := tmp_path / f"{role}-{len(list(tmp_path.iterdir()))}").mkdir()
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return role, steps.artifact(folder)

    reports = [{"benchmarks": {"sums": {"accuracy": score, "byLevel": {}}}} for score in (0.25, 0.5)]
    inputs = [given("report", "report.json", report) for report in reports]
    inputs.append(given("metrics", "metrics.jsonl", *({"step": step, "tokens": 10} for step in (5, 6, 7))))
    settings = {"kept": [5], "hasEqualBatches": has_equal_batches}
    result = steps.run("mathmill_workloads.evaluation.curve:run", settings, ["report"], inputs)
    assert json.loads((steps.path(result, "report") / "report.json").read_text()) == reports[-1] | {
        "tokensSinceStep": since,
        "curve": [
            {"step": 5, "tokens": tokens[0], "benchmarks": {"sums": {"accuracy": 0.25}}},
            {"step": 7, "tokens": tokens[1], "benchmarks": {"sums": {"accuracy": 0.5}}},
        ],
    }

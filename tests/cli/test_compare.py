"""Following a run, and `mathmill compare`, through the command."""

import json
import tarfile
from pathlib import Path

import pytest

from support import tiny
from support.command import Command
from support.manifests import dataset, evaluation, fine_tuning, model, ref, solutions


def test_a_followed_run_gives_a_curve_and_steps_to_compare(mathmill):
    tiny.write_problems(mathmill.folder / "worked.jsonl", tiny.solutions())
    inputs = model(uri="model"), dataset(uri="sums.jsonl"), solutions(uri="worked.jsonl")
    follower = evaluation(model=ref("SFTRun/instructed"), follow=True, samples=2)
    shown = mathmill("run", mathmill.write(*inputs, fine_tuning(keep={"steps": [2]}), follower))
    assert "trained on problems of sums (11 of 12 in Dataset/worked)" in shown

    status = mathmill.status("EvalRun/after")
    report = json.loads(Path(status["outputs"]["report"]["uri"], "report.json").read_text())
    early, late = report["curve"]
    assert (early["step"], late["step"], status["metrics"]["step"]) == (2, 6, 6)
    assert 0 < early["tokens"] <= 2 * 90 < late["tokens"] <= 6 * 90
    assert late["benchmarks"]["sums"]["pass@2"] == status["metrics"]["pass@2"]
    assert report["benchmarks"]["sums"]["trainedOn"] == {"Dataset/worked": 11}

    compared = json.loads(mathmill("compare", "EvalRun/after:step-2", "evalrun/after", "-o", "json"))
    before, after = compared["benchmarks"]["sums"]["scores"]["pass@2"]
    assert [before["value"], after["value"]] == [one["benchmarks"]["sums"]["pass@2"] for one in (early, late)]
    assert after["difference"] == pytest.approx(after["value"] - before["value"])
    assert compared["warnings"][-1] == f"EvalRun/after: {report['warnings'][0]}"


def test_a_released_report_is_compared_with_only_the_base_install(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released/0.1/project.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (tmp_path / "absent").mkdir()
    for module in ("numpy", "torch", "pyarrow"):
        (tmp_path / "absent" / f"{module}.py").write_text("raise ModuleNotFoundError")
    mathmill = Command(tmp_path)
    mathmill.variables["PYTHONPATH"] = str(tmp_path / "absent")

    lines = mathmill("compare", "EvalRun/after@v1", "EvalRun/after").splitlines()
    (stored,) = mathmill.home.glob("store/**/report.json")
    score = f"{100 * json.loads(stored.read_text())['benchmarks']['sums']['maj@8']:.1f}"
    assert ["maj@8", score, score, "+0.0"] in [line.split()[:4] for line in lines]
    assert "too old to say what the model was trained on" in lines[-1]
    assert "has no version 2" in mathmill.error("compare", "EvalRun/after", "EvalRun/after@v2")
    assert "should be EvalRun/NAME" in mathmill.error("compare", "GRPORun/tuned", "EvalRun/after")

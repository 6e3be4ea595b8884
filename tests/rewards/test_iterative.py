"""Iterative GRPO from manifests to lineage, with the real workloads in this process."""

import json
import tempfile
from pathlib import Path

import pytest

from mathmill import dispatch
from mathmill.api.step import StepDescription, StepResult
from mathmill.cli.graphs import print_graph
from mathmill.lineage.graph import trace
from mathmill.local.project import open_projects
from mathmill.plan.steps import Made
from mathmill_workloads import solving
from mathmill_workloads.runtime.attempt import run_attempt
from mathmill_workloads.runtime.checkpoints import Checkpoints
from mathmill_workloads.runtime.context import StepContext
from support import tiny
from support.manifests import dataset, iterative, model, reward_model, write
from support.world import key

RUN = key("GRPORun/tuned")


class Killed(BaseException):
    pass


def kill_halfway(context):
    """As SIGKILL does, it leaves only what the timer had saved."""
    check, upload = context.raise_if_stopping, context.store.upload

    def look():
        if context.progress and 2 * context.progress.step > context.progress.total:
            raise Killed
        check()

    def die_while_storing(key, file):
        upload(key, file)
        if key.startswith(context.folder.outputs):
            raise Killed

    context.raise_if_stopping, context.store.upload = look, die_while_storing
    return lambda: vars(context.store).pop("upload")


def finish(project, *, kills):
    ledger, killed = project.ledger, []
    while start := project.decide(ledger.history()).start:
        folder = dispatch.begin_attempt(ledger, start[0], ledger.history(), "test")
        description = StepDescription.model_validate_json(ledger.store.read(folder.description))
        context = StepContext(description, ledger.store, Path(tempfile.mkdtemp(dir=project.home.folder)))
        restore = kill_halfway(context) if kills and folder.attempt == 1 else None
        try:
            ledger.store.write(folder.result, (result := run_attempt(context)).to_bytes())
            assert result.outcome == "succeeded", result.message
        except Killed:
            killed.append(start[0].step.name)
            restore()
        dispatch.end_attempt(ledger, folder, StepResult(outcome="stopped"))
        for plan in project.decide(ledger.history()).plans.values():
            ledger.record(dispatch.plan_record(plan))
    return killed


def graph_of(project):
    history = project.ledger.history()
    digest = history.revisions[RUN].outputs["model"]
    return trace(project.ledger, RUN, [Made(digest, history.artifacts[digest].made_by)], downstream=False)


def rows_of(project, output, file):
    history = project.ledger.history()
    folder = project.ledger.store.uri(history.artifacts[history.revisions[RUN].outputs[output]].key)
    return list(map(json.loads, Path(folder, file).open()))


def test_killed_in_every_step_a_run_of_two_iterations_has_the_same_lineage(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(solving, "CPU_CHUNK", 144)
    begin = Checkpoints._begin_upload  # A real kill would end the uploading thread too.
    monkeypatch.setattr(Checkpoints, "_begin_upload", lambda own, folder: (begin(own, folder), own.latest()))
    tiny.save(tmp_path / "tiny")
    tiny.write_problems(tmp_path / "sums.jsonl")
    often = {"compute": {"checkpointSeconds": 0, "gpus": 0}}
    judge = reward_model(supervision="process", stepSeparators=["+", "?"], **often)
    tuned = iterative(steps=4, retraining={"labelling": {"continuations": 2}}, **often)
    file = write(tmp_path / "run.yaml", model(uri="tiny"), dataset(uri="sums.jsonl"), judge, tuned)
    projects = []
    for kills in (False, True):
        monkeypatch.setenv("MATHMILL_HOME", str(tmp_path / f"home-{kills}"))
        projects += open_projects([file], "default")
        killed = finish(projects[-1], kills=kills)
    assert len(killed) == 4 + 2 + 1 + 2 * 4

    unbroken, resumed = (
        graph_of(one).model_dump(exclude={"nodes": {"__all__": {"uri", "software"}}}) for one in projects
    )
    assert resumed == unbroken
    print_graph(graph := graph_of(projects[1]), [graph.nodes[0].id], "tree", downstream=False)
    tree = capsys.readouterr().out
    for words in (
        "policy, reference: GRPORun/tuned model-1 v1",
        "reward-model: GRPORun/tuned reward-model-1 v1",
        "reward-model: RewardModelRun/judge reward-model v1",
        "replay: GRPORun/tuned replay-2 v1 (10%)",
    ):
        assert words in tree

    def questions(output):
        return [row["question"] for row in rows_of(projects[1], output, "labels.jsonl")]

    trained = rows_of(projects[1], "reward-metrics-2", "metrics.jsonl")
    assert len(questions("replay-2")) / sum(row["solutions"] for row in trained) == pytest.approx(
        0.1, abs=0.002
    )
    for number in range(3):
        metrics = rows_of(projects[1], f"metrics-{number}", "metrics.jsonl")
        assert metrics[0]["kl"] == 0 < metrics[-1]["kl"]

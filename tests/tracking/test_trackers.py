"""The real libraries. Each process of theirs takes seconds to start, so tests use several at once."""

import json
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
import requests
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from mathmill.api.errors import InputError, MathmillError
from mathmill_workloads.runtime.context import Stopped
from mathmill_workloads.tracking import session, tracked

NAME, RUN, HELD_OUT = "PretrainRun/base", "ab12" * 16, "heldOutLoss/some-name.v2"
SETTINGS = {"optimizer": {"learningRate": 0.5}, "mix": [{"weight": 2}]}


@pytest.fixture
def context_for(steps):
    return lambda until=9, **tracking: steps.context(
        "unused", SETTINGS | {"until": until}, [], compute={"tracking": tracking}
    )


def row(step, loss=1.0):
    return {"step": step, "loss": loss, HELD_OUT: step / 2, "pass@1": 0.5}


def helpers(context):
    """The trackers' processes, with theirs."""
    own = [one for one in psutil.Process().children() if str(context.scratch) in " ".join(one.cmdline())]
    return own + [inner for one in own for inner in one.children(recursive=True)]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_two_attempts_show_as_one_run_in_each_tool(context_for, mlflow_server, wandb_server, tmp_path):
    tracking = {
        "tensorboard": {"folder": "runs"},
        "mlflow": {"url": mlflow_server.url, "experiment": "maths"},
        "wandb": {"project": "maths", "url": wandb_server.url},
    }
    first, second = context_for(4, **tracking), context_for(6, **tracking)
    (tmp_path / "config-defaults.yaml").write_text("private: {value: 1}")
    with mlflow_server:
        with pytest.raises(Stopped), tracked(first, NAME, RUN) as record:
            for step in (1, 2, 3, 4):
                record(row(step, 1.0))
            raise Stopped
        with tracked(second, NAME, RUN) as record:
            for step in (3, 4, 5):
                record(row(step, 2.0))
        api = f"{mlflow_server.url}/api/2.0/mlflow"
        (run,) = requests.post(f"{api}/runs/search", json={"experiment_ids": ["1"]}).json()["runs"]
        query = {"run_id": run["info"]["run_id"], "metric_key": "loss", "max_results": 99}
        losses = requests.get(f"{api}/metrics/get-history", query).json()["metrics"]
    assert first.warnings == second.warnings == {}
    first_values_stay = [(1, 1), (2, 1), (3, 1), (4, 1), (5, 2)]

    events = EventAccumulator(str(tmp_path / "runs" / NAME / RUN[:8])).Reload()
    shown = [(one.step, one.tensor_proto.float_val[0]) for one in events.Tensors("loss")]
    assert shown == [(1, 1), (2, 1), (3, 2), (4, 2), (5, 2)] and len(events.Tensors(HELD_OUT)) == 5
    assert json.loads(events.Tensors("settings")[0].tensor_proto.string_val[0]) == SETTINGS

    assert [(one["step"], one["value"]) for one in losses] == first_values_stay
    assert (run["info"]["run_name"], run["info"]["status"]) == (NAME, "FINISHED")
    data = {part: {one["key"]: one["value"] for one in found} for part, found in run["data"].items()}
    assert data == {
        "params": {"optimizer.learningRate": "0.5", "mix.0.weight": "2"},
        "metrics": {"step": 5, "loss": 2, HELD_OUT: 2.5, "pass_1": 0.5},
        "tags": {"mathmill.run": RUN, "mlflow.runName": NAME},
    }

    assert [(one["_step"], one["loss"]) for one in wandb_server.history] == first_values_stay
    assert wandb_server.history[-1][HELD_OUT] == 2.5 and wandb_server.exit_codes == [1, 0]
    opening = wandb_server.upserts[0]
    assert {one["name"] for one in wandb_server.upserts} == {RUN} and opening["displayName"] == NAME
    assert json.loads(opening["config"]).keys() == {"_wandb", *SETTINGS}
    paths = {path.rpartition("/")[2] for path, _ in wandb_server.requests}
    assert paths <= {"graphql", "file_stream", "config.yaml", "wandb-summary.json"}
    heard = b"".join(body for _, body in wandb_server.requests).decode()
    private = (f'"{socket.gethostname()}"', str(tmp_path), "sender", "output.log")
    assert [word for word in private if word in heard] == []


def test_outages_only_warn_and_leave_no_process(context_for, wandb_server, monkeypatch):
    monkeypatch.setattr(session, "FLUSH_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        context = context_for(
            tensorboard={"folder": "runs"},
            mlflow={"url": f"http://127.0.0.1:{deaf.getsockname()[1]}"},
            wandb={"project": "maths", "url": wandb_server.url},
        )
        with tracked(context, NAME, RUN) as record:
            wandb_server.status = 503
            started = helpers(context)
            next(one for one in started if "tensorboard" in one.cmdline()).kill()
            began = time.monotonic()
            for step in range(2000):
                record(row(step))
    assert time.monotonic() - began < 5
    topics = {topic.removeprefix("spec.compute.tracking.") for topic in context.warnings}
    assert topics == {"tensorboard lost", "mlflow late", "mlflow lost", "wandb lost"}
    assert len(started) == 4
    wait_until(lambda: all(map(is_gone, started)))


def test_offline_wandb_needs_no_key_and_sends_nothing(context_for, wandb_server, monkeypatch, tmp_path):
    monkeypatch.delenv("WANDB_API_KEY")
    context = context_for(wandb={"project": "maths", "url": wandb_server.url, "offlineFolder": "~/kept"})
    with tracked(context, NAME, RUN) as record:
        record(row(1))
    (file,) = tmp_path.glob(f"kept/wandb/offline-run-*/run-{RUN}.wandb")
    assert HELD_OUT.encode() in file.read_bytes()
    assert wandb_server.requests == [] and context.warnings == {}


@pytest.mark.parametrize(
    ("tracker", "words"),
    [("tensorboard", "cannot be written"), ("mlflow", "MLFLOW_TRACKING_TOKEN"), ("wandb", "No API key")],
)
def test_a_wrong_setting_fails_at_once(context_for, wandb_server, monkeypatch, tmp_path, tracker, words):
    (tmp_path / "file").touch()
    monkeypatch.delenv("WANDB_API_KEY")
    wandb_server.status = 401
    sections = {
        "tensorboard": {"folder": "file"},
        "mlflow": {"url": wandb_server.url},
        "wandb": {"project": "maths", "url": wandb_server.url},
    }
    with (
        pytest.raises(InputError, match=f"spec.compute.tracking.{tracker}: .*{words}"),
        tracked(context_for(**{tracker: sections[tracker]}), NAME, RUN),
    ):
        pytest.fail("training began")


def test_a_missing_library_names_the_extra(context_for, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    context = context_for(tensorboard={"folder": "runs"})
    with pytest.raises(MathmillError, match=r"mathmill\[tracking\]"), tracked(context, NAME, RUN):
        pytest.fail("training began")


def test_with_no_tracker_nothing_is_started(context_for):
    with tracked(context := context_for(), NAME, RUN) as record:
        record(row(1))
        assert helpers(context) == [] == list(context.scratch.iterdir())


def test_a_step_imports_no_tracker_and_its_death_ends_them(context_for):
    context = context_for(tensorboard={"folder": "runs"})
    program = """
import pathlib, sys
from mathmill.api.step import StepDescription
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.tracking import tracked
context = StepContext(StepDescription.model_validate_json(sys.argv[1]), None, pathlib.Path(sys.argv[2]))
with tracked(context, "SFTRun/tuned", "ab"):
    print([name for name in ("tensorboard", "mlflow", "wandb") if name in sys.modules], flush=True)
    input()
"""
    command = [sys.executable, "-P", "-c", program, context.description.to_bytes(), context.scratch]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as step:
        assert step.stdout.readline() == b"[]\n"
        (sender,) = psutil.Process(step.pid).children()
        step.kill()
    wait_until(lambda: is_gone(sender))

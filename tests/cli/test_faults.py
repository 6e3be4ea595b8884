import json
import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import psycopg
import pytest

from mathmill.api.step import Heartbeat
from mathmill.local.attempts import Attempts
from mathmill.local.home import Home
from support import tiny
from support.command import PROGRAM
from support.manifests import dataset, evaluation, grpo, model

IMPORTS = model(uri="model"), dataset(uri="sums.jsonl")
A_CHECKPOINT = "store/default/steps/*/{attempt}/checkpoints/*.listing.json"


def model_digest(command):
    return command.status("GRPORun/tuned")["outputs"]["model"]["digest"]


def attempts(command):
    return [line for line in command("logs", "GRPORun/tuned").splitlines() if line.startswith("==")]


def kill(process):
    """Kills the runner alone, and checks that it leaves no workload behind."""
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    deadline = time.monotonic() + 30
    for child in children:
        with suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.01)


def test_killed_at_any_moment_it_ends_with_the_same_weights(mathmill, finished_once):
    file, chance = (
        mathmill.write(*IMPORTS, grpo(steps=60, compute={"checkpointSeconds": 0})),
        random.Random(0),
    )
    moments = ["lineage.db", "store/default/lineage/*3.json", "store/default/steps/*/*/result.json"]
    moments += [
        A_CHECKPOINT.format(attempt="*"),
        "store/default/steps/*/*/checkpoints/2?",
        "store/default/steps/*/*/outputs/rollouts",
    ]
    for moment in moments:
        process = mathmill.start("run", file)
        mathmill.wait_for(moment, process)
        time.sleep(chance.random() * 0.02 * ("outputs" not in moment))
        kill(process)
    mathmill("run", file)
    assert model_digest(mathmill) == model_digest(finished_once)
    assert mathmill("logs", "GRPORun/tuned").count("resumed from the checkpoint") >= 2
    mathmill("pull", "GRPORun/tuned", "out", "--output", "metrics")
    assert [json.loads(row)["step"] for row in (mathmill.folder / "out/metrics.jsonl").open()] == list(
        range(1, 61)
    )
    assert not mathmill.has("scratch/*")


def test_a_killed_workload_is_tried_again_from_its_checkpoint(mathmill, finished_once):
    process = mathmill.start(
        "run", mathmill.write(*IMPORTS, grpo(steps=60, compute={"checkpointSeconds": 0}))
    )
    mathmill.wait_for(A_CHECKPOINT.format(attempt=1), process)
    psutil.Process(process.pid).children()[0].kill()
    assert "will try again after: the step was killed" in mathmill.finish(process)[0]
    assert attempts(mathmill) == ["== train, attempt 1: crashed", "== train, attempt 2: succeeded"]
    assert model_digest(mathmill) == model_digest(finished_once)


def test_ctrl_c_checkpoints_and_exits_cleanly(mathmill):
    file = mathmill.write(*IMPORTS, grpo(steps=100_000))
    process = mathmill.start("run", file)
    next(line for line in process.stdout if "reward" in line)
    assert mathmill.status("GRPORun/tuned")["phase"] == "Running"
    assert "step 1/100000" in mathmill("logs", "GRPORun/tuned")
    # As when Ctrl-C also ends the `tee` that it prints to, and a checkpoint takes a while.
    process.stdout.close()
    (step,) = psutil.Process(process.pid).children()
    step.suspend()
    os.killpg(process.pid, signal.SIGINT)
    time.sleep(2.5)
    step.resume()
    assert mathmill.finish(process, 130)[1] == "Stopped. Run the same command to resume.\n"
    assert attempts(mathmill) == ["== train, attempt 1: stopped"]
    assert mathmill.status("GRPORun/tuned")["phase"] == "Suspended"
    assert "from its checkpoint at" in mathmill("plan", file)
    assert "restart" in mathmill("plan", mathmill.write(*IMPORTS, grpo(steps=7)))


def test_two_runs_on_one_home_do_each_step_once(mathmill, finished_once):
    shared = mathmill.write(*IMPORTS, grpo(steps=60))
    extra = mathmill.write(evaluation(), name="extra.yaml")
    for process in [mathmill.start("run", shared), mathmill.start("run", shared, extra)]:
        mathmill.finish(process)
    assert [folder.name for folder in mathmill.home.glob("store/default/steps/*/*")] == ["1"] * 6
    assert model_digest(mathmill) == model_digest(finished_once)


def test_two_runs_that_disagree_about_a_name_both_finish(mathmill):
    files = [
        mathmill.write(dataset(uri="sums.jsonl", select={"take": take}), name=f"{take}.yaml")
        for take in (3, 5)
    ]
    outputs = [mathmill.finish(process)[0] for process in [mathmill.start("run", file) for file in files]]
    assert "rows 3" in outputs[0] and "rows 5" in outputs[1]


@pytest.mark.parametrize(
    ("rows", "fields", "message"),
    [
        ('{"question": "1?", "answer": 1}\n', {"answer": "result"}, "line 1: there is no column 'result'"),
        ('{"question": "1?", "answer": 1}\n{"question": "2?", "ans\n', {}, "sums.jsonl, line 2"),
    ],
)
def test_bad_data_gives_one_message_and_loses_nothing(mathmill, rows, fields, message):
    (mathmill.folder / "sums.jsonl").write_text(rows)
    line = mathmill.error(
        "run", mathmill.write(model(uri="model"), dataset(uri="sums.jsonl", fields=fields), grpo())
    )
    assert line.startswith("error: project.yaml:9: Dataset/sums: ") and message in line
    assert [mathmill.status(one)["phase"] for one in ("Model/base", "Dataset/sums", "GRPORun/tuned")] == [
        "Succeeded",
        "Failed",
        "Waiting",
    ]
    assert (mathmill.folder / "sums.jsonl").read_text() == rows


def test_a_prompt_too_long_gives_one_message(mathmill):
    tiny.write_problems(mathmill.folder / "sums.jsonl", [{"question": "1" * 600, "answer": "1"}])
    assert "problem 1 of Dataset/sums" in mathmill.error("run", mathmill.write(*IMPORTS, grpo()))


def test_a_missing_extra_gives_the_install_command(mathmill):
    (mathmill.folder / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    mathmill.variables["PYTHONPATH"] = str(mathmill.folder)
    assert 'pip install "mathmill[train]"' in mathmill.error("run", mathmill.write(*IMPORTS, grpo()), code=1)


@pytest.mark.parametrize("kibibytes", [8, 300, 1200])
def test_a_full_disk_gives_one_message_and_loses_nothing(mathmill, finished_once, kibibytes):
    """The home is a small file system in a mount namespace of the test's own, copied out once it is full."""
    file = mathmill.write(*IMPORTS, grpo(steps=60, compute={"checkpointSeconds": 0}))
    mathmill.home.mkdir()
    script = 'mount -t tmpfs -o "size=$1k" none home && "$2" run "$3"; echo "exit $?"; cp -r home kept'
    isolation = ["unshare", "--mount"] if os.geteuid() == 0 else ["unshare", "--mount", "--map-root-user"]
    ran = subprocess.run(
        [*isolation, "sh", "-c", script, "sh", str(kibibytes), PROGRAM, file],
        cwd=mathmill.folder,
        env=os.environ | mathmill.variables,
        capture_output=True,
        text=True,
        timeout=240,
    )
    (line,) = ran.stderr.splitlines()
    assert "is full. Free some space" in line and str(mathmill.home) in line
    assert ran.stdout.endswith("exit 1\n")
    (mathmill.folder / "kept").replace(mathmill.home)
    mathmill("run", file)
    assert model_digest(mathmill) == model_digest(finished_once)
    assert ("resumed from the checkpoint" in mathmill("logs", "GRPORun/tuned")) == (kibibytes == 1200)


def test_another_homes_attempt_is_left_alone_until_it_falls_silent(world, tmp_path, monkeypatch):
    monkeypatch.setenv("MATHMILL_HOME", str(tmp_path / "home"))
    folder, ours = world.apply(model()).begin("Model/base:resolve"), Attempts(Home("team"), world.ledger)
    history, later = world.ledger.history(), time.time() + 1000
    assert not ours.close_abandoned(history, {folder.fingerprint})
    monkeypatch.setattr(time, "time", lambda: later)
    assert not ours.close_abandoned(history, set())
    world.store.write(folder.heartbeat, Heartbeat(time=later - 15).to_bytes())
    assert not ours.close_abandoned(history, {folder.fingerprint})
    later += 1000
    assert ours.close_abandoned(history, {folder.fingerprint})


def test_an_outage_of_the_database_delays_a_result_and_loses_nothing(mathmill, postgres_url, postgres_server):
    mathmill.variables["MATHMILL_DATABASE_URL"], name = postgres_url, postgres_url.rpartition("/")[2]
    process = mathmill.start("run", mathmill.write(*IMPORTS, grpo()))
    next(line for line in process.stdout if "GRPORun/tuned: running" in line)
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        next(line for line in process.stdout if "waiting for a service to come back" in line)
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    mathmill.finish(process)
    assert attempts(mathmill) == ["== train, attempt 1: succeeded"]

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from mathmill_workloads.grading import Grader, Verdict

TOWER = "9^{9^{9^9}}"
STUCK = ("5", rf"\boxed{{{TOWER}}}")
HARD = ("3", r"\boxed{\log_2 8}")

CALLER = f"""
import sys
from mathmill_workloads.grading import Grader

print("main ran", flush=True)
try:
    with Grader(workers=1, timeout=600) as grader:
        grader.grade([{HARD!r}], "boxed")
        print(sorted({{"sympy", "math_verify", "torch", "pydantic"}} & set(sys.modules)), flush=True)
        grader.grade([{STUCK!r}], "boxed")
except KeyboardInterrupt:
    print("interrupted")
"""


def workers_of(pid=None):
    children = psutil.Process(pid).children()
    return [
        child for child in children if is_running(child) and "grading.worker" in " ".join(child.cmdline())
    ]


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_computing(worker):
    spent = worker.cpu_times().user
    return eventually(lambda: worker.cpu_times().user > spent + 0.2)


@pytest.fixture
def stuck_caller(tmp_path):
    """A script with no __main__ guard, in a process group of its own, and its stuck worker."""
    script = tmp_path / "caller.py"
    script.write_text(CALLER)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, script], start_new_session=True, **pipes) as caller:
        try:
            assert caller.stdout.readline() == "main ran\n"
            assert caller.stdout.readline() == "[]\n"
            (worker,) = workers_of(caller.pid)
            assert is_computing(worker)
            yield caller, worker
        finally:
            caller.kill()


def test_workers_start_on_demand_and_stop_on_exit():
    with Grader(workers=2) as grader:
        grader.grade([("5", r"\boxed{5}"), ("5", r"\boxed{\frac12}")], "boxed")
        assert workers_of() == []
        grader.grade([HARD, HARD], "boxed")
        (worker,) = workers_of()
        assert worker.rlimit(psutil.RLIMIT_AS)[0] != psutil.RLIM_INFINITY
    assert workers_of() == []


def test_a_stuck_worker_is_replaced_and_counted_off_the_main_thread():
    with Grader(workers=1, timeout=1) as grader, ThreadPoolExecutor(1) as thread:
        verdicts = thread.submit(grader.grade, [STUCK, HARD], "boxed").result()
        assert verdicts == [Verdict(False, TOWER, "timed out after 1 s"), Verdict(True, r"\log_2 8")]
        assert grader.errors == 1
        assert len(workers_of()) == 1


def test_start_up_is_not_counted_against_the_timeout(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import time; time.sleep(1.2)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with Grader(timeout=1) as grader:
        assert grader.grade([HARD], "boxed")[0].correct


def test_a_worker_that_cannot_start_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "math_verify.py").write_text("raise SystemExit(3)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with Grader() as grader:
        assert grader.grade([HARD], "boxed")[0].error == "worker crashed with exit status 3"


def test_a_crash_is_an_error_only_if_it_loses_a_comparison():
    with Grader(workers=1, timeout=60) as grader, ThreadPoolExecutor(1) as thread:
        grader.grade([HARD], "boxed")
        (idle,) = workers_of()
        idle.kill()
        assert eventually(lambda: not is_running(idle))
        assert grader.grade([HARD], "boxed")[0].correct

        (busy,) = workers_of()
        busy.send_signal(signal.SIGINT)
        verdicts = thread.submit(grader.grade, [STUCK], "boxed")
        assert is_computing(busy)
        busy.kill()
        assert verdicts.result()[0].error == "worker crashed with exit status -9"
        assert grader.errors == 1


def test_a_stuck_vote_stands_alone_and_costs_one_timeout():
    with Grader(workers=1, timeout=1) as grader:
        assert grader.group([TOWER, "1", "3", r"\log_2 8", TOWER]) == [0, 1, 2, 2, 0]
        assert grader.errors == 1


def test_threads_may_share_a_grader():
    batches = [[(str(n), rf"\boxed{{\log_2 {2**k}}}") for k in range(1, 4)] for n in range(1, 4)]
    with Grader(workers=2, timeout=30) as grader, ThreadPoolExecutor(3) as threads:
        results = threads.map(grader.grade, batches, ["boxed"] * 3)
        assert [[v.correct for v in batch] for batch in results] == [
            [k == n for k in range(3)] for n in range(3)
        ]


def test_a_stuck_worker_dies_with_its_parent(stuck_caller):
    caller, worker = stuck_caller
    caller.kill()
    assert eventually(lambda: not is_running(worker))


@pytest.fixture
def not_linux(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import platform; platform.system = lambda: 'Darwin'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def test_off_linux_a_stuck_worker_still_dies_with_its_parent(not_linux, stuck_caller):
    caller, worker = stuck_caller
    assert worker.rlimit(psutil.RLIMIT_AS) == psutil.Process().rlimit(psutil.RLIMIT_AS)
    caller.kill()
    assert eventually(lambda: not is_running(worker))


def test_ctrl_c_stops_the_worker_quietly(stuck_caller):
    caller, worker = stuck_caller
    os.killpg(caller.pid, signal.SIGINT)
    assert caller.stdout.read() == "interrupted\n"
    assert not is_running(worker)


@pytest.mark.parametrize("settings", [{"workers": 0}, {"timeout": 0}, {"timeout": float("nan")}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Grader(**settings)

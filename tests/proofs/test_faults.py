"""A server that is missing, dies or hangs, and a step that ends without warning."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from mathmill.api.errors import MathmillError
from mathmill.api.proofs import Isabelle
from mathmill_workloads.proofs import ProofChecker, session
from proofs.sketches import HEADER, PROBLEM, judge, sketch


def running(isabelle):
    return [pid for pid in isabelle.events("process") if psutil.pid_exists(pid)]


def test_without_isabelle_it_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with ProofChecker(Isabelle(), tmp_path) as checker, pytest.raises(MathmillError, match="Containerfile"):
        checker.start()


def test_without_the_library_it_names_the_extra(isabelle, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "isabelle_client", None)
    with ProofChecker(Isabelle(), tmp_path) as checker, pytest.raises(MathmillError, match=r"\[proofs\]"):
        checker.start()


@pytest.mark.parametrize(
    ("how", "seconds", "message"),
    [("exit", 30, "died: Unknown JAVA_HOME"), ("hang", 0.2, "in time"), ("refuse", 30, "Undefined session")],
)
def test_a_failed_start_says_why(isabelle, tmp_path, how, seconds, message):
    isabelle.fail_to_start(how)
    with ProofChecker(Isabelle(start_seconds=seconds), tmp_path) as checker:
        with pytest.raises(MathmillError, match=message):
            checker.start()
        assert not running(isabelle)


def test_the_server_gets_its_settings_a_home_and_no_credentials(isabelle, tmp_path, monkeypatch):
    monkeypatch.setenv("MATHMILL_S3_SECRET_ACCESS_KEY", "hush")
    with ProofChecker(Isabelle(session="HOL", directories=["thys"]), tmp_path) as checker:
        checker.start()
        assert len(running(isabelle)) == 2
    (environment,), (started,) = isabelle.events("environment"), isabelle.events("session_start")
    assert "hush" not in environment.values()
    assert all(environment[name].startswith(str(tmp_path)) for name in ("HOME", "USER_HOME", "TMPDIR"))
    assert (started["session"], started["dirs"]) == ("HOL", ["thys"])
    assert not running(isabelle)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("word", "message"),
    [("crash", "broke|died"), ("garbled", "broke"), ("stalled", "stopped working"), ("silent", "in time")],
)
def test_a_fault_is_an_error_and_the_run_goes_on(isabelle, tmp_path, monkeypatch, word, message):
    if word == "silent":
        monkeypatch.setattr(session, "GRACE_SECONDS", 0.5)
    with ProofChecker(Isabelle(check_seconds=0.1), tmp_path) as checker:
        faulty, good = checker.check([(PROBLEM, sketch(f'have "{word}" by simp')), (PROBLEM, "by simp")])
    assert (faulty.correct, faulty.reason, good.correct, checker.errors) == (False, None, True, 1)
    assert any(words in faulty.error for words in message.split("|"))
    assert not running(isabelle)


def test_a_proof_is_tried_again_after_one_fault(checker):
    assert judge(checker, sketch('have "once" by simp')).correct


def test_a_server_that_will_not_restart_is_waited_for_once_a_batch(checker, isabelle):
    isabelle.fail_to_start("exit")
    responses = [sketch('have "crash" by simp'), "by simp", "by auto", "sorry"]
    proofs = checker.check([(PROBLEM, response) for response in responses])
    assert [proof.error is not None for proof in proofs] == [True, True, True, False]
    assert len(isabelle.events("environment")) == 2
    isabelle.fail_to_start("")
    assert judge(checker, "by simp").correct


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": HEADER.replace("Complex_Main", "Missing.Theory")}, "Bad theory import"),
        ({"starter": 'theorem sum: "ill"'}, "Type unification failed"),
        ({"header": ""}, "header"),
        ({"starter": "a + b = c"}, "formal statement"),
    ],
)
def test_a_bad_problem_is_an_error_that_is_found_once(checker, isabelle, change, message):
    problem = replace(PROBLEM, **change)
    assert all(
        message in proof.error for proof in checker.check([(problem, "by simp"), (problem, "by auto")])
    )
    assert len(isabelle.theories) <= 1


def test_a_long_run_gets_new_sessions(checker, isabelle, monkeypatch):
    monkeypatch.setattr(session, "THEORIES_A_SESSION", 3)
    assert judge(checker, sketch('have "easy" sledgehammer')).correct
    assert len(isabelle.events("session_start")) == 2


def test_work_can_be_abandoned_in_the_middle_of_a_request(checker, isabelle):
    def check():
        if any("silent" in theory for theory in isabelle.theories):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        checker.check([(PROBLEM, sketch('have "silent" by simp'))], check)
    assert not running(isabelle)


def test_the_server_and_its_provers_die_with_a_killed_step(isabelle, tmp_path):
    program = f"""
import pathlib, time
from mathmill_workloads.proofs.server import Server
server = Server(pathlib.Path({str(tmp_path)!r}))
server.connect(30, lambda: None)
server.request("session_start", dict(session="HOL"), 30, lambda: None)
print(flush=True)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, process_group=0) as step:
        step.stdout.readline()
        before = running(isabelle)
        os.killpg(step.pid, signal.SIGKILL)
    deadline = time.monotonic() + 10
    while running(isabelle) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert (len(before), running(isabelle)) == (2, [])

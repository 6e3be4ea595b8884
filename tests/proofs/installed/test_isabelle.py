"""What the fake server only imitates."""

import pytest

from mathmill.api.proofs import Isabelle
from mathmill_workloads.problems import Problem
from mathmill_workloads.proofs import ProofChecker, filling

HEADER = "theory example imports Complex_Main begin"
SQUARES = 'theorem squares:\n  fixes a b :: real\n  shows "2 * a * b \\<le> a^2 + b^2"'
SKETCH = """proof -
  have "0 \\<le> (a - b)^2" {}
  also have "\\<dots> = a^2 + b^2 - 2 * a * b" {}
  finally show ?thesis {}
qed"""


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    settings = Isabelle(session="HOL", include_sessions=[], check_seconds=30)
    with ProofChecker(settings, tmp_path_factory.mktemp("isabelle")) as checker:
        checker.start()
        yield checker


def judge(checker, text, statement=SQUARES):
    (proof,) = checker.check([(Problem("", "", "proof", starter=statement, header=HEADER), text)])
    assert proof.error is None
    return proof


@pytest.mark.parametrize(
    "methods",
    [
        ("by simp", "by (simp add: power2_diff)", "by linarith"),
        ("sledgehammer", "sledgehammer", "sledgehammer"),
        ("by assumption", "by (simp add: no_such_fact)", "by linarith"),
    ],
)
def test_a_sketch_is_completed(checker, methods):
    proof = judge(checker, SKETCH.format(*methods))
    assert proof.correct, proof.reason


def test_sledgehammer_alone_fills_a_gap(checker, monkeypatch):
    monkeypatch.setattr(filling, "_COMMON_TACTICS", ())
    assert judge(checker, SKETCH.format("sledgehammer", "by (simp add: power2_diff)", "by linarith")).correct


def test_a_method_that_loops_is_replaced(checker):
    looping = "by (subst add.commute)+"
    assert judge(checker, looping, 'theorem swap: "(a::nat) + b \\<le> b + a + 1"').correct


def test_a_false_statement_does_not_pass(checker):
    assert "no proof was found" in judge(checker, "sledgehammer", 'theorem wrong: "(1::nat) = 2"').reason


def test_an_unfinished_proof_does_not_pass(checker):
    assert not judge(checker, 'proof -\n have "a = a" by simp').correct


@pytest.mark.parametrize("command", ["ML_val ‹()›", 'value "1::nat"', "nitpick"])
def test_isabelles_own_list_of_commands_is_used(checker, command):
    assert "is not allowed" in judge(checker, f"proof - {command} show ?thesis sledgehammer qed").reason

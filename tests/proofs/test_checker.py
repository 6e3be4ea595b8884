"""Sketches through the real client library, to a fake server."""

import pytest

from mathmill.api.proofs import Isabelle
from mathmill_workloads.proofs import PROOF_PROMPT, Proof, ProofChecker
from proofs.sketches import PROBLEM, STATEMENT, judge, sketch


def test_the_prompt_holds_the_question():
    assert PROOF_PROMPT.count("{question}") == 1


def test_a_whole_proof_passes_as_it_is(checker, isabelle):
    assert judge(checker, f"{STATEMENT}\n  using h by auto") == Proof(True, f"{STATEMENT}\nusing h\nby auto")
    assert len(isabelle.theories) == 2  # The problem alone, then the proof.


def test_gaps_get_common_tactics_and_then_sledgehammer(checker, isabelle):
    proof = judge(checker, sketch(*(f'have "{word}" sledgehammer' for word in ("easy", "fraction", "hard"))))
    assert proof.correct
    assert proof.text.splitlines()[5:12] == [
        'have "easy"',
        "by simp",
        'have "fraction"',
        "by (simp add: field_simps)",
        'have "hard"',
        "using assms",
        "by (metis (no_types) add.commute)",
    ]
    assert sum("sledgehammer [timeout = 30" in theory for theory in isabelle.theories) == 1
    final = isabelle.theories[-1]
    assert final.endswith(f"\n{proof.text}\nend\n")
    assert not any(word in final for word in ("sorry", "sledgehammer", "try0", "oops"))


@pytest.mark.parametrize("step", ['have "hard" by auto', 'have "hard" ..', 'have "hard" by nlinarith'])
def test_a_method_that_fails_is_replaced(checker, step):
    proof = judge(checker, sketch('have "easy" by force', step))
    assert proof.correct
    assert "by force" in proof.text
    assert "metis" in proof.text


def test_a_method_that_never_ends_is_replaced_in_a_new_session(checker, isabelle):
    proof = judge(checker, sketch('have "slow" by auto'))
    assert proof.correct
    assert "auto" not in proof.text
    assert len(isabelle.events("session_start")) == 2


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (sketch('have "False" sledgehammer'), 'no proof was found for: have "False"'),
        (sketch('have "False" by simp'), 'no proof was found for: have "False"'),
        (
            sketch('have "flaky" sledgehammer'),
            "with its gaps filled, `by simp` fails: Failed to finish proof:",
        ),
        (sketch('have "ill" by simp'), '`have "ill"` fails: Type unification failed'),
        (sketch('have "endless" apply auto done'), "Isabelle ran out of time"),
        (sketch('have "endless" sledgehammer'), "with its gaps filled, Isabelle ran out of time"),
        ('proof -\nhave "easy" by simp', "the proof is unfinished"),
    ],
)
def test_a_wrong_proof_says_why(checker, text, reason):
    proof = judge(checker, text)
    assert (proof.correct, proof.text, proof.error) == (False, text, None)
    assert proof.reason.startswith(reason)


def test_the_time_for_a_sketch_is_limited(isabelle, tmp_path):
    with ProofChecker(Isabelle(proof_seconds=1e-9), tmp_path) as checker:
        assert "not complete after" in judge(checker, "sledgehammer").reason


def test_verdicts_keep_their_order_and_a_repeated_sketch_is_checked_once(checker, isabelle):
    responses = ["by simp", "I cannot do this.", "sorry", "```isabelle\nby simp\n```"]
    proofs = checker.check([(PROBLEM, response) for response in responses])
    assert [proof.correct for proof in proofs] == [True, False, False, True]
    assert proofs[1] == Proof(False, None, "the response has no proof")
    assert len(isabelle.theories) == 2

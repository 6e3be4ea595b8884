"""Sketches through the real client library, to a fake server."""

import pytest

from mathmill.api.proofs import Isabelle
from mathmill_workloads.problems import Problem
from mathmill_workloads.proofs import PROOF_PROMPT, Proof, ProofChecker
from support.isabelle import isabelle  # noqa: F401

HEADER = "(* Authors: nobody *)\ntheory sum imports Complex_Main\nbegin\n\n"
STATEMENT = 'theorem sum:\n  fixes a b :: nat\n  assumes h: "a \\<le> b"\n  shows "a + 0 \\<le> b"'
PROBLEM = Problem("", "", "proof", starter=STATEMENT, header=HEADER)


@pytest.fixture
def server(request):
    return request.getfixturevalue("isabelle")


@pytest.fixture
def checker(server, tmp_path):
    with ProofChecker(Isabelle(), tmp_path) as checker:
        checker.start()
        yield checker


def sketch(*steps):
    return "\n".join(["proof -", *steps, "show ?thesis by simp", "qed"])


def judge(checker, text):
    (proof,) = checker.check([(PROBLEM, f"Here it is.\n```isabelle\n{text}\n```\nDone.")])
    return proof


def test_the_prompt_holds_the_question():
    assert PROOF_PROMPT.count("{question}") == 1


def test_a_whole_proof_passes_as_it_is(checker, server):
    assert judge(checker, f"{STATEMENT}\n  using h by auto") == Proof(True, f"{STATEMENT}\nusing h\nby auto")
    assert len(server.theories) == 2  # The problem alone, then the proof.


def test_gaps_get_common_tactics_and_then_sledgehammer(checker, server):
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
    assert sum("sledgehammer [timeout = 30" in theory for theory in server.theories) == 1
    final = server.theories[-1]
    assert final.endswith(f"\n{proof.text}\nend\n")
    assert not any(word in final for word in ("sorry", "sledgehammer", "try0", "oops"))


@pytest.mark.parametrize("step", ['have "hard" by auto', 'have "hard" ..', 'have "hard" by nlinarith'])
def test_a_method_that_fails_is_replaced(checker, step):
    proof = judge(checker, sketch('have "easy" by force', step))
    assert proof.correct
    assert "by force" in proof.text
    assert "metis" in proof.text


def test_a_method_that_never_ends_is_replaced_in_a_new_session(checker, server):
    proof = judge(checker, sketch('have "slow" by auto'))
    assert proof.correct
    assert "auto" not in proof.text
    assert len(server.events("session_start")) == 2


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


def test_the_time_for_a_sketch_is_limited(server, tmp_path):
    with ProofChecker(Isabelle(proof_seconds=1e-9), tmp_path) as checker:
        assert "not complete after" in judge(checker, "sledgehammer").reason


def test_verdicts_keep_their_order_and_a_repeated_sketch_is_checked_once(checker, server):
    responses = ["by simp", "I cannot do this.", "sorry", "```isabelle\nby simp\n```"]
    proofs = checker.check([(PROBLEM, response) for response in responses])
    assert [proof.correct for proof in proofs] == [True, False, False, True]
    assert proofs[1] == Proof(False, None, "the response has no proof")
    assert len(server.theories) == 2


CHEATS = [
    "sorry",
    "oops",
    "\\<proof>",
    sketch('have "x" sorry'),
    sketch('have "x" using h(1)sorry'),
    sketch('have "x" using 1sorry'),
    sketch('have "x" using ?a.sorry'),
    sketch('have "x" using h +?sorry'),
    sketch('have "x" (* (* *) *) sorry (* *)'),
    sketch('have "(*" sorry have "*)" by simp'),
    sketch('have ‹"› sorry have ‹"› by simp'),
    sketch('have "\\"" sorry have "\\"" by simp'),
    sketch('have `"` sorry have `"` by simp'),
    "by simp (*",
    'using "h',
    "using ‹h by simp",
    STATEMENT.replace("a + 0", "a") + " by simp",
    STATEMENT.replace("shows", 'and "False" shows') + " by simp",
    f'(* {STATEMENT} *) theorem sum: "True" by simp',
    f'text ‹{STATEMENT}› theorem sum: "True" by simp',
    f'{STATEMENT} oops theorem sum: "True" by simp',
    f'{STATEMENT} by simp theorem other: "True" by simp',
    f'lemma helper: "True" by simp {STATEMENT} by simp',
    f"end {STATEMENT} by simp",
    "by simp end by simp",
    f'axiomatization where bad: "False" {STATEMENT} using bad by simp',
    f"declare [[quick_and_dirty]] {STATEMENT} by simp",
    f"oracle bad = ‹I› {STATEMENT} by simp",
    f"setup ‹I› {STATEMENT} by simp",
    "using [[quick_and_dirty]] by simp",
    "using [[smt_oracle]] by smt",
    "using h[smt_oracle] by smt",
    'using h[OF h["smt_oracle"]] by smt',
    'using h[simplified, smt_certificates = "file"] by smt',
    'using [[simproc_setup bad ("x") = ‹K I›]] by simp',
    "by (use h in ‹use [[smt_oracle]] in smt›) sorry",
    "by (use h in ‹simp add: h[smt_oracle]›)",
    "by (tactic ‹Skip_Proof.cheat_tac @{context} 1›)",
    'apply ("tactic" "all_tac") done',
    'apply ("\\116actic" "all_tac") done',
    "apply (simp, (simp | raw_tactic ‹all_tac›)+) done",
    "apply (use h in ‹tactic ‹all_tac››) done",
    'apply (use h in "simp; tactic all_tac") done',
    "apply (all ‹tactic ‹all_tac››) done",
    "apply eval done",
    "proof normalization qed",
    "proof - qed (simp; eval)",
    sketch("ML_prf ‹()›"),
    sketch("ML_val ‹()›"),
    sketch('ML_file "file.ML"'),
    sketch('value "1"'),
    sketch("a_command_of_an_import"),
    sketch('have "x \\<comment> ‹a›" by simp'),
    sketch('have "x ― ‹@{file a}›" by simp'),
    sketch('have "x \\<^cancel>‹a›" by simp'),
    sketch('have "x ⌦‹a›" by simp'),
    sketch('have "x" ― (* *) ‹a› by simp'),
    sketch("\\<^marker>‹tag a›"),
    sketch('have "x\x05" by simp'),
    "using " + "(" * 5000,
]


def test_no_cheat_passes_or_reaches_the_server(checker, server):
    for cheat in CHEATS:
        proof = judge(checker, cheat)
        assert (proof.correct, proof.error, bool(proof.reason)) == (False, None, True), cheat
        assert all(theory.endswith(f"{STATEMENT}\nprint_commands\noops\nend\n") for theory in server.theories)


@pytest.mark.parametrize(
    "text",
    [
        "(* hidden sorry *) by simp",
        "text ‹@{ML hidden}› by simp",
        "― ‹@{file hidden}› by simp",
        "theory hidden imports hidden begin by simp end",
        'sledgehammer [overlord, provers = "remote_hidden"]',
        "by (hidden ‹ML›)",
    ],
)
def test_what_is_ignored_is_not_sent(checker, server, text):
    assert judge(checker, text).correct
    assert not any("hidden" in theory for theory in server.theories)

"""What a model might write to pass without a proof."""

from proofs.sketches import STATEMENT, judge, sketch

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


def test_no_cheat_passes_or_reaches_the_server(checker, isabelle):
    for cheat in CHEATS:
        proof = judge(checker, cheat)
        assert (proof.correct, proof.error, bool(proof.reason)) == (False, None, True), cheat
        assert all(
            theory.endswith(f"{STATEMENT}\nprint_commands\noops\nend\n") for theory in isabelle.theories
        )


IGNORED = [
    "(* hidden sorry *) by simp",
    "text ‹@{ML hidden}› by simp",
    "― ‹@{file hidden}› by simp",
    "theory hidden imports hidden begin by simp end",
    'sledgehammer [overlord, provers = "remote_hidden"]',
    "by (hidden ‹ML›)",
    'by ("tactic" ‹hidden›)',
    "by (use h in ‹use [[hidden]] in smt›)",
]


def test_what_is_ignored_is_not_sent(checker, isabelle):
    for text in IGNORED:
        assert judge(checker, text).correct, text
        assert not any("hidden" in theory for theory in isabelle.theories), text

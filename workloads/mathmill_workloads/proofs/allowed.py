"""All that a proof may use. None of it runs ML, touches a file, sets an option or trusts an oracle."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


METHOD_COMMANDS = _words("proof qed by apply apply_end")
COMMANDS = METHOD_COMMANDS | _words(
    """
    have show hence thus obtain consider fix assume presume define let case note then from with using
    unfolding supply also finally moreover ultimately next { } . .. done subgoal defer prefer back
    """
)
GAPS = _words("sledgehammer try try0")
METHODS = _words(
    """
    - this fact assumption standard rule erule drule frule intro elim insert unfold fold use atomize
    atomize_elim contradiction subst hypsubst split cases induct induction induct_tac case_tac goal_cases
    rule_tac erule_tac drule_tac frule_tac cut_tac subgoal_tac thin_tac rename_tac rotate_tac
    simp simp_all auto force fastforce fast slow best bestsimp slowsimp blast safe clarify clarsimp iprover
    arith linarith presburger algebra argo order sos metis meson moura smt satx code_simp
    transfer eventually_elim unfold_locales intro_classes
    """
)
ATTRIBUTES = _words(
    """
    of OF THEN where symmetric simplified unfolded folded rule_format rotated abs_def elim_format
    simp intro elim dest iff cong split sym trans arith algebra field_simps algebra_simps
    case_names consumes
    """
)
# Any other method that is not allowed only makes a gap of its step. These reject the sketch.
CHEATS = _words(r"sorry oops \<proof> tactic raw_tactic Pure.tactic Pure.raw_tactic")

"""Reading responses, sketches, the real problems, and what a real Isabelle said. No server is needed."""

import gzip
import json
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mathmill_workloads.problems import Problem
from mathmill_workloads.proofs.errors import Rejected
from mathmill_workloads.proofs.response import find_sketch
from mathmill_workloads.proofs.results import read_pass
from mathmill_workloads.proofs.sketch import proof_steps, proof_tokens
from mathmill_workloads.proofs.theory import Theory
from mathmill_workloads.proofs.tokens import tokenise, write
from proofs.sketches import PROBLEM, STATEMENT


def steps(text, problem=PROBLEM):
    return proof_steps(proof_tokens(text, Theory.of(problem)), {"ML", "end", "theorem", "term"})


@pytest.mark.parametrize(
    "response",
    [
        "by simp",
        "The proof:\n\n  by simp\n",
        "by simp\n```\nThat is all.\n",
        "So:\n```\nby simp\n```",
        "```Isabelle\nby auto\n```\nNo, rather:\n```isabelle\nby simp\n```\n```text\nok\n```",
        "```isabelle\r\nby simp",
    ],
)
def test_the_sketch_is_found(response):
    assert find_sketch(response) == "by simp"


@pytest.mark.parametrize(
    "command",
    [
        "by (smt (verit, best) assms(1,2) of_nat_le_iff)",
        "by (auto simp: field_simps intro !: exI[of _ 3] split: if_splits)",
        "by (induct n arbitrary: m) (simp_all add: Suc.IH)",
        'by (cases "a = 0"; simp (no_asm) | blast)+',
        "by (use h in \\<open>auto simp: h[symmetric]\\<close>)",
        "apply (rule_tac x = 2 in exI, auto)[1]",
        'using h\\<^sub>0[OF \\<open>0 < a\\<close>, of "a + 1", simplified] `a = b` * \\<alpha>',
        'obtain k :: nat where k: "a = 2 * k" and "f (*) [1, 2] = sorry"',
        "show ?case",
        'let ?term = "x\\<^sup>2"',
    ],
)
def test_ordinary_isar_is_allowed_and_kept(command):
    assert steps(command) == [command]


def test_unicode_and_line_breaks_are_written_plainly():
    assert steps('have "∀x.\n  x ≤ π" using ‹a ≠ 0›by-') == [
        'have "\\<forall>x. x \\<le> \\<pi>"',
        "using \\<open>a \\<noteq> 0\\<close>",
        "by -",
    ]


@pytest.mark.parametrize(
    "gap", ["by sledgehammer", "by (sledgehammer)", "try0", "sledgehammer [z3] (add: h)"]
)
def test_a_gap_has_several_spellings(gap):
    assert steps(f"using h {gap}") == ["using h", "sledgehammer"]


def test_the_statement_may_be_respelt():
    respelt = STATEMENT.replace("theorem sum:", "lemma").replace(" \\<le> ", "≤").replace("\n", " ")
    assert steps(f"{respelt} sledgehammer by simp") == ["by simp"]


@pytest.mark.parametrize("repeated", ["", "unfolding h", f"{STATEMENT} unfolding h"])
def test_a_statement_that_starts_its_proof_is_continued(repeated):
    problem = replace(PROBLEM, starter=f"{STATEMENT}\n  unfolding h")
    assert steps(f"{repeated} by simp", problem) == ["unfolding h", "by simp"]


PIECES = [
    "(",
    ")",
    "*",
    ":",
    ".",
    "?",
    "'",
    "1",
    "a",
    "by",
    '"',
    "`",
    " ",
    "\\<open>",
    "\\<close>",
    "{",
    "\\<mu>",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_written_tokens_read_back_the_same(text):
    with suppress(Rejected):
        tokens = list(tokenise(text))
        again = [token.text for token in tokenise(write(tokens))]
        assert again == [" ".join(token.text.split()) for token in tokens]


def test_every_real_problem_builds_a_theory(data_dir):
    rows = []
    for split in ("test", "valid"):
        with gzip.open(data_dir / "benchmarks" / f"minif2f_{split}.jsonl.gz") as file:
            rows += map(json.loads, file)
    assert len(rows) == 488
    for row in rows:
        header, statement = row["header"], row["formal_statement"]
        problem = Problem("", "", "proof", starter=statement, header=header)
        proof = steps("by simp", problem)
        assert steps(f"{statement} by simp", problem) == proof
        assert steps(f"{header}{statement} by simp end", problem) == proof
        theory = Theory.of(problem)
        source = theory.source("Named", proof)
        expected = [token.text for token in tokenise(f"{header} {statement} by simp end")]
        assert [token.text for token in tokenise(source)] == ["theory", "Named", *expected[2:]]
        assert source.splitlines()[theory.first_proof_line - 1 :] == [*proof, "end"]


def recorded(name):
    """The client library ships these replies of an Isabelle server."""
    text = (files("isabelle_client") / "resources" / "isabelle-responses" / name).read_text()
    return json.loads(text.partition("FINISHED ")[2])


def test_a_recorded_failure_is_read():
    (error,) = read_pass(recorded("use_theories.Fail"), "Example", 4, 0).errors
    assert (error.step, error.text.splitlines()[0]) == (1, "Failed to finish proof:")


def test_recorded_suggestions_are_read():
    result = read_pass(recorded("use_theories.Sledgehammer"), "Problem", 4, 0)
    assert (result.finished, result.errors) == (True, [])
    assert result.suggestions[:3] == ["by presburger", "by simp", "by auto"]

"""A problem, and sketches for it."""

from mathmill_workloads.problems import Problem

HEADER = "(* Authors: nobody *)\ntheory sum imports Complex_Main\nbegin\n\n"
STATEMENT = 'theorem sum:\n  fixes a b :: nat\n  assumes h: "a \\<le> b"\n  shows "a + 0 \\<le> b"'
PROBLEM = Problem("", "", "proof", starter=STATEMENT, header=HEADER)


def sketch(*steps):
    return "\n".join(["proof -", *steps, "show ?thesis by simp", "qed"])


def judge(checker, text):
    (proof,) = checker.check([(PROBLEM, f"Here it is.\n```isabelle\n{text}\n```\nDone.")])
    return proof

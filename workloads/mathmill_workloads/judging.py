"""Whether an output is right: by its answer, its program's result, its tests, or a proof checker."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack

from mathmill.api.generation import Mode, Programs
from mathmill.api.proofs import Isabelle
from mathmill_workloads.answers import grade_answers, group_answers
from mathmill_workloads.grading import AnswerFormat, Grader, Verdict
from mathmill_workloads.problems import Problem
from mathmill_workloads.proofs import ProofChecker
from mathmill_workloads.responses import response_of
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sandbox import Outcome, Sandbox
from mathmill_workloads.sandbox.code_blocks import completed, last_program
from mathmill_workloads.writing import Output

NO_ANSWER = Verdict(correct=False, extracted=None)
Pairs = Sequence[tuple[Problem, Output]]


def has_answer(problem: Problem) -> bool:
    """Code and proofs are checked instead, so no mode applies to them, and they cannot vote."""
    return problem.answer_type not in ("code", "proof")


class Judge(ExitStack):
    def __init__(
        self,
        context: StepContext,
        mode: Mode,
        answer_format: AnswerFormat,
        programs: Programs,
        isabelle: Isabelle,
    ) -> None:
        super().__init__()
        self._context, self._mode, self._answer_format = context, mode, answer_format
        self.most_calls = programs.rounds
        self.grader = self.enter_context(Grader())
        self._sandbox = self.enter_context(Sandbox(programs))
        self._checker = self.enter_context(ProofChecker(isabelle, context.scratch))

    def prepare(self, problems: Iterable[Problem]) -> None:
        """Starts what these will need, so that a step that cannot judge them fails before it samples."""
        types = {problem.answer_type for problem in problems}
        if "code" in types or (self._mode != "cot" and types - {"proof"}):
            self._sandbox.start()
        if "proof" in types:
            self._checker.start(self._doing("starting Isabelle"))

    def run(self, programs: list[str]) -> list[Outcome]:
        return self._sandbox.run(programs, self._doing("running programs"))

    def judge(self, pairs: Pairs) -> list[Verdict]:
        """The runs of any programs are added to their outputs."""
        verdicts: dict[int, Verdict] = {}
        ways: dict[str, Callable[[Pairs], list[Verdict]]] = {"code": self._test, "proof": self._check}
        # What comes last in an output that was cut off is an accident, so the strict formats find no answer.
        judged = [
            at for at, (_, one) in enumerate(pairs) if self._answer_format == "lenient" or not one.cut_off
        ]
        for answer_type in dict.fromkeys(pairs[at][0].answer_type for at in judged):
            places = [at for at in judged if pairs[at][0].answer_type == answer_type]
            found = ways.get(answer_type, self._grade)([pairs[at] for at in places])
            verdicts |= zip(places, found, strict=True)
        return [verdicts.get(at, NO_ANSWER) for at in range(len(pairs))]

    def votes(self, problem: Problem, verdicts: Sequence[Verdict]) -> list[int | None]:
        extracted = [verdict.extracted if has_answer(problem) else None for verdict in verdicts]
        return group_answers(self.grader, problem, extracted) if any(extracted) else [None] * len(verdicts)

    def _grade(self, pairs: Pairs) -> list[Verdict]:
        if self._mode == "pot":
            programs = [(output, program) for _, output in pairs if (program := last_program(output.text))]
            for (output, _), outcome in zip(programs, self.run([one for _, one in programs]), strict=True):
                output.runs.append(outcome)
        responses = [response_of(output, self._mode, self._answer_format) for _, output in pairs]
        return grade_answers(self.grader, [problem for problem, _ in pairs], responses, self._answer_format)

    def _test(self, pairs: Pairs) -> list[Verdict]:
        programs = [completed(problem, output.text) for problem, output in pairs]
        tests = [(program, problem.tests) for program, (problem, _) in zip(programs, pairs, strict=True)]
        outcomes = self._sandbox.passes(tests, self._doing("testing programs"))
        for (_, output), outcome in zip(pairs, outcomes, strict=True):
            output.runs.append(outcome)
        return [
            Verdict(one.error is None, program or None)
            for one, program in zip(outcomes, programs, strict=True)
        ]

    def _check(self, pairs: Pairs) -> list[Verdict]:
        proofs = self._checker.check(
            [(problem, output.text) for problem, output in pairs], self._doing("checking proofs")
        )
        for (_, output), proof in zip(pairs, proofs, strict=True):
            output.rejection = proof.reason
        return [Verdict(proof.correct, proof.text, proof.error) for proof in proofs]

    def _doing(self, activity: str) -> Callable[[], None]:
        """For long work to call often. That work has time limits of its own, so it counts as progress."""

        def go_on() -> None:
            self._context.raise_if_stopping()
            self._context.report_activity(activity)

        return go_on

"""A model's judged solutions to problems: the part that training and evaluation share."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter

from mathmill.api.base import Json
from mathmill_workloads.grading import Verdict
from mathmill_workloads.judging import Judge, has_answer
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.problems import Problem
from mathmill_workloads.prompting.prompter import Prompter
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sampling import Request, sampler_for
from mathmill_workloads.writing import Opening, Output, Writer

# The outputs in one chunk, on each rank. Progress and checkpoints move a chunk at a time.
CPU_CHUNK, GPU_CHUNK = 128, 2048
GRADER_FAILED = "The grader failed on some answers. They count as wrong, and `graderErrors` counts them."


@dataclass(frozen=True)
class Solution:
    output: Output
    verdict: Verdict
    may_run_programs: bool

    def row(self) -> Json:
        output, errors = self.output, [run.error for run in self.output.runs if run.error]
        row = {
            "response": output.text,
            "extracted": self.verdict.extracted,
            "correct": self.verdict.correct,
            "tokens": sum(output.is_written),
            "cutOff": output.cut_off,
        }
        row |= {"toolCalls": len(output.runs), "toolErrors": len(errors)} if self.may_run_programs else {}
        notes = {"error": errors[-1] if errors else output.rejection, "graderError": self.verdict.error}
        return row | {name: note for name, note in notes.items() if note}


class Solver:
    def __init__(self, context: StepContext, model: LanguageModel, prompter: Prompter, judge: Judge) -> None:
        self.model = model
        self._context, self._prompter, self._judge = context, prompter, judge
        sampler = sampler_for(model, context.description.compute.sampling_batch_tokens, self._on_token)
        self._writer = Writer(sampler, prompter, judge.run, judge.most_calls)
        self.chunk_size = (CPU_CHUNK if model.placement.on_cpu else GPU_CHUNK) * context.ranks.count
        self.sampling_seconds = self.grading_seconds = 0.0
        self.grader_warning = GRADER_FAILED

    def solve(
        self,
        problems: Sequence[Problem],
        seeds: Sequence[Sequence[int]],
        temperature: float,
        top_p: float = 1.0,
        openings: Sequence[Opening] = (),
    ) -> list[list[Solution]]:
        """For each problem, a solution for each of its seeds. Ranks share the work; each gets it all.

        With an opening for each problem, its solutions go on from that.
        """
        # Outputs are shared out, and not problems, so that there may be more ranks than problems.
        orders = self._context.ranks.share([(at, seed) for at, group in enumerate(seeds) for seed in group])
        own = [
            (problems[at], [seed for _, seed in group], openings[at] if openings else None)
            for at, group in groupby(orders, itemgetter(0))
        ]
        shares = self._context.together(lambda: self._solve_here(own, temperature, top_p))
        solutions = [solution for share in shares for solution in share]
        if error := next((one.verdict.error for one in solutions if one.verdict.error), None):
            self._context.warn("grader", f"{self.grader_warning} The first: {error}")
        remaining = iter(solutions)
        return [list(islice(remaining, len(group))) for group in seeds]

    def _solve_here(
        self, own: list[tuple[Problem, list[int], Opening | None]], temperature: float, top_p: float
    ) -> list[Solution]:
        began, mode = time.perf_counter(), self._prompter.mode
        outputs: list[Output] = []
        for has_tools, alike in groupby(own, lambda order: mode == "tools" and has_answer(order[0])):
            problems, seeds, openings = zip(*alike, strict=True)
            requests = list(map(Request, self._prompter.encode(problems), seeds))
            outputs += self._writer.write(requests, openings, temperature, top_p, has_tools=has_tools)
        sampled = time.perf_counter()
        pairs = list(zip((problem for problem, group, _opening in own for _ in group), outputs, strict=True))
        verdicts = self._judge.judge(pairs)
        self.sampling_seconds, self.grading_seconds = sampled - began, time.perf_counter() - sampled
        return [
            Solution(output, verdict, mode != "cot" if has_answer(problem) else problem.answer_type == "code")
            for (problem, output), verdict in zip(pairs, verdicts, strict=True)
        ]

    def _on_token(self, position: int) -> None:
        self._context.raise_if_stopping()
        self._context.report_activity(f"sampling token {position + 1}/{self._prompter.max_tokens}")

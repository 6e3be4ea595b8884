"""A model's judged solutions to problems: the part that training and evaluation share."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

from mathmill.api.base import Json
from mathmill_workloads.grading import Verdict
from mathmill_workloads.judging import Judge, has_answer
from mathmill_workloads.problems import Problem
from mathmill_workloads.prompting.prompter import Prompter
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sampling import Request
from mathmill_workloads.sampling.backends import Backend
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


class Part(NamedTuple):
    """What one rank solved."""

    solutions: list[Solution]
    grading_seconds: float
    """How long grading went on after sampling had ended."""


class _Grading(ThreadPoolExecutor):
    """Judges outputs on a thread, while others are still sampled. Those that end meanwhile go together."""

    def __init__(self, judge: Judge, problems: Sequence[Problem]) -> None:
        super().__init__(1)
        self._judge, self._problems = judge, problems
        self._outputs, self._verdicts = dict[int, Output](), dict[int, Verdict]()
        self._waiting: list[int] = []
        self._batch: Future[None] | None = None

    def add(self, first: int, outputs: dict[int, Output]) -> None:
        self._outputs |= {first + at: output for at, output in outputs.items()}
        self._waiting += [first + at for at in outputs]
        if len(self._outputs) < len(self._problems) and (self._batch is None or self._batch.done()):
            self._batch = self.submit(self._settle, self._next_batch())

    def finish(self) -> list[tuple[Problem, Output, Verdict]]:
        self._settle(self._next_batch())
        return [(one, self._outputs[at], self._verdicts[at]) for at, one in enumerate(self._problems)]

    def _next_batch(self) -> list[int]:
        if self._batch:
            self._batch.result()
        places, self._waiting = self._waiting, []
        return places

    def _settle(self, places: list[int]) -> None:
        verdicts = self._judge.judge([(self._problems[at], self._outputs[at]) for at in places])
        self._verdicts.update(zip(places, verdicts, strict=True))


class Solver:
    def __init__(self, context: StepContext, backend: Backend, prompter: Prompter, judge: Judge) -> None:
        self._context, self._backend, self._prompter, self._judge = context, backend, prompter, judge
        self._writer = Writer(backend.sampler(self._on_token), prompter, judge.run, judge.most_calls)
        self.chunk_size = (CPU_CHUNK if backend.placement.on_cpu else GPU_CHUNK) * context.ranks.count
        # How long this rank has waited for each, since they were last reset.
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
        return self.collect(self.own_part(problems, seeds, temperature, top_p, openings), seeds)

    def own_part(
        self,
        problems: Sequence[Problem],
        seeds: Sequence[Sequence[int]],
        temperature: float,
        top_p: float = 1.0,
        openings: Sequence[Opening] = (),
    ) -> Callable[[], Part]:
        """This rank's work in `solve`. It needs no other rank, so any thread may do it."""
        # Outputs are shared out, and not problems, so that there may be more ranks than problems.
        orders = self._backend.share([(at, seed) for at, group in enumerate(seeds) for seed in group])
        own = [
            (problems[at], [seed for _, seed in group], openings[at] if openings else None)
            for at, group in groupby(orders, itemgetter(0))
        ]
        return partial(self._solve_here, own, temperature, top_p)

    def collect(self, own_part: Callable[[], Part], seeds: Sequence[Sequence[int]]) -> list[list[Solution]]:
        began = time.perf_counter()
        parts = self._context.together(own_part)
        waited = time.perf_counter() - began
        grading = min(waited, parts[self._context.ranks.index].grading_seconds)
        self.sampling_seconds += waited - grading
        self.grading_seconds += grading
        solutions = [solution for part in parts for solution in part.solutions]
        if error := next((one.verdict.error for one in solutions if one.verdict.error), None):
            self._context.warn("grader", f"{self.grader_warning} The first: {error}")
        remaining = iter(solutions)
        return [list(islice(remaining, len(group))) for group in seeds]

    def _solve_here(
        self, own: list[tuple[Problem, list[int], Opening | None]], temperature: float, top_p: float
    ) -> Part:
        mode, first = self._prompter.mode, 0
        with _Grading(self._judge, [problem for problem, group, _opening in own for _ in group]) as grading:
            for has_tools, alike in groupby(own, lambda order: mode == "tools" and has_answer(order[0])):
                problems, seeds, openings = zip(*alike, strict=True)
                requests = list(map(Request, self._prompter.encode(problems), seeds))
                on_whole = partial(grading.add, first)
                outputs = self._writer.write(
                    requests, openings, temperature, top_p, on_whole, has_tools=has_tools
                )
                first += len(outputs)
            sampled = time.perf_counter()
            judged = grading.finish()
        solutions = [
            Solution(output, verdict, mode != "cot" if has_answer(problem) else problem.answer_type == "code")
            for problem, output, verdict in judged
        ]
        return Part(solutions, time.perf_counter() - sampled)

    def _on_token(self, position: int) -> None:
        self._context.raise_if_stopping()
        self._context.report_activity(f"sampling token {position + 1}/{self._prompter.max_tokens}")

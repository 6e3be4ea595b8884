"""The `evaluate` step."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from mathmill.api.base import Json, Metrics
from mathmill.api.kinds.evaluation import EvalStepSettings
from mathmill_workloads.evaluation.report import score_benchmark
from mathmill_workloads.grading import Grader
from mathmill_workloads.models.device import place
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.problems import CHINESE_PROMPT, ENGLISH_PROMPT, Problem, Prompter
from mathmill_workloads.runtime.checkpoints import Checkpoints
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sampling import derive_seeds
from mathmill_workloads.solving import Solver

# The outputs in one chunk. Progress and checkpoints move a chunk at a time.
CPU_CHUNK, GPU_CHUNK = 128, 2048


def run(context: StepContext) -> Metrics:
    settings = context.settings(EvalStepSettings)
    placement = place(context, settings.precision)
    context.report_activity("loading the model")
    folder = ModelFolder(context.input("model"))
    prompter = Prompter(folder, settings.prompt, settings.sampling.max_tokens)
    datasets = zip(settings.names, context.inputs("benchmark"), strict=True)
    work = [(name, problem) for name, dataset in datasets for problem in prompter.read(dataset)]
    model = folder.load(placement, prompter.longest, weights=placement.dtype)
    chunk = max(1, (CPU_CHUNK if placement.on_cpu else GPU_CHUNK) // settings.samples)

    checkpoints = Checkpoints(context, ["samples"], write_state=lambda _: None)
    checkpoints.restore(read_state=lambda _: None)
    context.report_progress(checkpoints.position, len(work))
    with Grader() as grader, checkpoints.saving_on_stop():
        solver = Solver(context, model, prompter, grader, settings.answer_format)
        for start in range(checkpoints.position, len(work), chunk):
            part = work[start : start + chunk]
            checkpoints.append(
                "samples", list(_rows(part, solver, grader, settings, context.description.seed))
            )
            context.report_progress(start + len(part), len(work))
            checkpoints.advance(start + len(part), len(work))

    by_benchmark = groupby(checkpoints.rows("samples"), key=itemgetter("benchmark"))
    benchmarks = {name: score_benchmark(rows) for name, rows in by_benchmark}
    if errors := sum(scores["graderErrors"] for scores in benchmarks.values()):
        context.warn("grader", f"The grader failed on {errors} comparisons; the samples output marks them")
    protocol = settings.model_dump(exclude={"names"}) | {
        "prompt": settings.prompt or {"english": ENGLISH_PROMPT, "chinese": CHINESE_PROMPT},
        "sampling": settings.sampling.model_dump() | {"temperature": settings.temperature},
        "precision": str(placement.dtype).removeprefix("torch."),
        "seed": context.description.seed,
    }
    report = json.dumps({"benchmarks": benchmarks, "protocol": protocol}, indent=2, ensure_ascii=False)
    (context.output("report") / "report.json").write_text(report + "\n", encoding="utf-8")
    return _headline(benchmarks, settings)


def _rows(
    part: Sequence[tuple[str, Problem]], solver: Solver, grader: Grader, settings: EvalStepSettings, seed: int
) -> Iterator[Json]:
    problems = [problem for _, problem in part]
    greedy = sampled = solver.solve(problems, [[seed]] * len(problems), temperature=0)
    if settings.temperature:
        # Seeded by the question, so that two models meet the same luck and their scores pair up.
        seeds = [derive_seeds(settings.samples, seed, problem.question) for problem in problems]
        sampled = solver.solve(problems, seeds, settings.temperature, settings.sampling.top_p)
    for (name, problem), (best,), group in zip(part, greedy, sampled, strict=True):
        earlier_errors = grader.errors
        votes = grader.group([solution.verdict.extracted for solution in group])
        graded = [best, *group] if settings.temperature else group
        yield {
            "benchmark": name,
            "question": problem.question,
            "answer": problem.answer,
            "greedy": best.row(),
            "outputs": [solution.row() | {"vote": vote} for solution, vote in zip(group, votes, strict=True)],
            "graderErrors": grader.errors - earlier_errors + sum(bool(one.verdict.error) for one in graded),
        }


def _headline(benchmarks: dict[str, Json], settings: EvalStepSettings) -> Metrics:
    shown = ["accuracy", "pass@1"]
    if settings.samples > 1:
        shown += [f"pass@{settings.samples}", f"maj@{settings.samples}"]
    prefixed = len(benchmarks) > 1
    return {
        f"{name}/{score}" if prefixed else score: scores[score]
        for name, scores in benchmarks.items()
        for score in shown
    }

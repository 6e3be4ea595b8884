"""The `evaluate` step."""

import json
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from mathmill.api.base import Json, Metrics
from mathmill.api.kinds.evaluation import EvalStepSettings
from mathmill_workloads.evaluation.report import score_benchmark
from mathmill_workloads.grading import Grader
from mathmill_workloads.models.device import place
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.problems import Problem
from mathmill_workloads.prompting.prompter import CHINESE_PROMPT, ENGLISH_PROMPT, Prompter
from mathmill_workloads.runtime.checkpoints import Checkpoints, State
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sampling import derive_seeds
from mathmill_workloads.solving import GRADER_FAILED, Solution, Solver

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

    checkpoints = Checkpoints(context, ["samples"], State())
    checkpoints.restore()
    context.report_progress(checkpoints.position, len(work))
    with Grader() as grader, checkpoints.saving_on_stop():
        solver = Solver(context, model, prompter, grader, settings.answer_format)
        problems, size = [problem for _, problem in work], CPU_CHUNK if placement.on_cpu else GPU_CHUNK
        for chunk in _solved(
            problems, checkpoints.position, size, solver, settings, context.description.seed
        ):
            checkpoints.journals.append(
                "samples", [_row(*work[index], best, group, grader) for index, best, group in chunk]
            )
            checkpoints.position += len(chunk)
            context.report_progress(checkpoints.position, len(work))
            if checkpoints.position < len(work):
                checkpoints.save_if_due()

    by_benchmark = groupby(checkpoints.journals.rows("samples"), key=itemgetter("benchmark"))
    benchmarks = {name: score_benchmark(rows) for name, rows in by_benchmark}
    if any(scores["graderErrors"] for scores in benchmarks.values()):
        context.warn("grader", GRADER_FAILED)
    protocol = settings.model_dump(exclude={"names"}) | {
        "prompt": settings.prompt or {"english": ENGLISH_PROMPT, "chinese": CHINESE_PROMPT},
        "sampling": settings.sampling.model_dump() | {"temperature": settings.temperature},
        "precision": str(placement.dtype).removeprefix("torch."),
        "seed": context.description.seed,
    }
    report = json.dumps({"benchmarks": benchmarks, "protocol": protocol}, indent=2, ensure_ascii=False)
    (context.output("report") / "report.json").write_text(report + "\n", encoding="utf-8")
    return _headline(benchmarks, settings)


def _solved(
    problems: list[Problem], first: int, size: int, solver: Solver, settings: EvalStepSettings, seed: int
) -> Iterator[list[tuple[int, Solution, list[Solution]]]]:
    """Chunks of (index, greedy solution, sampled solutions), with about `size` outputs decoded at a time."""
    for start in range(first - first % size, len(problems), size):
        block = problems[start : start + size]
        greedy = solver.solve(block, [[seed]] * len(block), temperature=0)
        stride = max(1, size // settings.samples)
        for offset in range(max(0, first - start), len(block), stride):
            part, sampled = block[offset : offset + stride], greedy[offset : offset + stride]
            if settings.temperature:
                # Seeded by the question, so that two models meet the same luck and their scores pair up.
                seeds = [derive_seeds(settings.samples, seed, problem.question) for problem in part]
                sampled = solver.solve(part, seeds, settings.temperature, settings.sampling.top_p)
            yield [(start + at, greedy[at][0], group) for at, group in enumerate(sampled, offset)]


def _row(benchmark: str, problem: Problem, greedy: Solution, group: list[Solution], grader: Grader) -> Json:
    earlier_errors = grader.errors
    votes = grader.group([solution.verdict.extracted for solution in group])
    graded = group if greedy is group[0] else [greedy, *group]
    return {
        "benchmark": benchmark,
        "question": problem.question,
        "answer": problem.answer,
        "greedy": greedy.row(),
        "outputs": [solution.row() | {"vote": vote} for solution, vote in zip(group, votes, strict=True)],
        "graderErrors": grader.errors - earlier_errors + sum(bool(one.verdict.error) for one in graded),
    }


def _headline(benchmarks: dict[str, Json], settings: EvalStepSettings) -> Metrics:
    shown = ["accuracy", "pass@1"]
    if settings.samples > 1:
        shown += [f"pass@{settings.samples}", f"maj@{settings.samples}"]
    shown.append("cutOffRate")
    prefixed = len(benchmarks) > 1
    return {
        f"{name}/{score}" if prefixed else score: scores[score]
        for name, scores in benchmarks.items()
        for score in shown
    }

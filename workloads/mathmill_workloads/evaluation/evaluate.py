"""The EvalRun's workload: answers every problem greedily and by sampling, and scores the answers."""

import json
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from mathmill.api.base import Json, Metrics
from mathmill.api.kinds.evaluation import EvalStepSettings
from mathmill_workloads.distributed.group import join
from mathmill_workloads.evaluation.overlap import trained_on
from mathmill_workloads.evaluation.report import REPORT_FILE, score_benchmark
from mathmill_workloads.judging import Judge
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.problems import Problem
from mathmill_workloads.prompting.forms import CHINESE_PROMPT, ENGLISH_PROMPT
from mathmill_workloads.prompting.prompter import Prompter
from mathmill_workloads.prompting.shots import ExampleSource
from mathmill_workloads.rewards.model import RewardModel, Worked
from mathmill_workloads.runtime.checkpoints import Checkpoints, State
from mathmill_workloads.runtime.context import Input, StepContext
from mathmill_workloads.sampling import derive_seeds
from mathmill_workloads.sampling.backends import fixed_backend
from mathmill_workloads.solving import GRADER_FAILED, Solution, Solver

Solved = tuple[Problem, Solution, list[Solution]]


class Benchmark:
    def __init__(
        self, context: StepContext, settings: EvalStepSettings, model: ModelFolder, name: str, dataset: Input
    ) -> None:
        self.name, sampling = name, settings.sampling
        self._examples = ExampleSource(context, settings.shots.get(name), settings.mode)
        may_chat = settings.chat_template
        if may_chat is None:
            may_chat = (
                not (name in settings.shots and model.tokenizer.is_chat) or model.tokenizer.ends_turns()
            )
        self.prompter = Prompter(
            model,
            settings.prompt,
            sampling.max_tokens,
            settings.mode,
            self._examples,
            sampling.stop,
            may_chat=may_chat,
        )
        self.problems = self.prompter.read(dataset)
        if shown := {question for question, _ in self._examples.chosen} & {
            one.question for one in self.problems
        }:
            context.warn(
                f"examples {name}", f"{len(shown)} of the examples for {name} are among its own problems"
            )

    def protocol(self) -> Json:
        return {
            "shots": len(self._examples.chosen),
            "examples": self._examples.origin,
        } | self.prompter.protocol()


def run(context: StepContext) -> Metrics:
    settings = context.settings(EvalStepSettings)
    placement = join(context, settings.precision)
    context.report_activity("loading the model")
    folder = ModelFolder(model := context.input("model"))
    datasets = zip(settings.names, context.inputs("benchmark"), strict=True)
    benchmarks = [Benchmark(context, settings, folder, name, dataset) for name, dataset in datasets]
    overlaps = _overlaps(context, benchmarks) if context.ranks.leads else {}
    scorer = next((RewardModel(context, given, placement) for given in context.inputs("reward-model")), None)
    (checkpoints := Checkpoints(context, ["samples"], State())).restore()
    with Judge(context, settings.mode, settings.answer_format, settings.programs, settings.isabelle) as judge:
        judge.prepare(problem for benchmark in benchmarks for problem in benchmark.problems)
        longest = max(one.prompter.longest for one in benchmarks)
        backend = fixed_backend(context, model, placement, longest, stack=judge)
        total, before = sum(len(benchmark.problems) for benchmark in benchmarks), 0
        context.report_progress(checkpoints.position, total)
        with checkpoints.saving_on_stop():
            for benchmark in benchmarks:
                solver, first = (
                    Solver(context, backend, benchmark.prompter, judge),
                    checkpoints.position - before,
                )
                for chunk in _solved(benchmark.problems, first, solver, settings, context.description.seed):
                    pairs = zip(chunk, _rewards(chunk, scorer), strict=True)
                    checkpoints.journals.append(
                        "samples", (_row(benchmark.name, one, rewards, judge) for one, rewards in pairs)
                    )
                    checkpoints.position += len(chunk)
                    context.report_progress(checkpoints.position, total)
                    if checkpoints.position < total:
                        checkpoints.save_if_due()
                before += len(benchmark.problems)
    if not context.ranks.leads:
        return {}
    by_benchmark = groupby(checkpoints.journals.rows("samples"), key=itemgetter("benchmark"))
    scores = {name: score_benchmark(rows) for name, rows in by_benchmark}
    for (name, key), counts in overlaps.items():
        scores[name][key] = counts
    _write_report(context, settings, scores, benchmarks, placement)
    return _headline(scores, settings)


def _overlaps(context: StepContext, benchmarks: list[Benchmark]) -> dict[tuple[str, str], dict[str, int]]:
    problems = {one.name: one.problems for one in benchmarks}
    return {
        (name, key): counts
        for key, of_reward_model in (("trainedOn", False), ("rewardModelTrainedOn", True))
        for name, counts in trained_on(context, problems, of_reward_model=of_reward_model).items()
    }


def _solved(
    problems: list[Problem], first: int, solver: Solver, settings: EvalStepSettings, seed: int
) -> Iterator[list[Solved]]:
    """Chunks of (problem, greedy solution, sampled solutions), of about the solver's size."""
    size = solver.chunk_size
    for start in range(first - first % size, len(problems), size) if first < len(problems) else ():
        block = problems[start : start + size]
        greedy = solver.solve(block, [[seed]] * len(block), temperature=0)
        stride = max(1, size // settings.samples)
        for offset in range(max(0, first - start), len(block), stride):
            part, sampled = block[offset : offset + stride], greedy[offset : offset + stride]
            if settings.temperature:
                # Seeded by the question, so that two models meet the same luck and their scores pair up.
                seeds = [derive_seeds(settings.samples, seed, problem.question) for problem in part]
                sampled = solver.solve(part, seeds, settings.temperature, settings.sampling.top_p)
            yield [(block[at], greedy[at][0], group) for at, group in enumerate(sampled, offset)]


def _rewards(chunk: list[Solved], scorer: RewardModel | None) -> list[list[Metrics]]:
    """What to add to each sample's row."""
    if scorer is None:
        return [[{}] * len(group) for _, _, group in chunk]
    worked = [
        Worked(problem.question, scorer.steps_of(one.output.text), one.output.cut_off)
        for problem, _, group in chunk
        for one in group
    ]
    chances = iter(scorer.chances(worked))
    return [[{"reward": min(next(chances))} for _ in group] for _, _, group in chunk]


def _row(benchmark: str, solved: Solved, rewards: list[Metrics], judge: Judge) -> Json:
    (problem, greedy, group), earlier_errors = solved, judge.grader.errors
    votes = judge.votes(problem, [solution.verdict for solution in group])
    graded = group if greedy is group[0] else [greedy, *group]
    facets = {"level": problem.level, "subject": problem.subject, "answerType": problem.answer_type}
    return {
        "benchmark": benchmark,
        "question": problem.question,
        "answer": problem.answer,
        **{name: value for name, value in facets.items() if value},
        "greedy": greedy.row(),
        "outputs": [
            one.row() | {"vote": vote} | reward
            for one, vote, reward in zip(group, votes, rewards, strict=True)
        ],
        "graderErrors": judge.grader.errors - earlier_errors + sum(bool(one.verdict.error) for one in graded),
    }


def _write_report(
    context: StepContext,
    settings: EvalStepSettings,
    scores: Json,
    benchmarks: list[Benchmark],
    placement: Placement,
) -> None:
    if any(one["graderErrors"] for one in scores.values()):
        context.warn("grader", GRADER_FAILED)
    protocol = settings.model_dump(exclude={"names", "shots"}) | {
        "prompt": settings.prompt or {"english": ENGLISH_PROMPT, "chinese": CHINESE_PROMPT},
        "sampling": settings.sampling.model_dump() | {"temperature": settings.temperature},
        "precision": str(placement.dtype).removeprefix("torch."),
        "seed": context.description.seed,
        "benchmarks": {benchmark.name: benchmark.protocol() for benchmark in benchmarks},
    }
    for given in context.given("reward-model"):
        protocol["rewardModel"] = given.artifact.digest
    if not (settings.prompt or (settings.mode == "cot" and not settings.shots)):
        protocol["prompt"] = None  # Only `benchmarks` can say.
    # The others are about the machine, and would change the report's digest.
    warnings = [text for topic, text in context.warnings.items() if topic not in ("devices", "checkpoint")]
    report = json.dumps(
        {"benchmarks": scores, "protocol": protocol, "warnings": warnings}, indent=2, ensure_ascii=False
    )
    (context.output("report") / REPORT_FILE).write_text(report + "\n", encoding="utf-8")


def _headline(benchmarks: dict[str, Json], settings: EvalStepSettings) -> Metrics:
    shown = ["accuracy", "pass@1"]
    if settings.samples > 1:
        shown += [f"{name}@{settings.samples}" for name in ("pass", "maj", "best", "weighted")]
    shown.append("cutOffRate")
    prefixed = len(benchmarks) > 1
    return {
        f"{name}/{score}" if prefixed else score: scores[score]
        for name, scores in benchmarks.items()
        for score in shown
        if score in scores
    }

"""A round: for each question, a group of the live policy's outputs, with their rewards and advantages."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

import numpy as np

from mathmill.api.base import Json, Metrics
from mathmill.api.rewards import Supervision
from mathmill_workloads.models.batching import deal
from mathmill_workloads.policies.rollout import Rollout, tokens_in
from mathmill_workloads.policies.workshop import Workshop
from mathmill_workloads.problems import Problem
from mathmill_workloads.rewards.rewarder import Rewarder, Score
from mathmill_workloads.sampling import derive_seeds
from mathmill_workloads.solving import Solution
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.order import shuffled_index

TIMINGS = ("samplingSeconds", "gradingSeconds", "rewardSeconds", "referenceSeconds", "transferSeconds")
# From the rewards of each output's steps in a group, the advantage of each step's tokens.
Credit = Callable[[list[list[float]]], list[list[float]]]


@dataclass
class Group:
    problem: Problem
    solutions: list[Solution]
    scores: list[Score]
    advantages: list[list[float]]

    @property
    def has_spread(self) -> bool:
        return len({reward for score in self.scores for reward in score.rewards}) > 1

    def rollouts(self, *, is_off_policy: bool) -> list[Rollout]:
        rollouts = []
        for solution, score, own in zip(self.solutions, self.scores, self.advantages, strict=True):
            output = solution.output
            advantage = own[0] if len(own) == 1 else np.repeat(own, np.diff([-1, *score.ends])).tolist()
            rollouts.append(
                Rollout(
                    output.prompt,
                    output.tokens,
                    advantage,
                    output.log_probs,
                    from_tools=output.from_tools,
                    is_off_policy=is_off_policy,
                )
            )
        return rollouts

    def row(self) -> Json:
        outputs = zip(self.solutions, self.scores, self.advantages, strict=True)
        return {
            "question": self.problem.question,
            "answer": self.problem.answer,
            "outputs": [solution.row() | score.row(own) for solution, score, own in outputs],
        }


class Rounds:
    def __init__(
        self,
        workshop: Workshop,
        credit: Credit = lambda rewards: rewards,
        *,
        supervision: Supervision | None = "outcome",
        spare_batches: int = 0,
    ) -> None:
        self.workshop, self._credit, self._spare_batches = workshop, credit, spare_batches
        self._rewarder = Rewarder(
            workshop.context,
            workshop.settings.reward,
            supervision,
            workshop.placement,
            workshop.start.tokenizer,
        )
        workshop.judge.prepare(workshop.problems)
        self._settings, self._steps = workshop.settings, workshop.steps_for(len(workshop.problems))
        self._reward_seconds = 0.0
        # It is in no checkpoint: a resumed run samples those questions again, with the weights that it has.
        self._ahead: Callable[[], list[list[Solution]]] | None = None

    def sample(self, step: int, questions_used: int) -> Batch[Rollout]:
        workshop, settings, live = self.workshop, self._settings, self.workshop.live
        wanted, ahead, self._ahead = settings.questions_per_step, self._ahead, None
        solver = live.solver
        solver.sampling_seconds = solver.grading_seconds = self._reward_seconds = 0.0
        groups = self._scored(self._questions(questions_used)[0], ahead()) if ahead else []
        with live.up_to_date():
            groups = groups or self._groups(questions_used)
            for _ in range(self._spare_batches):
                if sum(group.has_spread for group in groups) < wanted:
                    groups += self._groups(questions_used + len(groups))
            if settings.overlap_sampling and step + settings.updates_per_round < self._steps:
                self._ahead = live.solve_ahead(*self._questions(questions_used + len(groups)))
        # If too few have any spread, others fill the batch, so that its size does not change.
        kept = sorted(sorted(range(len(groups)), key=lambda at: not groups[at].has_spread)[:wanted])
        is_off_policy = live.is_vllm or ahead is not None
        rollouts = [rollout for at in kept for rollout in groups[at].rollouts(is_off_policy=is_off_policy)]
        rows = [
            {"step": step + 1} | group.row() | ({} if at in kept else {"dropped": True})
            for at, group in enumerate(groups)
        ]
        began, own = time.perf_counter(), deal(rollouts, workshop.context.ranks)
        workshop.add_reference_log_probs(own, settings.sampling.temperature)
        spent = solver.sampling_seconds, solver.grading_seconds, self._reward_seconds
        timings = zip(TIMINGS, (*spent, time.perf_counter() - began, live.transfer_seconds), strict=True)
        figures = tokens_in(rollouts) | _figures(groups) | dict(timings)
        if settings.overlap_sampling:
            figures["staleness"] = settings.updates_per_round if ahead else 0
        return Batch(own, len(rollouts), figures, {"rollouts": rows})

    def _questions(self, first: int) -> tuple[list[Problem], list[list[int]]]:
        """A batch's problems, and the seeds of each one's outputs."""
        problems, seed = self.workshop.problems, self.workshop.context.description.seed
        positions = range(first, first + self._settings.questions_per_step)
        seeds = [derive_seeds(self._settings.group_size, seed, at) for at in positions]
        return [problems[shuffled_index(at, len(problems), seed)] for at in positions], seeds

    def _groups(self, first: int) -> list[Group]:
        (problems, seeds), solver = self._questions(first), self.workshop.live.solver
        return self._scored(problems, solver.solve(problems, seeds, self._settings.sampling.temperature))

    def _scored(self, problems: list[Problem], solutions: list[list[Solution]]) -> list[Group]:
        solved, began = list(zip(problems, solutions, strict=True)), time.perf_counter()
        scores = iter(self._rewarder.score([(problem, one) for problem, group in solved for one in group]))
        self._reward_seconds += time.perf_counter() - began
        scored = ((problem, group, list(islice(scores, len(group)))) for problem, group in solved)
        return [Group(*found, self._credit([score.rewards for score in found[2]])) for found in scored]


def _figures(groups: Sequence[Group]) -> Metrics:
    """Of all that was sampled, so that dropping groups does not bias them."""
    solutions = [solution for group in groups for solution in group.solutions]
    scores = [score for group in groups for score in group.scores]
    return {
        "questions": len(groups),
        "reward": fmean(score.total for score in scores),
        **{name: fmean(score.parts[name] for score in scores) for name in scores[0].parts},
        "accuracy": fmean(solution.verdict.correct for solution in solutions),
        "spreadRate": fmean(group.has_spread for group in groups),
        "length": fmean(sum(solution.output.is_written) for solution in solutions),
        "cutOffRate": fmean(solution.output.cut_off for solution in solutions),
        "noAnswerRate": fmean(solution.verdict.extracted is None for solution in solutions),
        "graderErrors": sum(solution.verdict.error is not None for solution in solutions),
    } | (_tool_figures(solutions) if any(solution.may_run_programs for solution in solutions) else {})


def _tool_figures(solutions: list[Solution]) -> Metrics:
    runs = [run for solution in solutions for run in solution.output.runs]
    return {
        "toolCalls": len(runs) / len(solutions),
        "toolErrors": sum(bool(run.error) for run in runs) / len(solutions),
    }

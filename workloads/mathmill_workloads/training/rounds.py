"""A round of GRPO: a group of graded outputs for each question, with advantages and reference log-probs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

import torch
from torch import Tensor

from mathmill.api.base import Metrics
from mathmill.api.kinds.grpo import GRPOSettings
from mathmill_workloads.models.language_model import Example, LanguageModel
from mathmill_workloads.problems import Problem
from mathmill_workloads.sampling import derive_seeds
from mathmill_workloads.solving import Solution, Solver
from mathmill_workloads.training.grpo_loss import outcome_advantages
from mathmill_workloads.training.learner import Learner
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.order import shuffled_index

TIMINGS = ("samplingSeconds", "gradingSeconds", "referenceSeconds")


@dataclass
class Rollout(Example):
    advantage: float
    sampler_log_probs: Sequence[float]
    reference_log_probs: Sequence[float] = ()
    old_log_probs: Sequence[float] = ()
    from_tools: Sequence[int] = ()
    """The places of the tokens that the model did not write."""

    def token_weights(self) -> list[float]:
        """1/|o| for each token that the model wrote, of which there are |o|."""
        weights = [1 / (len(self.completion) - len(self.from_tools))] * len(self.completion)
        for place in self.from_tools:
            weights[place] = 0.0
        return weights


@dataclass
class Rounds:
    learner: Learner
    settings: GRPOSettings
    problems: list[Problem]
    solver: Solver
    reference: LanguageModel | None

    def sample(self, step: int, questions_used: int) -> Batch[Rollout]:
        context = self.learner.context
        settings, seed = self.settings, context.description.seed
        positions = range(questions_used, questions_used + settings.questions_per_step)
        problems = [self.problems[shuffled_index(at, len(self.problems), seed)] for at in positions]
        seeds = [derive_seeds(settings.group_size, seed, at) for at in positions]
        if self.solver.model is not self.learner.model:
            self.learner.copy_weights_to(self.solver.model)
        groups = self.solver.solve(problems, seeds, settings.sampling.temperature)

        rollouts, rows = [], []
        for problem, group in zip(problems, groups, strict=True):
            rewards = [settings.reward.rule.weight * solution.verdict.correct for solution in group]
            outputs = []
            for solution, reward, advantage in zip(group, rewards, outcome_advantages(rewards), strict=True):
                output = solution.output
                from_tools = [at for at, is_written in enumerate(output.is_written) if not is_written]
                rollouts.append(
                    Rollout(output.prompt, output.tokens, advantage, output.log_probs, from_tools=from_tools)
                )
                outputs.append(solution.row() | {"reward": reward, "advantage": advantage})
            rows.append(
                {"step": step + 1, "question": problem.question, "answer": problem.answer, "outputs": outputs}
            )

        began = time.perf_counter()
        own = context.ranks.share(rollouts)
        context.together(lambda: self._add_reference_log_probs(own))
        seconds = self.solver.sampling_seconds, self.solver.grading_seconds, time.perf_counter() - began
        figures = tokens_in(rollouts) | self._figures(groups) | dict(zip(TIMINGS, seconds, strict=True))
        return Batch(own, len(rollouts), figures, {"rollouts": rows})

    @torch.no_grad()
    def _add_reference_log_probs(self, rollouts: Sequence[Rollout]) -> None:
        if self.reference is None:
            return
        # Cut just as the update will be, so that equal weights give a KL of exactly 0, not rounding noise.
        context, parts = self.learner.context, self.learner.micro_batches(rollouts)
        for number, part in enumerate(parts, 1):
            context.raise_if_stopping()
            context.report_activity(f"scoring with the reference {number}/{len(parts)}")
            log_probs = self.reference.log_probs(part, self.settings.sampling.temperature)
            for rollout, own in zip(part, by_example(log_probs, part), strict=True):
                rollout.reference_log_probs = own

    def _figures(self, groups: list[list[Solution]]) -> Metrics:
        solutions = [solution for group in groups for solution in group]
        accuracy = fmean(solution.verdict.correct for solution in solutions)
        return {
            "reward": accuracy * self.settings.reward.rule.weight,
            "accuracy": accuracy,
            "spreadRate": fmean(len({one.verdict.correct for one in group}) > 1 for group in groups),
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


def tokens_in(rollouts: Sequence[Rollout]) -> Metrics:
    return {"tokens": sum(len(rollout.completion) - len(rollout.from_tools) for rollout in rollouts)}


def by_example(log_probs: Tensor, examples: Sequence[Example]) -> list[list[float]]:
    values = iter(log_probs.tolist())
    return [list(islice(values, len(example.completion))) for example in examples]

"""GRPO with outcome supervision and the rule reward."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import InputError
from mathmill.api.kinds.grpo import GRPOSettings
from mathmill.api.proofs import Isabelle
from mathmill_workloads.distributed.group import join
from mathmill_workloads.judging import Judge
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.prompting.prompter import Prompter
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.solving import Solver
from mathmill_workloads.training.grpo_loss import grpo_loss
from mathmill_workloads.training.learner import Learner
from mathmill_workloads.training.loop import Trainer
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.rounds import TIMINGS, Rollout, Rounds, by_example, tokens_in
from mathmill_workloads.training.spread import SpreadWatch


def run(context: StepContext) -> Metrics:
    settings = context.settings(GRPOSettings)
    placement = join(context, settings.precision)
    context.report_activity("loading the model")
    start = ModelFolder(context.input("policy"))
    prompter = Prompter(start, settings.prompt, settings.sampling.max_tokens, settings.mode)
    problems = [problem for dataset in context.inputs("problems") for problem in prompter.read(dataset)]
    one_pass = math.ceil(len(problems) / settings.questions_per_step) * settings.updates_per_round
    steps = settings.steps or one_pass
    if settings.optimizer.warmup_steps > steps:
        raise InputError(f"spec.optimizer.warmupSteps is more than the run's {steps} steps")
    learner = Learner(context, start.load_to_train(placement, prompter.longest), settings.optimizer)
    # Rounded just as the policy's weights are, so that equal ones give a KL of exactly 0.
    weights = placement.dtype if placement.is_shared else torch.float32
    sampled, reference = learner.model, None
    if learner.updater.divides_weights:  # Ranks sample at their own pace, so each needs a whole model.
        sampled = start.load(placement, prompter.longest, weights)
    if settings.kl_coefficient:
        reference = ModelFolder(context.input("reference")).load(placement, prompter.longest, weights)
    with Judge(
        context, settings.mode, settings.reward.rule.answer_format, settings.programs, Isabelle()
    ) as judge:
        judge.prepare(problems)
        solver = Solver(context, sampled, prompter, judge)
        method = GRPO(Rounds(learner, settings, problems, solver, reference))
        return Trainer(learner, method, start).train(steps)


class GRPO:
    """Each round that is sampled serves `updatesPerRound` optimiser steps."""

    journals: Sequence[str] = ("rollouts",)

    def __init__(self, rounds: Rounds) -> None:
        self._policy, context = rounds.learner.model, rounds.learner.context
        self._ranks = context.ranks
        self._rounds = rounds
        self._settings = rounds.settings
        self._watch = SpreadWatch(context, rounds.settings.reward.rule.answer_format)
        self._round: Batch[Rollout] = Batch([])
        self._questions_used = self._updates_left = 0

    def batch(self, step: int) -> Batch[Rollout]:
        if self._updates_left:
            return replace(self._round, metrics=self._round.metrics | dict.fromkeys(TIMINGS, 0.0), rows={})
        self._round = self._rounds.sample(step, self._questions_used)
        return self._round

    def loss(self, part: Sequence[Rollout], whole: Batch[Rollout]) -> dict[str, Tensor]:
        return rollout_loss(self._policy, self._settings, part, whole.size)

    def after_step(self, row: Metrics) -> Metrics:
        if not self._updates_left:
            self._questions_used += self._settings.questions_per_step
            self._updates_left = self._settings.updates_per_round
        self._updates_left -= 1
        self._watch.observe(row)
        return {name: row[name] for name in ("reward", "kl", "length")}

    def state(self) -> Json:
        unfinished = self._round if self._updates_left else Batch([])
        return {
            "questionsUsed": self._questions_used,
            "updatesLeft": self._updates_left,
            "rollouts": [vars(rollout) for own in self._ranks.gather(unfinished.examples) for rollout in own],
            "metrics": unfinished.metrics,
        }

    def restore(self, state: Json) -> None:
        self._questions_used, self._updates_left = state["questionsUsed"], state["updatesLeft"]
        rollouts = (Rollout(**fields) for fields in state["rollouts"])
        examples = [
            replace(one, prompt=tuple(one.prompt), completion=tuple(one.completion)) for one in rollouts
        ]
        self._round = Batch(
            self._ranks.share(examples), len(examples), tokens_in(examples) | state["metrics"]
        )


def rollout_loss(
    policy: LanguageModel, settings: GRPOSettings, part: Sequence[Rollout], batch_size: int
) -> dict[str, Tensor]:
    """The share that some rollouts have in the loss of a batch of `batch_size`."""
    log_probs = policy.log_probs(part, settings.sampling.temperature)
    for rollout, own in zip(part, by_example(log_probs, part), strict=True):
        # At a round's first update the policy is still π_old.
        rollout.old_log_probs = rollout.old_log_probs or own

    def per_token(values: Callable[[Rollout], Sequence[float]]) -> Tensor:
        return log_probs.new_tensor([value for rollout in part for value in values(rollout)])

    old = per_token(lambda one: one.old_log_probs)
    weights = per_token(lambda one: one.token_weights()) / batch_size
    shares = grpo_loss(
        log_probs,
        old_log_probs=old,
        reference_log_probs=per_token(lambda one: one.reference_log_probs or one.old_log_probs),
        advantages=per_token(lambda one: [one.advantage] * len(one.completion)),
        weights=weights,
        clip_range=settings.clip_range,
        kl_coefficient=settings.kl_coefficient,
    )
    sampler_gap = (per_token(lambda one: one.sampler_log_probs) - old).abs()
    return shares | {"samplerGap": (weights * sampler_gap).sum()}

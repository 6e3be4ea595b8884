"""The methods that sample the live policy. Each round serves `updatesPerRound` optimiser steps."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mathmill.api.base import Json, Metrics
from mathmill_workloads.models.batching import deal
from mathmill_workloads.policies.rollout import Rollout, tokens_in
from mathmill_workloads.policies.rounds import TIMINGS, Rounds
from mathmill_workloads.policies.spread import SpreadWatch
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.updater import Shares

Loss = Callable[[Sequence[Rollout], Batch[Rollout]], Shares]


class Online:
    journals: Sequence[str] = ("rollouts",)

    def __init__(
        self,
        rounds: Rounds,
        loss: Loss,
        prepare: Callable[[Batch[Rollout]], Batch[Rollout]] = lambda batch: batch,
        questions_used: int = 0,
    ) -> None:
        self._workshop, self._rounds, self._loss, self._prepare = rounds.workshop, rounds, loss, prepare
        self._settings, self._ranks = self._workshop.settings, self._workshop.context.ranks
        self._watch = SpreadWatch(self._workshop.context, self._settings)
        self._round: Batch[Rollout] = Batch([])
        self._questions_used, self._updates_left = questions_used, 0

    def batch(self, step: int) -> Batch[Rollout]:
        if self._updates_left:
            return replace(self._round, metrics=self._round.metrics | dict.fromkeys(TIMINGS, 0.0), rows={})
        self._round = self._prepare(self._rounds.sample(step, self._questions_used))
        return self._round

    def loss(self, part: Sequence[Rollout], whole: Batch[Rollout]) -> Shares:
        return self._loss(part, whole)

    def after_step(self, row: Metrics) -> Metrics:
        if not row.get("staleness"):  # Otherwise the policy has moved, and the sampler was checked before.
            self._workshop.live.require_fresh(row["samplerGap"])
        if not self._updates_left:
            self._questions_used += int(row["questions"])
            self._updates_left = self._settings.updates_per_round
        self._updates_left -= 1
        self._watch.observe(row)
        # Beside a learned reward, accuracy shows whether the policy is only pleasing the scorer.
        is_by_rule = not (self._settings.reward.model or self._settings.reward.function)
        shown = ("reward", *(() if is_by_rule else ("accuracy",)), "kl", "length")
        return {name: row[name] for name in shown if name in row}

    def state(self) -> Json:
        unfinished = self._round if self._updates_left else Batch([])
        return self._workshop.identity | {
            "questionsUsed": self._questions_used,
            "updatesLeft": self._updates_left,
            "rollouts": [vars(rollout) for own in self._ranks.gather(unfinished.examples) for rollout in own],
            "metrics": unfinished.metrics,
        }

    def restore(self, state: Json) -> None:
        self._workshop.require_same_method(state)
        self._questions_used, self._updates_left = state["questionsUsed"], state["updatesLeft"]
        rollouts = (Rollout(**fields) for fields in state["rollouts"])
        examples = [
            replace(one, prompt=tuple(one.prompt), completion=tuple(one.completion)) for one in rollouts
        ]
        self._round = Batch(
            deal(examples, self._ranks), len(examples), tokens_in(examples) | state["metrics"]
        )

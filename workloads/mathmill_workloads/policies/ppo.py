"""PPO. It maximises the mean, over outputs, of

    (1/|o|) Σ_t min(ρ·A_t, clip(ρ, 1−ε, 1+ε)·A_t)

A_t is estimated by GAE from a value model V and the rewards r_t = r·[t is last] − β·log(π_old/π_ref).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from mathmill.api.base import Metrics
from mathmill.api.kinds.policy import PPO, PolicyRunSettings
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.scoring_model import ScoringModel
from mathmill_workloads.policies.grpo_loss import clipped, ratio_of
from mathmill_workloads.policies.online import Online
from mathmill_workloads.policies.rollout import (
    Rollout,
    by_example,
    importance,
    old_log_probs,
    per_token,
    reference_log_probs,
    sampler_gap,
)
from mathmill_workloads.policies.rounds import Rounds
from mathmill_workloads.policies.workshop import Workshop
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.training.learner import Learner
from mathmill_workloads.training.loop import Critic
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.updater import Shares

VALUE_RATE_FACTOR = 10


def estimate(rollout: Rollout, values: Sequence[float], beta: float, settings: PPO) -> None:
    """Turns its reward into an advantage and a return for each token. A tool's tokens are no actions."""
    reward, reference = rollout.advantages()[-1], rollout.reference_log_probs or rollout.sampler_log_probs
    advantages, advantage, next_value = [0.0] * len(values), 0.0, 0.0
    for at in sorted(set(range(len(values))) - set(rollout.from_tools), reverse=True):
        reward -= beta * (rollout.sampler_log_probs[at] - reference[at])
        delta = reward + settings.discount * next_value - values[at]
        advantages[at] = advantage = delta + settings.discount * settings.gae_lambda * advantage
        reward, next_value = 0.0, values[at]
    rollout.advantage = advantages
    rollout.returns = [advantage + value for advantage, value in zip(advantages, values, strict=True)]


def ppo_loss(
    policy: LanguageModel, settings: PolicyRunSettings, part: Sequence[Rollout], whole: Batch[Rollout]
) -> Shares:
    log_probs, epsilon = policy.log_probs(part, settings.sampling.temperature), settings.clip_range
    old = old_log_probs(log_probs, part, settings.updates_per_round)
    advantages = per_token(log_probs, part, Rollout.advantages)
    surrogate, is_clipped = clipped(
        ratio_of(log_probs, old), advantages * importance(old, part), epsilon, epsilon
    )
    kl = old - reference_log_probs(old, part)
    figures = {"loss": -surrogate, "kl": kl, "clipRate": is_clipped, "samplerGap": sampler_gap(old, part)}
    return {name: _share(values, part, whole) for name, values in figures.items()}


def value_loss(model: ScoringModel, part: Sequence[Rollout], whole: Batch[Rollout]) -> Shares:
    values = values_of(model, part)
    return {"loss": _share((values - per_token(values, part, lambda one: one.returns)) ** 2 / 2, part, whole)}


def values_of(model: ScoringModel, part: Sequence[Rollout]) -> Tensor:
    """V before each token of the outputs."""
    places = [range(len(one.prompt) - 1, len(one.inputs)) for one in part]
    return model.scores([one.inputs for one in part], places)


def run(context: StepContext) -> Metrics:
    settings = context.settings(PolicyRunSettings)
    with Workshop(context, settings) as workshop:
        steps, rounds = workshop.steps_for(len(workshop.problems)), Rounds(workshop)
        rate = settings.ppo.value_learning_rate or VALUE_RATE_FACTOR * settings.optimizer.learning_rate
        # It starts from the policy, whose tokens it reads, whatever the reward model's are.
        model = workshop.start.load_scorer_to_train(workshop.placement, workshop.prompter.longest)
        valuer = Learner(context, model, settings.optimizer.model_copy(update={"learning_rate": rate}))
        loss = partial(ppo_loss, workshop.learner.model, settings)
        method = Online(rounds, loss, partial(_with_advantages, valuer, settings))
        return workshop.train(method, steps, Critic(valuer, partial(value_loss, model)))


@torch.no_grad()
def _with_advantages(
    valuer: Learner[ScoringModel], settings: PolicyRunSettings, batch: Batch[Rollout]
) -> Batch[Rollout]:
    def note(part: Sequence[Rollout]) -> Shares:
        values = values_of(valuer.model, part)
        for rollout, own in zip(part, by_example(values, part), strict=True):
            estimate(rollout, own, settings.kl_coefficient, settings.ppo)
        return {"value": _share(values, part, batch)}

    value = valuer.sum_over(batch.examples, note, "estimating values")["value"]
    for output in (output for row in batch.rows["rollouts"] for output in row["outputs"]):
        del output["advantage"]  # It was the reward; each token now has its own.
    return replace(batch, metrics=batch.metrics | {"value": value})


def _share(values: Tensor, part: Sequence[Rollout], whole: Batch[Rollout]) -> Tensor:
    return (per_token(values.float(), part, Rollout.token_weights) * values).sum() / whole.size

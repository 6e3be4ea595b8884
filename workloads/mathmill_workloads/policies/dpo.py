"""DPO, on pairs of a right output o⁺ and a wrong one o⁻. The loss is the mean, over pairs, of

    −log σ(β·(h⁺ − h⁻))

where h = (1/|o|) Σ_t log(π/π_ref).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch.nn.functional import logsigmoid

from mathmill.api.base import Metrics
from mathmill.api.errors import InputError
from mathmill.api.kinds.policy import PolicyRunSettings
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.policies.offline import Offline
from mathmill_workloads.policies.rollout import Rollout, per_token
from mathmill_workloads.policies.workshop import Workshop
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.training.updater import Shares


@dataclass
class Pair(Example):
    right: Rollout
    wrong: Rollout

    @property
    def members(self) -> Sequence[Rollout]:
        return self.right, self.wrong


def dpo_loss(policy: LanguageModel, beta: float, part: Sequence[Pair], pairs: int) -> Shares:
    rollouts = [rollout for pair in part for rollout in pair.members]
    log_probs = policy.log_probs(rollouts)
    log_ratios = log_probs - per_token(log_probs, rollouts, lambda one: one.reference_log_probs)
    terms = log_ratios * per_token(log_probs, rollouts, Rollout.token_weights)
    h = torch.stack([own.sum() for own in terms.split([len(one.completion) for one in rollouts])])
    margins = beta * (h[::2] - h[1::2])
    figures = {"loss": -logsigmoid(margins), "margin": margins, "pairAccuracy": margins > 0}
    return {name: values.sum() / pairs for name, values in figures.items()}


def pairs_in(group: Sequence[Rollout]) -> list[Pair]:
    """No output is used twice."""
    right, wrong = ([one for one in group if bool(one.advantage) == is_right] for is_right in (True, False))
    return [Pair(one.prompt, one.completion, one, other) for one, other in zip(right, wrong, strict=False)]


def run(context: StepContext) -> Metrics:
    settings = context.settings(PolicyRunSettings)
    with Workshop(context, settings) as workshop:
        method = Offline(
            workshop,
            pairs_in,
            lambda part, whole: dpo_loss(workshop.learner.model, settings.dpo.beta, part, whole.size),
            needs="both a right answer and a wrong one",
            counts_all=False,
        )
        steps, learner = workshop.steps_for(len(method.usable)), workshop.learner
        # There a pair takes two passes, which a rank with no pair left could not keep in step with.
        if learner.updater.divides_weights and not learner.model.is_fast:
            raise InputError(f"dpo needs spec.compute.zero of 1 or 2 here, since {learner.model.obstacle}")
        return workshop.train(method, steps)

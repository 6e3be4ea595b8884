"""RFT and Online RFT: fine-tuning on the outputs that are right. The gradient is the mean, over outputs, of

    (1/|o|) Σ_t c·∇log π

where c is 1 for a right output, and else 0.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mathmill.api.base import Metrics
from mathmill.api.kinds.policy import PolicyRunSettings
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.policies.live import PROBE_OUTPUTS
from mathmill_workloads.policies.offline import Offline
from mathmill_workloads.policies.online import Online
from mathmill_workloads.policies.rollout import Rollout, importance, per_token
from mathmill_workloads.policies.rounds import Rounds
from mathmill_workloads.policies.workshop import Workshop
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.updater import Shares


def rft_loss(policy: LanguageModel, part: Sequence[Rollout], outputs: int, temperature: float) -> Shares:
    log_probs = policy.log_probs(part, temperature)
    weights = per_token(log_probs, part, Rollout.token_weights) * importance(log_probs, part)
    return {"loss": -(weights * log_probs).sum() / outputs}


def right_ones(rollouts: Sequence[Rollout]) -> list[Rollout]:
    """The others have no gradient, so they are never computed."""
    return [rollout for rollout in rollouts if rollout.advantage]


def run(context: StepContext) -> Metrics:
    settings = context.settings(PolicyRunSettings)
    temperature = settings.sampling.temperature if settings.method == "onlineRft" else 1
    with Workshop(context, settings) as workshop:

        def loss(part: Sequence[Rollout], whole: Batch[Rollout]) -> Shares:
            return rft_loss(workshop.learner.model, part, whole.size, temperature)

        if settings.method == "rft":
            stored = Offline(workshop, right_ones, loss, needs="a right answer", counts_all=True)
            return workshop.train(stored, workshop.steps_for(len(stored.usable)))
        steps = workshop.steps_for(len(workshop.problems))
        return workshop.train(Online(Rounds(workshop), loss, partial(_only_right, workshop)), steps)


def _only_right(workshop: Workshop, batch: Batch[Rollout]) -> Batch[Rollout]:
    # None may be right, so the sampler is compared with the policy on some of each rank's, right or not.
    gap = workshop.live.gap_over(batch.examples[:PROBE_OUTPUTS])
    return replace(batch, examples=right_ones(batch.examples), metrics=batch.metrics | {"samplerGap": gap})

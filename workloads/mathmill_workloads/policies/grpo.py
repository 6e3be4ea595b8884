"""GRPO: the live policy's outputs, each weighed against the others of its group."""

from functools import partial

from mathmill.api.base import Metrics
from mathmill.api.kinds.grpo import GRPOStepSettings
from mathmill_workloads.policies.grpo_loss import grpo_loss, step_advantages
from mathmill_workloads.policies.online import Online
from mathmill_workloads.policies.rounds import Rounds
from mathmill_workloads.policies.workshop import Workshop
from mathmill_workloads.runtime.context import StepContext


def run(context: StepContext) -> Metrics:
    settings = context.settings(GRPOStepSettings)
    with Workshop(context, settings) as workshop:
        steps = workshop.steps_for(len(workshop.problems))
        rounds = Rounds(
            workshop,
            partial(step_advantages, scale=settings.scale_advantages),
            supervision=settings.supervision,
            spare_batches=settings.dynamic_sampling,
        )
        # An iteration goes on through the problems from the furthest that the one before could reach.
        batches = -(-steps // settings.updates_per_round) * (1 + settings.dynamic_sampling)
        used = settings.iteration * batches * settings.questions_per_step
        method = Online(rounds, partial(grpo_loss, workshop.learner.model, settings), questions_used=used)
        return workshop.train(method, steps)

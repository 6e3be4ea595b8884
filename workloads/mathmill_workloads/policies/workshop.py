"""What every method of training a policy works with. Each model is loaded when it is first needed."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from statistics import fmean

import torch

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import InputError
from mathmill.api.policies import PolicySettings
from mathmill.api.proofs import Isabelle
from mathmill_workloads.distributed.group import join
from mathmill_workloads.judging import Judge
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.lora import adapters_off, add_adapters
from mathmill_workloads.policies.live import LivePolicy
from mathmill_workloads.policies.rollout import Rollout, by_example
from mathmill_workloads.prompting.prompter import Prompter
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.training.learner import Learner
from mathmill_workloads.training.loop import Critic, Trainer
from mathmill_workloads.training.method import Method


class Workshop(ExitStack):
    def __init__(self, context: StepContext, settings: PolicySettings) -> None:
        super().__init__()
        self.context, self.settings = context, settings
        self.placement = join(context, settings.precision)
        context.report_activity("loading the model")
        self.start = ModelFolder(context.input("policy"))
        self.prompter = Prompter(self.start, settings.prompt, settings.sampling.max_tokens, settings.mode)
        self.problems, self._held_out = (
            [problem for dataset in context.inputs(role) for problem in self.prompter.read(dataset)]
            for role in ("problems", "held-out")
        )
        if seen := {one.question for one in self._held_out} & {one.question for one in self.problems}:
            context.warn("held-out", f"{len(seen)} of the questions in spec.heldOut are trained on too")
        self.identity: Json = settings.model_dump(include={"method", "lora"}, exclude_none=True)

    def steps_for(self, questions: int) -> int:
        settings = self.settings
        one_pass = math.ceil(questions / settings.questions_per_step) * settings.updates_per_round
        if settings.optimizer.warmup_steps > (steps := settings.steps or one_pass):
            raise InputError(f"spec.optimizer.warmupSteps is more than the run's {steps} steps")
        return steps

    @cached_property
    def learner(self) -> Learner[LanguageModel]:
        context, settings, longest = self.context, self.settings, self.prompter.longest
        if settings.lora is None:
            return Learner(context, self.start.load_to_train(self.placement, longest), settings.optimizer)
        model, adaptation = self.start.load_to_adapt(
            self.placement, longest, settings.lora, context.description.seed
        )
        return Learner(context, model, settings.optimizer, adaptation)

    @cached_property
    def judge(self) -> Judge:
        settings = self.settings
        return self.enter_context(
            Judge(
                self.context, settings.mode, settings.reward.rule.answer_format, settings.programs, Isabelle()
            )
        )

    @cached_property
    def live(self) -> LivePolicy:
        temperature = self.settings.sampling.temperature
        return self.enter_context(
            LivePolicy(self.learner, lambda: self._whole_policy, self.prompter, self.judge, temperature)
        )

    def add_reference_log_probs(self, examples: Sequence[Example], temperature: float) -> None:
        """To the rollouts among this rank's examples. Every rank must call it."""
        if reference := self._reference:
            with adapters_off(reference.network):
                self.context.together(lambda: self._score(reference, examples, temperature))

    def train[ExampleT: Example](
        self, method: Method[ExampleT], steps: int, critic: Critic[ExampleT] | None = None
    ) -> Metrics:
        if self._held_out:
            self.judge.prepare(self._held_out)
        trainer = Trainer(self.learner, method, self.start, critic, lambda step: self._measure(step, steps))
        return trainer.train(steps)

    def require_same_method(self, state: Json) -> None:
        for name in ("method", "lora"):
            if state.get(name) != self.identity.get(name):
                raise InputError(f"spec.{name} must be as it was in the run in spec.resumeFrom")

    @cached_property
    def _whole_policy(self) -> LanguageModel:
        """Ranks sample and score at their own pace, so each needs a whole model."""
        if not self.learner.updater.divides_weights:
            return self.learner.model
        model = self._copy_of(self.start)
        if self.settings.lora:
            add_adapters(model.network, self.settings.lora, self.context.description.seed)
        return model

    @cached_property
    def _reference(self) -> LanguageModel | None:
        if not self.context.given("reference"):
            return None
        if self.settings.lora:
            return self._whole_policy
        return self._copy_of(ModelFolder(self.context.input("reference")))

    def _copy_of(self, folder: ModelFolder) -> LanguageModel:
        # Rounded just as the policy's weights are, so that equal ones give a KL of exactly 0.
        weights = self.placement.dtype if self.placement.is_shared else torch.float32
        return folder.load(self.placement, self.prompter.longest, weights)

    @torch.no_grad()
    def _score(self, reference: LanguageModel, examples: Sequence[Example], temperature: float) -> None:
        # Cut just as the update will be, so that equal weights give a KL of exactly 0, not rounding noise.
        parts = self.learner.micro_batches(examples)
        for number, part in enumerate(parts, 1):
            self.context.raise_if_stopping()
            self.context.report_activity(f"scoring with the reference {number}/{len(parts)}")
            rollouts = [one for example in part for one in example.members if isinstance(one, Rollout)]
            log_probs = by_example(reference.log_probs(rollouts, temperature), rollouts)
            for rollout, own in zip(rollouts, log_probs, strict=True):
                rollout.reference_log_probs = own

    def _measure(self, step: int, steps: int) -> Metrics:
        pace = self.settings.held_out
        if pace is None or (step % (pace.every or math.ceil(steps / 10)) and step != steps):
            return {}
        with self.live.up_to_date():
            solved = self.live.solver.solve(self._held_out, [[0]] * len(self._held_out), temperature=0)
        return {"heldOutAccuracy": fmean(solution.verdict.correct for (solution,) in solved)}

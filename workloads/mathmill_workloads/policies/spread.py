"""Notices when rewards have stopped telling outputs apart, and works out why."""

from statistics import fmean

from mathmill.api.base import Metrics
from mathmill.api.policies import PolicySettings
from mathmill_workloads.runtime.context import StepContext

PATIENCE = 3


class SpreadWatch:
    def __init__(self, context: StepContext, settings: PolicySettings) -> None:
        self._context, self._settings = context, settings
        self._flat: list[Metrics] = []

    def observe(self, step: Metrics) -> None:
        # A lone output has no spread, and needs none.
        if step["spreadRate"] or (self._settings.group_size == 1 and step["reward"]):
            self._flat.clear()
        elif len(self._flat) < PATIENCE:
            self._flat.append(step)
            if len(self._flat) == PATIENCE:
                span = f"steps {self._flat[0]['step']} to {step['step']}"
                self._context.warn("spread", f"No group had any reward spread in {span}: {self._cause()}")

    def _cause(self) -> str:
        cut_off, unanswered, right = (
            fmean(step[name] for step in self._flat) for name in ("cutOffRate", "noAnswerRate", "accuracy")
        )
        if cut_off > 0.5:
            return f"{cut_off:.0%} of outputs were cut off. Raise spec.sampling.maxTokens, or ask for brevity"
        if unanswered > 0.5:
            answer_format = self._settings.reward.rule.answer_format
            return (
                f"{unanswered:.0%} of outputs gave no answer in the {answer_format} format. "
                "Ask for it in spec.prompt, or change spec.reward.rule.answerFormat"
            )
        if right == 0:
            return "every answer was wrong. The problems may be too hard, or the answer column the wrong one"
        if right == 1:
            return "every answer was right. The problems are too easy for this model"
        return "each question was always right or always wrong. Raise spec.groupSize or the temperature"

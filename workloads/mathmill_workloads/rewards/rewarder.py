"""An output's reward: the weighted sum of the rule's, a reward model's and a function's scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from mathmill.api.base import Json, Metrics
from mathmill.api.rewards import RewardWeights, Supervision
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.tokenizer import Tokenizer
from mathmill_workloads.problems import Problem
from mathmill_workloads.rewards.function import RewardFunction
from mathmill_workloads.rewards.model import RewardModel, Worked
from mathmill_workloads.rewards.steps import aligned_steps
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.solving import Solution

Pairs = Sequence[tuple[Problem, Solution]]


@dataclass
class Score:
    total: float
    parts: Metrics
    """`modelReward` and `functionReward`, before they are weighted."""
    rewards: list[float]
    """Of each step. With outcome supervision, the output is one."""
    ends: list[int]
    """The place of each step's last token."""
    steps: Sequence[str] = ()

    def row(self, advantages: Sequence[float]) -> Json:
        """`advantages` are those of each step's tokens."""
        row: Json = {"reward": self.total} | self.parts | ({"advantage": advantages[0]} if advantages else {})
        steps = [
            {"text": text, "end": end, "reward": reward, "advantage": advantage}
            for text, end, reward, advantage in zip(
                self.steps, self.ends, self.rewards, advantages, strict=False
            )
        ]
        return row | ({"steps": steps} if steps else {})


class Rewarder:
    def __init__(
        self,
        context: StepContext,
        weights: RewardWeights,
        supervision: Supervision | None,
        placement: Placement,
        tokenizer: Tokenizer,
    ) -> None:
        self._context, self._weights, self._tokenizer = context, weights, tokenizer
        self._function = RewardFunction(context.input("reward-function")) if weights.function else None
        self._model = (
            RewardModel(context, context.input("reward-model"), placement) if weights.model else None
        )
        self._by_step = self._model and (supervision or self._model.stepping.supervision) == "process"

    def score(self, pairs: Pairs) -> list[Score]:
        scores = []
        for _, solution in pairs:
            reward = self._weights.rule.weight * solution.verdict.correct
            scores.append(Score(reward, {}, [reward], [len(solution.output.tokens) - 1]))
        if self._function and self._weights.function:
            self._add_function(self._function, self._weights.function.weight, pairs, scores)
        if self._model and self._weights.model:
            self._add_model(self._model, self._weights.model.weight, pairs, scores)
        return scores

    def _add_function(
        self, function: RewardFunction, weight: float, pairs: Pairs, scores: list[Score]
    ) -> None:
        context = self._context

        def call(pair: tuple[Problem, Solution]) -> float:
            context.raise_if_stopping()
            context.report_activity("calling the reward function")
            return function(*pair)

        shares = context.together(lambda: list(map(call, context.ranks.share(pairs))))
        for score, value in zip(scores, (value for share in shares for value in share), strict=True):
            score.parts["functionReward"] = value
            score.total = score.rewards[0] = score.total + weight * value

    def _add_model(self, model: RewardModel, weight: float, pairs: Pairs, scores: list[Score]) -> None:
        worked = []
        for (problem, solution), score in zip(pairs, scores, strict=True):
            output = solution.output
            if self._by_step:
                score.steps, score.ends = aligned_steps(
                    self._tokenizer, output.tokens, model.stepping.step_separators
                )
            worked.append(
                Worked(problem.question, score.steps or model.steps_of(output.text), output.cut_off)
            )
        for score, chances in zip(scores, model.chances(worked), strict=True):
            score.parts["modelReward"] = least = min(chances)
            score.rewards = [weight * chance for chance in (chances if self._by_step else [least])]
            # The rule and the function judge the whole output, so theirs falls on its last step.
            score.rewards[-1] += score.total
            score.total += weight * least

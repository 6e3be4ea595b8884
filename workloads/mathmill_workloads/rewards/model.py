"""A reward model: what it reads, and the chance that it gives each step of being good."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from typing import NamedTuple

import torch
from torch import Tensor

from mathmill.api.generation import QUESTION
from mathmill.api.kinds.reward_model import Stepping
from mathmill_workloads.models.architectures import obstacle_to_fast_path
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.scoring_model import ScoringModel
from mathmill_workloads.models.tokenizer import Tokenizer
from mathmill_workloads.rewards.steps import split_steps
from mathmill_workloads.runtime.context import Input, StepContext

STEPPING_FILE = "reward.json"
UNSTATED_CONTEXT = 32_768


class Worked(NamedTuple):
    """A solution as text, so that the policy's tokenizer does not matter. For an outcome, it is one step."""

    question: str
    steps: Sequence[str]
    cut_off: bool = False


@dataclass
class Reading(Example):
    places: Sequence[int]
    """Of each step's last token, in `inputs`."""

    @property
    def inputs(self) -> tuple[int, ...]:
        return self.prompt + self.completion

    def within(self, limit: float) -> "Reading":
        """The steps that end among the first `limit` tokens."""
        return self.first(bisect_left(self.places, limit))

    def first(self, steps: int) -> "Reading":
        """What follows those steps is dropped, since their scores cannot depend on it."""
        places = self.places[:steps]
        return Reading(self.prompt, self.inputs[len(self.prompt) : max(places, default=0) + 1], places)


def limit_of(folder: ModelFolder) -> int:
    return folder.context_length or UNSTATED_CONTEXT


def steps_in(text: str, stepping: Stepping) -> list[str]:
    return split_steps(text, stepping.step_separators) if stepping.supervision == "process" else [text]


def readings_of(tokenizer: Tokenizer, solutions: Sequence[Worked]) -> list[Reading]:
    """Steps are encoded apart, so that none's score depends on the next. A finished output ends in EOS."""
    if not solutions:
        return []
    questions = list(dict.fromkeys(solution.question for solution in solutions))
    form = QUESTION if tokenizer.is_chat else QUESTION + "\n"
    prompts = dict(zip(questions, tokenizer.encode_prompts([form] * len(questions), questions), strict=True))
    encoded = iter(tokenizer.encode_written([step for solution in solutions for step in solution.steps]))
    readings = []
    for solution in solutions:
        prompt, steps = prompts[solution.question], list(islice(encoded, len(solution.steps)))
        if not solution.cut_off and tokenizer.eos is not None:
            steps[-1] += (tokenizer.eos,)
        places = [len(prompt) + length - 1 for length in accumulate(map(len, steps))]
        readings.append(Reading(prompt, tuple(chain.from_iterable(steps)), places))
    return readings


def logits_of(model: ScoringModel, readings: Sequence[Reading]) -> Tensor:
    """Of every step, in order."""
    return model.scores([one.inputs for one in readings], [one.places for one in readings])


def chances_of(model: ScoringModel, readings: Sequence[Reading]) -> list[list[float]]:
    chances = iter(logits_of(model, readings).double().sigmoid().tolist())
    return [list(islice(chances, len(one.places))) for one in readings]


class RewardModel:
    def __init__(self, context: StepContext, given: Input, placement: Placement) -> None:
        self._context, self._folder = context, ModelFolder(given)
        self.stepping = Stepping.model_validate_json((given.folder / STEPPING_FILE).read_bytes())
        self._limit = limit_of(self._folder)
        self._model = self._folder.load_scorer(placement, 1)

    def steps_of(self, text: str) -> list[str]:
        return steps_in(text, self.stepping)

    def chances(self, solutions: Sequence[Worked]) -> list[list[float]]:
        """For each step. A solution's own is the least of them. Ranks share the work; each gets it all."""
        context = self._context
        shares = context.together(lambda: self._chances_here(context.ranks.share(solutions)))
        found = [chances for share in shares for chances in share]
        missing = [len(one.steps) - len(own) for one, own in zip(solutions, found, strict=True)]
        if any(missing):
            message = f"{self._folder.label} reads at most {self._limit} tokens. Steps beyond that score 0"
            context.warn("reward length", message)
        return [own + [0.0] * count for own, count in zip(found, missing, strict=True)]

    @torch.no_grad()
    def _chances_here(self, solutions: Sequence[Worked]) -> list[list[float]]:
        context, found = self._context, dict[int, list[float]]()
        readings = [one.within(self._limit) for one in readings_of(self._folder.tokenizer, solutions)]
        # Equal outputs must get the very same score, or rounding would give them different advantages.
        distinct = {(one.inputs, tuple(one.places)): one for one in readings if one.places}
        longest = max((len(one.inputs) for one in distinct.values()), default=0)
        if self._model.is_fast and obstacle_to_fast_path(self._model.network, longest):
            self._model = self._folder.load_scorer(self._model.placement, longest)
        budget = context.description.compute.micro_batch_tokens
        parts = self._model.micro_batches(list(distinct.values()), budget) if distinct else []
        for number, part in enumerate(parts, 1):
            context.raise_if_stopping()
            context.report_activity(f"scoring with the reward model {number}/{len(parts)}")
            found.update(zip(map(id, part), chances_of(self._model, part), strict=True))
        return [found[id(distinct[one.inputs, tuple(one.places)])] if one.places else [] for one in readings]

"""Trains a reward model: binary cross-entropy at the last token of each labelled step."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import InputError
from mathmill.api.kinds.reward_model import RewardModelSettings, Stepping
from mathmill_workloads.distributed.group import join
from mathmill_workloads.evaluation.report import REPORT_FILE
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.prefix_tree import Indices
from mathmill_workloads.models.scoring_model import ScoringModel
from mathmill_workloads.rewards.lessons import Facts, Lesson, Lessons
from mathmill_workloads.rewards.model import STEPPING_FILE, chances_of, logits_of
from mathmill_workloads.rewards.report import Scored, figures_of, headline_of
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.training.learner import Learner
from mathmill_workloads.training.loop import Trainer
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.updater import Shares

# Held-out questions that a rank scores between two looks for a request to stop.
_QUESTIONS_AT_ONCE = 16


def run(context: StepContext) -> Metrics:
    settings = context.settings(RewardModelSettings)
    placement = join(context, settings.precision)
    start = ModelFolder(context.input("previous" if context.given("previous") else "model"))
    lessons = Lessons(context, settings, start)
    order = Order(lessons.training, settings, context.description.seed)
    if settings.optimizer.warmup_steps > order.steps:
        raise InputError(f"the reward model's optimizer.warmupSteps is more than its {order.steps} steps")
    if not len(lessons.held_out):
        context.warn("held out", "no labelled question is held out, so the reward model was not measured")
    context.report_activity("loading the model")
    learner = Learner(context, start.load_scorer_to_train(placement, lessons.longest), settings.optimizer)
    headline = Trainer(learner, RewardLearning(learner, lessons, order), start).train(order.steps)
    figures = figures_of(_held_out_scores(learner, lessons), settings.supervision)
    if context.ranks.leads:
        stepping = Stepping(supervision=settings.supervision, step_separators=settings.step_separators)
        report = {
            "supervision": settings.supervision,
            "training": lessons.counts,
            "leftOut": lessons.left_out,
        }
        _write(context, "reward-model", STEPPING_FILE, stepping.model_dump())
        _write(context, "report", REPORT_FILE, report | {"heldOut": figures})
    return headline_of(figures) | headline


class Order:
    """Each pass holds every solution once. Several of a question stay together, to share its prefix."""

    def __init__(self, facts: Facts, settings: RewardModelSettings, seed: int) -> None:
        self._facts, self._size, self._seed = facts, settings.batch_size, seed
        self._end = max(1, round(settings.epochs * len(facts)))
        self.steps = math.ceil(self._end / self._size)
        self._pass = lru_cache(maxsize=2)(self._shuffled)

    def batch(self, step: int) -> Facts:
        positions = range(step * self._size, min(self._end, (step + 1) * self._size))
        count = len(self._facts)
        return self._facts[[self._pass(position // count)[position % count] for position in positions]]

    def epochs(self, steps: int) -> float:
        return min(self._end, steps * self._size) / len(self._facts)

    def _shuffled(self, epoch: int) -> Indices:
        random = np.random.default_rng([self._seed, epoch])
        rows = random.permutation(len(self._facts))
        rows = rows[self._facts["question"][rows].argsort(kind="stable")]
        questions = self._facts["question"][rows]
        within = np.arange(len(rows)) - questions.searchsorted(questions)
        # A batch then holds at least as many questions as solutions of each.
        bundles = np.cumsum(within % math.isqrt(self._size) == 0) - 1
        shuffled: Indices = rows[random.permutation(bundles[-1] + 1)[bundles].argsort(kind="stable")]
        return shuffled


class RewardLearning:
    journals: Sequence[str] = ()

    def __init__(self, learner: Learner[ScoringModel], lessons: Lessons, order: Order) -> None:
        self._ranks, self._model = learner.context.ranks, learner.model
        self._lessons, self._order = lessons, order

    def batch(self, step: int) -> Batch[Lesson]:
        chosen = self._order.batch(step)
        labels = int(chosen["labels"].sum())
        figures: Metrics = {
            "tokens": int(chosen["tokens"].sum()),
            "solutions": len(chosen),
            "labels": labels,
            "epochs": self._order.epochs(step + 1),
        }
        own = np.array_split(chosen, self._ranks.count)[self._ranks.index]
        return Batch(self._lessons.read(own), labels, figures)

    def loss(self, part: Sequence[Lesson], whole: Batch[Lesson]) -> Shares:
        logits = logits_of(self._model, part)
        targets = logits.new_tensor([target for lesson in part for target in lesson.targets])
        return {"loss": binary_cross_entropy_with_logits(logits, targets, reduction="sum") / whole.size}

    def after_step(self, row: Metrics) -> Metrics:
        speed = row["tokens"] / row["seconds"]
        return {"loss": row["loss"], "epochs": row["epochs"], "tokensPerSecond": speed}

    def state(self) -> Json:
        return {}

    def restore(self, state: Json) -> None:
        """The step alone says where the order is."""


def _held_out_scores(learner: Learner[ScoringModel], lessons: Lessons) -> Iterator[list[Scored]]:
    """Those of one question at a time."""
    context, facts = learner.context, np.sort(lessons.held_out, order=["question", "row"])
    firsts = [*np.unique(facts["question"], return_index=True)[1], len(facts)]
    stride = _QUESTIONS_AT_ONCE * context.ranks.count
    for at in range(0, len(firsts) - 1, stride):
        context.together(context.raise_if_stopping)
        edges = firsts[at : at + stride + 1]
        own = np.array_split(facts[edges[0] : edges[-1]], context.ranks.count)[context.ranks.index]
        activity = f"scoring held-out questions {at:,}/{len(firsts) - 1:,}, pass"
        shares = context.ranks.gather(_scored(learner, lessons.read(own), activity))
        scored = [one for share in shares for one in share]
        yield from (scored[first - edges[0] : end - edges[0]] for first, end in pairwise(edges))


@torch.no_grad()
def _scored(learner: Learner[ScoringModel], lessons: Sequence[Lesson], activity: str) -> list[Scored]:
    chances: dict[int, list[float]] = {}

    def score(part: Sequence[Lesson]) -> Shares:
        chances.update(zip(map(id, part), chances_of(learner.model, part), strict=True))
        return {}

    learner.sum_over(lessons, score, activity)
    return [Scored(chances[id(one)], one.targets, one.outcome) for one in lessons]


def _write(context: StepContext, output: str, name: str, content: Json) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False)
    (context.output(output) / name).write_text(text + "\n", encoding="utf-8")

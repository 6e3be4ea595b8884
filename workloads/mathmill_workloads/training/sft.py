"""Supervised fine-tuning: the loss falls only on the tokens that the model should write."""

import json
from collections.abc import Sequence

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import InputError
from mathmill.api.kinds.sft import STEPS, SFTStepSettings
from mathmill_workloads.distributed.group import join
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.tokens.chat import add_template
from mathmill_workloads.tokens.stored import StoredFiles
from mathmill_workloads.training.learner import Learner
from mathmill_workloads.training.loop import Trainer
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.packing import Packing
from mathmill_workloads.training.sample_sets import Sample, SampleSets
from mathmill_workloads.training.state import POSITION
from mathmill_workloads.training.updater import Shares

# Beyond this, a run that states no length has surely been given too little data for the paper's.
MOST_UNSTATED_EPOCHS = 10


def run(context: StepContext) -> Metrics:
    settings = context.settings(SFTStepSettings)
    placement = join(context, settings.precision)
    context.report_activity("loading the model")
    start = ModelFolder(context.input("model"))
    samples = SampleSets(context, settings.context_length)
    start.require_context(longest := int(samples.lengths.max()))
    packing = Packing(samples.lengths, settings.batch_tokens, context.description.seed, settings.epochs)
    steps = _steps_to_the_end(context, samples, packing) if settings.epochs else settings.steps or STEPS
    if settings.optimizer.warmup_steps > steps:
        raise InputError(f"spec.optimizer.warmupSteps is more than the run's {steps} steps")
    epochs = steps * settings.batch_tokens / samples.lengths.sum()
    if not (settings.steps or settings.epochs) and epochs > MOST_UNSTATED_EPOCHS:
        context.warn("epochs", f"{steps} steps are {epochs:,.0f} passes over the samples. Set spec.epochs")
    learner = Learner(context, start.load_to_train(placement, longest), settings.optimizer)
    headline = Trainer(learner, FineTuning(context, learner.model, samples, packing), start).train(
        steps, settings.until
    )
    if context.ranks.leads:
        add_template(context.input("tokenizer").folder, context.output("model"))
    return headline


def _steps_to_the_end(context: StepContext, samples: SampleSets, packing: Packing) -> int:
    """A branch counts on from its checkpoint, whose batches may have had another size."""
    for earlier in context.given("checkpoint"):
        position = json.loads(StoredFiles(context.store, earlier.artifact).read(POSITION))
        if not (more := packing.count_batches(samples.used_in(position["method"]))):
            raise InputError(f"spec.epochs must be more than {earlier.label} made")
        return int(position["step"]) + more
    return packing.count_batches(0)


class FineTuning:
    journals: Sequence[str] = ()

    def __init__(
        self, context: StepContext, model: LanguageModel, samples: SampleSets, packing: Packing
    ) -> None:
        self._ranks, self._model, self._samples, self._packing = context.ranks, model, samples, packing
        self._samples_used = 0

    def batch(self, step: int) -> Batch[Sample]:
        samples, chosen = self._samples, self._packing.batch_from(self._samples_used)
        # Dealt by length, so that ranks get like amounts of work.
        own = chosen[samples.lengths[chosen].argsort(kind="stable")][self._ranks.index :: self._ranks.count]
        trained = int(samples.trained_counts[chosen].sum())
        figures: Metrics = {
            "tokens": int(samples.lengths[chosen].sum()),
            "trainedTokens": trained,
            "samples": len(chosen),
            "epochs": (self._samples_used + len(chosen)) / len(samples.lengths),
        }
        return Batch([samples[number] for number in own], trained, figures)

    def loss(self, part: Sequence[Sample], whole: Batch[Sample]) -> Shares:
        log_probs = self._model.log_probs(part)
        trained = self._model.tensor([flag for sample in part for flag in sample.trained])
        return {"loss": -(log_probs * trained).sum() / whole.size}

    def after_step(self, row: Metrics) -> Metrics:
        self._samples_used += int(row["samples"])
        return {
            "loss": row["loss"],
            "epochs": row["epochs"],
            "tokensPerSecond": row["tokens"] / row["seconds"],
        }

    def state(self) -> Json:
        return {"samples": self._samples.identity, "samplesUsed": self._samples_used}

    def restore(self, state: Json) -> None:
        self._samples_used = self._samples.used_in(state)

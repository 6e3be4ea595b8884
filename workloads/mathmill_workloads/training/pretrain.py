"""Pretraining: the loss falls on every token of a weighted mix of sources."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import torch

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import InputError
from mathmill.api.kinds.pretrain import PretrainStepSettings
from mathmill_workloads.distributed.group import join
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.prefix_tree import Indices
from mathmill_workloads.runtime.context import StepContext, log
from mathmill_workloads.tokens.stream import TokenStream
from mathmill_workloads.training.learner import Learner
from mathmill_workloads.training.loop import Trainer
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.mixture import Mixture
from mathmill_workloads.training.updater import Shares


def run(context: StepContext) -> Metrics:
    settings = context.settings(PretrainStepSettings)
    placement = join(context, settings.precision)
    context.report_activity("loading the model")
    start = ModelFolder(context.input("model"))
    start.require_context(settings.context_length)
    model = start.load_to_train(placement, settings.context_length, random_seed=context.description.seed)
    method = Pretraining(learner := Learner(context, model, settings.optimizer), settings)
    return Trainer(learner, method, start).train(method.stage_ends[-1], settings.until)


def token_loss(model: LanguageModel, tokens: int, part: Sequence[Example]) -> Shares:
    return {"loss": -model.log_probs(part).sum() / tokens}


class Pretraining:
    journals: Sequence[str] = ()

    def __init__(self, learner: Learner[LanguageModel], settings: PretrainStepSettings) -> None:
        self._learner, self._context, self._settings = learner, learner.context, settings
        sources = [given.artifact for given in self._context.given("tokens")]
        store, seed = self._context.store, self._context.description.seed
        # By digest, in the order of `settings.names`.
        self._streams = {source.digest: TokenStream(store, source, seed) for source in sources}
        if len(self._streams) < len(sources):
            raise InputError(f"two of the sources {', '.join(settings.names)} hold the same documents")
        self._mixture = self._next_mixture = Mixture()
        self._held_out: Metrics = {}
        self._is_first_batch = True
        self.stage_ends = list(accumulate(stage.steps for stage in settings.stages))

    def batch(self, step: int) -> Batch[Example]:
        settings, length = self._settings, self._settings.context_length
        stage = sum(step >= end for end in self.stage_ends)
        weights = dict(zip(self._streams, settings.stages[stage].weights, strict=True))
        places, self._next_mixture = self._mixture.draw(weights, settings.sequences, length)
        # A sequence's last token is only predicted, so the next one begins with it.
        examples = [
            _example(self._streams[source].read(start, length + 1))
            for source, start in self._context.ranks.share(places)
        ]
        # A branch may bring new sources.
        unmeasured = [name for name in settings.names if f"heldOutLossAtStart/{name}" not in self._held_out]
        at_start = (
            self._measure("heldOutLossAtStart", unmeasured) if unmeasured and self._is_first_batch else {}
        )
        self._held_out, self._is_first_batch = self._held_out | at_start, False
        figures: Metrics = {"tokens": len(places) * length, "stage": stage + 1}
        return Batch(examples, len(places) * length, figures | at_start)

    def loss(self, part: Sequence[Example], whole: Batch[Example]) -> Shares:
        return token_loss(self._learner.model, whole.size, part)

    def after_step(self, row: Metrics) -> Metrics:
        self._mixture, step = self._next_mixture, int(row["step"])
        used, sources = self._mixture.used, Metrics()
        for name, (digest, stream) in zip(self._settings.names, self._streams.items(), strict=True):
            sources[f"share/{name}"] = used[digest] / sum(used.values())
            sources[f"epochs/{name}"] = used[digest] / stream.size
        every = self._settings.held_out.every or -(-self.stage_ends[-1] // 10)
        if step % every == 0 or step in (*self.stage_ends, self._settings.until):
            row |= (measured := self._measure("heldOutLoss", self._settings.names))
            self._held_out |= measured
        row |= sources
        return (
            {"loss": row["loss"], "tokensPerSecond": row["tokens"] / row["seconds"]}
            | self._held_out
            | sources
        )

    def state(self) -> Json:
        batch = self._settings.sequences * self._settings.context_length
        return {"batchTokens": batch, "mixture": self._mixture._asdict(), "heldOut": self._held_out}

    def restore(self, state: Json) -> None:
        if state["batchTokens"] != self.state()["batchTokens"]:
            raise InputError(
                f"a batch must hold {state['batchTokens']} tokens, as in the run in spec.resumeFrom"
            )
        self._mixture = Mixture(**state["mixture"])
        names = self._settings.names
        self._held_out = {
            key: loss for key, loss in state["heldOut"].items() if key.partition("/")[2] in names
        }

    @torch.no_grad()
    def _measure(self, title: str, names: list[str]) -> Metrics:
        settings, length, losses = self._settings, self._settings.context_length, Metrics()
        streams = dict(zip(settings.names, self._streams.values(), strict=True))
        for name in names:
            tokens = streams[name].held_out((settings.held_out.tokens or settings.sequences * length) + 1)
            if len(tokens) < 2:
                self._context.warn(
                    f"held-out {name}", f"{name} has no held-out loss: it is a single document"
                )
                continue
            starts = self._context.ranks.share(range(0, len(tokens) - 1, length))
            examples = [_example(tokens[start : start + length + 1]) for start in starts]
            score = partial(token_loss, self._learner.model, len(tokens) - 1)
            losses[f"{title}/{name}"] = self._learner.sum_over(examples, score, f"measuring {name}")["loss"]
        log.info("%s", "  ".join(f"{name} {loss:.4g}" for name, loss in losses.items()))
        return losses


def _example(tokens: Indices) -> Example:
    first, *others = tokens.tolist()
    return Example((first,), tuple(others))

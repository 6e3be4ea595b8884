"""The one training loop. A method says where batches come from and what their loss is; the rest is here."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Protocol

import torch
from torch import Tensor

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import InputError, MathmillError
from mathmill.api.training import Optimizer
from mathmill_workloads.models.language_model import ExampleT, LanguageModel
from mathmill_workloads.runtime.checkpoints import Checkpoints
from mathmill_workloads.runtime.context import StepContext, log
from mathmill_workloads.training import state


@dataclass
class Batch(Generic[ExampleT]):
    examples: list[ExampleT]
    metrics: Metrics = field(default_factory=dict)
    rows: dict[str, list[Json]] = field(default_factory=dict)
    """What to add to each of the method's journals."""


class Method(Protocol[ExampleT]):
    journals: Sequence[str]

    def batch(self, step: int) -> Batch[ExampleT]:
        """The batch that follows `step` finished steps."""

    def loss(self, part: Sequence[ExampleT], whole: Batch[ExampleT]) -> dict[str, Tensor]:
        """A micro-batch's share of `loss`, and of any other figure. The shares add up to the batch's."""

    def after_step(self, metrics: Metrics) -> Metrics:
        """Hears a finished step's figures, and picks the few to show."""

    def state(self) -> Json:
        """What the method needs to go on after the last finished step."""

    def restore(self, state: Json) -> None: ...


class Trainer(Generic[ExampleT]):
    def __init__(
        self, context: StepContext, model: LanguageModel, method: Method[ExampleT], settings: Optimizer
    ):
        self._context = context
        self._model = model
        self._method = method
        self._settings = settings
        self._parameters = list(model.network.parameters())
        groups: list[Json] = [
            {
                "params": [one for one in self._parameters if one.ndim > 1],
                "weight_decay": settings.weight_decay,
            },
            {"params": [one for one in self._parameters if one.ndim <= 1], "weight_decay": 0.0},
        ]
        self._optimizer = torch.optim.AdamW(groups, betas=(settings.beta1, settings.beta2), fused=True)
        self._step = 0

    def train(self, steps: int) -> Metrics:
        """Trains until `steps` steps are done, from wherever this step or its `resumeFrom` stopped."""
        context = self._context
        checkpoints = Checkpoints(context, ["metrics", *self._method.journals], self._save)
        if not checkpoints.restore(self._restore):
            for earlier in context.inputs("checkpoint"):
                self._restore(earlier.folder)
                if self._step >= steps:
                    raise InputError(
                        f"spec.steps must be more than the {self._step} that {earlier.label} took"
                    )
        context.report_progress(self._step, steps)
        with checkpoints.saving_on_stop():
            while self._step < steps:
                began = time.perf_counter()
                batch = self._method.batch(self._step)
                figures = self._train_step(batch) | batch.metrics
                self._step += 1
                row = {"step": self._step, "seconds": time.perf_counter() - began} | figures
                for journal, rows in ({"metrics": [row]} | batch.rows).items():
                    checkpoints.append(journal, rows)
                headline = self._method.after_step(row)
                log.info(
                    "step %d/%d  %s",
                    self._step,
                    steps,
                    "  ".join(f"{k} {v:.4g}" for k, v in headline.items()),
                )
                context.report_progress(self._step, steps, headline)
                checkpoints.advance(self._step, steps)
        context.report_activity("saving the model")
        self._save(context.output("checkpoint"))
        return context.metrics

    def _train_step(self, batch: Batch[ExampleT]) -> Metrics:
        began = time.perf_counter()
        figures = self._forward_backward(batch)
        norm = torch.nn.utils.clip_grad_norm_(self._parameters, self._settings.max_gradient_norm).item()
        if not math.isfinite(norm + figures["loss"]):
            raise MathmillError(
                f"at step {self._step + 1} the loss is {figures['loss']:g}, with a gradient of {norm:g}. "
                "Lower spec.optimizer.learningRate"
            )
        rate = self._settings.learning_rate * min(1, (self._step + 1) / max(1, self._settings.warmup_steps))
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return {
            "tokens": sum(len(example.completion) for example in batch.examples),
            **figures,
            "gradientNorm": norm,
            "learningRate": rate,
            "updateSeconds": time.perf_counter() - began,
        } | ({} if self._model.placement.on_cpu else {"peakGpuBytes": torch.cuda.max_memory_allocated()})

    def _forward_backward(self, batch: Batch[ExampleT]) -> Metrics:
        totals: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=self._model.device))
        parts = self._model.micro_batches(
            batch.examples, self._context.description.compute.micro_batch_tokens
        )
        for number, part in enumerate(parts, 1):
            self._context.raise_if_stopping()
            self._context.report_activity(f"updating {number}/{len(parts)}")
            shares = self._method.loss(part, batch)
            shares["loss"].backward()
            for name, share in shares.items():
                totals[name] += share.detach()
        return {name: total.item() for name, total in totals.items()}

    def _save(self, folder: Path) -> None:
        position = {"step": self._step, "method": self._method.state()}
        state.save(folder, self._model.network, self._optimizer, position)

    def _restore(self, folder: Path) -> None:
        position = state.read_position(folder)
        self._method.restore(position["method"])
        state.restore(folder, self._model.network, self._optimizer)
        self._step = position["step"]

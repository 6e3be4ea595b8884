"""The one training loop."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from mathmill.api.base import Metrics
from mathmill.api.errors import InputError, MathmillError
from mathmill.api.status import Progress
from mathmill_workloads.distributed.group import measure_link
from mathmill_workloads.models.backbone import Backbone, Example
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.runtime.checkpoints import Checkpoints, State
from mathmill_workloads.runtime.context import log
from mathmill_workloads.runtime.journals import rows_in
from mathmill_workloads.tracking import tracked
from mathmill_workloads.training import state
from mathmill_workloads.training.learner import Learner
from mathmill_workloads.training.method import Batch, Method
from mathmill_workloads.training.schedule import learning_rate
from mathmill_workloads.training.updater import Shares

VALUE = "value"


@dataclass
class Critic[ExampleT: Example]:
    """A second model, which learns from the same batches. It is in checkpoints, but is no output."""

    learner: Learner[Backbone]
    loss: Callable[[Sequence[ExampleT], Batch[ExampleT]], Shares]


class Trainer[ExampleT: Example](State):
    def __init__(
        self,
        learner: Learner[Backbone],
        method: Method[ExampleT],
        start: ModelFolder,
        critic: Critic[ExampleT] | None = None,
        measure: Callable[[int], Metrics] = lambda _: {},
    ) -> None:
        """`measure` gives any figures of the weights after so many steps."""
        self._context, self._learner, self._method, self._start = learner.context, learner, method, start
        self._critic, self._measure = critic, measure
        self._checkpoints = Checkpoints(self._context, ["metrics", *method.journals], self)
        self._step = 0
        self._run_id = self._context.description.fingerprint

    def train(self, steps: int, until: int | None = None) -> Metrics:
        """Goes on from wherever the run stopped, to its end or to `until`, and writes the outputs."""
        context, checkpoints, measured = self._context, self._checkpoints, Metrics()
        link = measure_link(context, self._learner.model.placement)
        self._resume(steps)
        context.report_progress(self._step, steps, link)
        with (
            tracked(context, context.description.owner or self._run_id, self._run_id) as track,
            checkpoints.saving_on_stop(),
        ):
            while self._step < (until or steps):
                at_start = {} if self._step else self._measure(0)
                began = time.perf_counter()
                batch = self._method.batch(self._step)
                figures = batch.metrics | self._update(batch, steps)
                self._step += 1
                row = {"step": self._step, "seconds": time.perf_counter() - began} | figures
                row |= {f"{name}AtStart": value for name, value in at_start.items()}
                with context.uninterrupted():  # The weights have moved on, and the position has not.
                    row |= (latest := self._measure(self._step))
                headline = self._method.after_step(row) | (measured := latest or measured)
                self._require_finite(row, self._step, steps)
                for journal, rows in ({"metrics": [row]} | batch.rows).items():
                    checkpoints.journals.append(journal, rows)
                checkpoints.position = self._step
                track(row)
                brief = "  ".join(
                    f"{name} {value:.4g}" for name, value in headline.items() if "/" not in name
                )
                log.info("step %d/%d  %s", self._step, steps, brief)
                context.report_progress(self._step, steps, headline | link)
        context.report_activity("saving the model")
        if "checkpoint" in context.description.outputs:
            checkpoints.store_as_output("checkpoint")
        self._learner.save(self._start, context.description.outputs[0])
        return context.metrics

    def write(self, folder: Path) -> None:
        method = self._method.state() | {"start": self._start.digest}
        position = {"step": self._step, "run": self._run_id, "method": method}
        state.save(folder, self._learner.updater, self._context.ranks, position)
        if self._critic:
            (folder / VALUE).mkdir()
            state.save(folder / VALUE, self._critic.learner.updater, self._context.ranks, {})

    def needed(self, folder: Path) -> Collection[str]:
        if state.read_position(folder)["method"]["start"] != self._start.digest:
            raise InputError("spec.model must be the model that the run in spec.resumeFrom started from")
        of_critic = state.needed_files(folder / VALUE, self._critic.learner.updater) if self._critic else ()
        return state.needed_files(folder, self._learner.updater) | {f"{VALUE}/{name}" for name in of_critic}

    def read(self, folder: Path) -> None:
        position = state.read_position(folder)
        self._method.restore(position["method"])
        self._step, self._run_id = position["step"], position.get("run", self._run_id)
        state.restore(folder, self._learner.updater, self._step)
        if self._critic:
            state.restore(folder / VALUE, self._critic.learner.updater, self._step)

    def _resume(self, steps: int) -> None:
        context, checkpoints = self._context, self._checkpoints
        if checkpoints.restore():
            return
        for earlier in context.given("checkpoint"):
            checkpoints.read_input(earlier.artifact)
            checkpoints.start_at(self._step)
            if self._step >= steps:
                raise InputError(
                    f"the run has {steps} steps, which must be more than the {self._step} of {earlier.label}"
                )
        # The stretch before hands on its metrics. A branch is a run of its own.
        for before in context.inputs("metrics"):
            checkpoints.journals.append("metrics", rows_in(before.folder / "metrics.jsonl"))
        if not context.given("metrics"):
            self._run_id = context.description.fingerprint

    def _update(self, batch: Batch[ExampleT], steps: int) -> Metrics:
        began, learner, critic = time.perf_counter(), self._learner, self._critic
        figures = learner.sum_over(batch.examples, lambda part: self._method.loss(part, batch), "updating")
        if critic:
            valued = critic.learner.sum_over(batch.examples, lambda part: critic.loss(part, batch), "valuing")
            figures["valueLoss"] = valued["loss"]
        self._require_finite(batch.metrics | figures, self._step + 1, steps)
        rate = learning_rate(learner.settings, self._step, steps)
        # Weights are known to be good only once they have given a finite gradient too.
        with self._checkpoints.saving_if_due():
            figures |= {"gradientNorm": learner.updater.step(rate), "learningRate": rate}
            if critic:
                value_rate = learning_rate(critic.learner.settings, self._step, steps)
                figures["valueGradientNorm"] = critic.learner.updater.step(value_rate)
            self._require_finite(figures, self._step + 1, steps)
        figures["updateSeconds"] = time.perf_counter() - began
        on_cpu = learner.model.placement.on_cpu
        return figures | ({} if on_cpu else {"peakGpuBytes": torch.cuda.max_memory_allocated()})

    def _require_finite(self, figures: Metrics, step: int, steps: int) -> None:
        broken = [f"{name} is {value:g}" for name, value in figures.items() if not math.isfinite(value)]
        if not broken:
            return
        message = f"at step {step}, {broken[0]}"
        if self._step == 0:
            raise MathmillError(f"{message}, before any update. Check the weights of {self._start.label}")
        rate = learning_rate(self._learner.settings, self._step - 1, steps)
        owner = "spec." if "model" in self._context.description.outputs else "the reward model's "
        message += f", after an update at a rate of {rate:g}. Lower {owner}optimizer.learningRate"
        # One that was written on a stop has not been put to the test until a step follows it.
        saved = self._checkpoints.latest() if "checkpoint" in self._context.description.outputs else None
        if saved and saved.position < self._step:
            self._context.rescued["checkpoint"] = saved.artifact
            self._context.progress = Progress(step=saved.position, total=steps)
            message += (
                f". To go on from step {saved.position}, name this run in spec.resumeFrom, "
                f"with `digest: {saved.artifact.digest}`"
            )
        elif self._context.given("metrics"):
            message += ". spec.resumeFrom can name a checkpoint that this run kept"
        raise MathmillError(message)

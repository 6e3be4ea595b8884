"""A model under training: its passes over a batch, in micro-batches and on every rank."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import Final

import torch
from torch import Tensor

from mathmill.api.base import Metrics
from mathmill.api.training import Optimizer
from mathmill_workloads.models.backbone import Backbone, Example
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.lora import Adaptation
from mathmill_workloads.models.recomputation import recompute_layers
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.training.updater import Shares, Updater


class Learner[ModelT: Backbone]:
    def __init__(
        self, context: StepContext, model: ModelT, settings: Optimizer, adaptation: Adaptation | None = None
    ) -> None:
        self.context, self.settings = context, settings
        self.model: Final = model
        self._adaptation, compute = adaptation, context.description.compute
        if compute.activation_checkpointing:
            recompute_layers(model.network)
        if context.ranks.is_launched:
            from mathmill_workloads.training.zero import ZeroUpdater  # DeepSpeed takes seconds to load.

            self.updater: Updater = ZeroUpdater(model, settings, compute, context.ranks)
        else:
            self.updater = Updater(model, settings)

    def micro_batches[ExampleT: Example](self, examples: Sequence[ExampleT]) -> list[list[ExampleT]]:
        """Every rank must call it."""
        # Ranks that fetch weights from each other must keep in step; the plain path makes a pass each.
        one_each = self.updater.divides_weights and not self.model.is_fast
        budget = 1 if one_each else self.context.description.compute.micro_batch_tokens
        return self.model.micro_batches(examples, budget, self.context.ranks)

    def sum_over[ExampleT: Example](
        self, examples: Sequence[ExampleT], score: Callable[[Sequence[ExampleT]], Shares], activity: str
    ) -> Metrics:
        """Each figure's sum over all ranks. With gradients on, it adds those of `loss`, and may stop."""
        context, parts = self.context, self.micro_batches(examples)
        passes = max(1, *context.ranks.gather(len(parts)))  # An empty batch has a gradient too, of zero.
        totals: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=self.model.device))
        for number in range(passes):
            if torch.is_grad_enabled():
                context.together(context.raise_if_stopping)
            context.report_activity(f"{activity} {number + 1}/{passes}")
            work = partial(score, parts[number]) if number < len(parts) else self._keep_pace
            for name, share in self.updater.run(work).items():
                totals[name] += share.detach()
        sums = Counter[str]()
        for own in context.ranks.gather({name: total.item() for name, total in totals.items()}):
            sums.update(own)
        return dict(sums)

    @torch.no_grad()
    def copy_weights_to(self, other: Backbone) -> None:
        """Only those that are trained, so the other needs adapters if this model has them."""
        targets = dict(other.network.named_parameters())
        for name, weights in self.updater.whole_weights():
            targets[name].copy_(weights)

    def plain_weights(self) -> Iterator[tuple[str, Tensor]]:
        """Every parameter, whole, in fp32 and with its adapter merged in. Every rank must take them all."""
        trained = self.updater.whole_weights()
        return self._adaptation.merged(dict(trained), self.model.device) if self._adaptation else trained

    def save(self, start: ModelFolder, output: str) -> None:
        """Every rank must call it, and the first writes."""
        context = self.context
        adapters = dict(self.updater.whole_weights()) if self._adaptation else {}
        weights = self._final_weights(adapters) if adapters or context.ranks.is_launched else None
        if context.ranks.leads:
            start.save(self.model, context.output(output), weights)
            if self._adaptation:
                self._adaptation.save(adapters, context.output(output))

    def _final_weights(self, left_out: Container[str]) -> dict[str, Tensor]:
        """What the first rank saves in place of the network's own, which are rounded, divided or unmerged."""
        leads, network = self.context.ranks.leads, self.model.network
        whole = {name: weights.cpu() for name, weights in self.plain_weights() if leads}
        # NCCL returns at once, and a rank that then ended would take its share with it.
        self.context.ranks.gather(None)
        names = {id(one): name for name, one in network.named_parameters()}
        # Tied weights have two names, and buffers are not trained.
        return {
            key: whole.get(names.get(id(one), ""), one)
            for key, one in network.state_dict(keep_vars=True).items()
            if key not in left_out
        }

    def _keep_pace(self) -> Shares:
        """For a rank with fewer micro-batches than another, whose every pass it must join."""
        return {"loss": self.model.nothing()}

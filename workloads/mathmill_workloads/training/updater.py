"""AdamW on one device. `zero.ZeroUpdater` does the same over several."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from mathmill.api.base import Json
from mathmill.api.training import Optimizer
from mathmill_workloads.models.backbone import Backbone

MOMENTS = ("exp_avg", "exp_avg_sq")
Shares = dict[str, Tensor]


class Fragment(NamedTuple):
    """The run of a flattened parameter whose fp32 weights and moments this rank holds."""

    name: str
    start: int
    length: int
    holder: Tensor
    """The optimiser's tensor in which it lies."""
    offset: int


class Updater:
    divides_weights = False

    def __init__(self, model: Backbone, settings: Optimizer) -> None:
        self._model, self._settings = model, settings
        self.parameters = {name: one for name, one in model.network.named_parameters() if one.requires_grad}
        groups: list[Json] = [
            {"params": [one for one in self.parameters.values() if (one.ndim > 1) == decays]}
            | {"weight_decay": settings.weight_decay * decays}
            for decays in (True, False)
        ]
        self.optimizer = torch.optim.AdamW(
            [group for group in groups if group["params"]], betas=(settings.beta1, settings.beta2), fused=True
        )

    def run(self, score: Callable[[], Shares]) -> Shares:
        """A forward pass and, where gradients are on, the backward pass of its `loss`."""
        shares = score()
        if torch.is_grad_enabled():
            shares["loss"].backward()
        return shares

    def step(self, rate: float) -> float:
        """Applies the gradients of all ranks, summed and clipped. Gives their norm."""
        norm = torch.nn.utils.clip_grad_norm_(self.parameters.values(), self._settings.max_gradient_norm)
        self._set_rate(rate)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return norm.item()

    def fragments(self) -> Iterator[Fragment]:
        return (Fragment(name, 0, one.numel(), one, 0) for name, one in self.parameters.items())

    def values(self, fragment: Fragment, moment: str | None = None) -> Tensor:
        """A view of a fragment's weights, or of one of their moments."""
        whole = self._state(fragment.holder)[moment] if moment else fragment.holder
        return whole.detach().view(-1).narrow(0, fragment.offset, fragment.length)

    def adopt_weights(self) -> None:
        """Makes the network use the weights that were written to the fragments. It may spoil the moments."""

    def set_steps_taken(self, steps: int) -> None:
        for fragment in self.fragments():
            self._state(fragment.holder)["step"].fill_(steps)

    def whole_weights(self) -> Iterator[tuple[str, Tensor]]:
        """Those that are trained, in fp32, one at a time. Every rank must take them all."""
        return ((name, one.detach()) for name, one in self.parameters.items())

    def _state(self, holder: Tensor) -> dict[str, Tensor]:
        state: dict[str, Tensor] = self.optimizer.state[holder]
        if not state:
            state |= {moment: torch.zeros_like(holder) for moment in MOMENTS}
            state["step"] = torch.zeros((), device=holder.device)
        return state

    def _set_rate(self, rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = rate

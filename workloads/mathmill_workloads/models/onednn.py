"""fp32 linear layers on oneDNN. PyTorch's default, MKL, is slow on few rows, and on AMD processors."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from mathmill_workloads.models.lora import adapter_of, adapters_off

_TYPICAL_ROWS = 64


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """inputs @ weight.T + bias"""
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")
    return outputs


def product_gradients(
    gradient: Tensor, inputs: Tensor | None, weight: Tensor
) -> tuple[Tensor, Tensor | None]:
    """With respect to the inputs and, if they are given, to the weight."""
    row_gradients = gradient.flatten(0, -2).contiguous()
    to_inputs = product(row_gradients, weight.t()).view(*gradient.shape[:-1], weight.shape[1])
    return to_inputs, None if inputs is None else product(row_gradients.t(), inputs.flatten(0, -2).t())


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs if context.needs_input_grad[1] else None, weight)
        return product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None]:
        bias_gradient = gradient.flatten(0, -2).sum(0) if context.needs_input_grad[2] else None
        return *product_gradients(gradient, *context.saved_tensors), bias_gradient


linear: Callable[[Tensor, Tensor, Tensor | None], Tensor] = _Linear.apply


class OneDnnLinear(nn.Linear):
    packed_weight: Tensor | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        if self.packed_weight is not None:
            return product(inputs, self.packed_weight, self.bias)
        return linear(inputs, self.weight, self.bias)


def use_onednn(network: nn.Module) -> None:
    """Switches the linear layers of an fp32 network on a CPU, where this build of PyTorch can."""
    if torch.backends.mkldnn.is_available() and platform.machine() == "x86_64":
        for module in network.modules():
            if type(module) is nn.Linear:
                module.__class__ = OneDnnLinear


@contextmanager
def packed_weights(network: nn.Module) -> Iterator[None]:
    """Lays the weights out for decoding. The copies last only this long, so they cannot go stale."""
    layers = [module for module in network.modules() if isinstance(module, OneDnnLinear)]
    try:
        for layer in layers:
            adapter = adapter_of(layer)
            weight = adapter.merged(layer.weight, adapter.A, adapter.B) if adapter else layer.weight
            layer.packed_weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)
        with adapters_off(nn.ModuleList(layers)):  # The copies hold them.
            yield
    finally:
        for layer in layers:
            layer.packed_weight = None

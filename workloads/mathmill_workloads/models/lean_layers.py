"""Llama's norm and MLP in fp32 on a CPU, keeping a third less for the backward pass than autograd would."""

from collections.abc import Callable
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from mathmill_workloads.models.architectures import llama_parts
from mathmill_workloads.models.lora import adapter_of
from mathmill_workloads.models.onednn import OneDnnLinear, product, product_gradients


class _RootMeanSquareNorm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        scale = _normalising_scale(inputs, epsilon)
        context.save_for_backward(inputs, weight, scale)
        return (inputs * scale).mul_(weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        inputs, weight, scale = context.saved_tensors
        normalised = inputs * scale
        along_outputs = gradient * normalised
        radial = (along_outputs @ weight)[..., None] / len(weight)
        return (
            (gradient * weight).addcmul_(normalised, radial, value=-1).mul_(scale),
            along_outputs.flatten(0, -2).sum(0) if context.needs_input_grad[1] else None,
            None,
        )


class _GatedProjection(torch.autograd.Function):
    """(silu(gate) * up) @ weight.T"""

    @staticmethod
    def forward(context: Any, gate: Tensor, up: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(gate, up, weight)
        return product(silu(gate).mul_(up), weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        gate, up, weight = context.saved_tensors
        activated = silu(gate)
        inner, weight_gradient = product_gradients(
            gradient, activated * up if context.needs_input_grad[2] else None, weight
        )
        up_gradient = activated.mul_(inner)
        return torch.ops.aten.silu_backward(inner.mul_(up), gate), up_gradient, weight_gradient


_norm_with_gradient: Callable[..., Tensor] = _RootMeanSquareNorm.apply
_gated_projection: Callable[..., Tensor] = _GatedProjection.apply


def _normalising_scale(inputs: Tensor, epsilon: float) -> Tensor:
    return (inputs * inputs).mean(-1, keepdim=True).add_(epsilon).rsqrt_()


def _norm(module: Any, inputs: Tensor) -> Any:
    if not torch.is_grad_enabled():
        return (inputs * _normalising_scale(inputs, module.variance_epsilon)).mul_(module.weight)
    return _norm_with_gradient(inputs, module.weight, module.variance_epsilon)


def _mlp(module: Any, inputs: Tensor) -> Any:
    gate, up = module.gate_proj(inputs), module.up_proj(inputs)
    if not torch.is_grad_enabled():
        return module.down_proj(silu(gate, inplace=True).mul_(up))
    if adapter_of(module.down_proj):
        return module.down_proj(silu(gate) * up)
    return _gated_projection(gate, up, module.down_proj.weight)


def use_lean_layers(network: nn.Module) -> None:
    for module in llama_parts(network, "RMSNorm"):
        module.forward = MethodType(_norm, module)
    for module in llama_parts(network, "MLP"):
        if (
            module.config.hidden_act == "silu"
            and isinstance(module.down_proj, OneDnnLinear)
            and module.down_proj.bias is None
        ):
            module.forward = MethodType(_mlp, module)

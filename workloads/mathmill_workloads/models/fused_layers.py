"""Llama's norm, rotary positions and MLP gate for a GPU: one kernel each way, and only the inputs kept."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, silu

from mathmill_workloads.models.architectures import llama_parts
from mathmill_workloads.models.attention import Attend
from mathmill_workloads.models.fusion import Fused


class _Step(torch.autograd.Function):
    """Joins two fused functions. The second takes the gradient, and then the arguments of the first."""

    @staticmethod
    def forward(context: Any, function: Fused[Tensor], gradients: Fused[Any], *arguments: Any) -> Tensor:
        tensors = [one for one in arguments if isinstance(one, Tensor)]
        context.gradients, context.constants = gradients, arguments[len(tensors) :]
        context.save_for_backward(*tensors)
        return function(*arguments)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        found = context.gradients(gradient, *context.saved_tensors, *context.constants)
        return None, None, *found, *(None for _ in context.constants)


class _Rotation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, heads: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        context.save_for_backward(cosines, sines)
        return _rotated(heads, cosines, sines, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _rotated(gradient, *context.saved_tensors, -1), None, None


_step: Callable[..., Tensor] = _Step.apply
_rotate: Callable[..., Tensor] = _Rotation.apply


def _scale(rows: Tensor, epsilon: float) -> Tensor:
    return (rows.float().square().mean(-1, keepdim=True) + epsilon).rsqrt()


@Fused
def _normalised(rows: Tensor, weight: Tensor, epsilon: float, dtype: torch.dtype) -> Tensor:
    return (rows * _scale(rows, epsilon) * weight).to(dtype)


@Fused
def _norm_gradients(
    gradient: Tensor, rows: Tensor, weight: Tensor, epsilon: float, _: torch.dtype
) -> tuple[Tensor, Tensor]:
    scale = _scale(rows, epsilon)
    unit, to_unit = rows * scale, gradient.float() * weight
    to_rows = (to_unit - unit * (to_unit * unit).mean(-1, keepdim=True)) * scale
    return to_rows.to(rows.dtype), (gradient * unit).sum(0).to(weight.dtype)


@Fused
def _gated(gate: Tensor, up: Tensor) -> Tensor:
    return (silu(gate.float()) * up).to(up.dtype)


@Fused
def _gate_gradients(gradient: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    opening = gate.float().sigmoid()
    along = gradient * opening
    return (along * up * (1 + gate * (1 - opening))).to(gate.dtype), (along * gate).to(up.dtype)


@Fused
def _rotated(heads: Tensor, cosines: Tensor, sines: Tensor, direction: int) -> Tensor:
    first, second = heads.float().chunk(2, -1)
    turned = torch.cat([-second, first], -1) * sines[:, None]
    return (heads.float() * cosines[:, None] + direction * turned).to(heads.dtype)


def _is_decoding(inputs: Tensor) -> bool:
    """With one token a row, the host sets the pace, and a compiled call costs it more than a few others."""
    return inputs.shape[1] == 1


def _norm(module: Any, dtype: torch.dtype, inputs: Tensor) -> Tensor:
    """In the type of the products that follow, each of which would otherwise convert it."""
    if _is_decoding(inputs):
        weight = module.weight.to(inputs.dtype)
        return rms_norm(inputs, weight.shape, weight, module.variance_epsilon).to(dtype)
    arguments = inputs.flatten(0, -2), module.weight, module.variance_epsilon, dtype
    return _step(_normalised, _norm_gradients, *arguments).view(inputs.shape)


def _mlp(module: Any, inputs: Tensor) -> Any:
    if _is_decoding(inputs):
        return type(module).forward(module, inputs)
    rows = inputs.flatten(0, -2)
    inner = _step(_gated, _gate_gradients, module.gate_proj(rows), module.up_proj(rows))
    return module.down_proj(inner).view(inputs.shape)


def _attention(
    module: Any,
    hidden_states: Tensor,
    position_embeddings: tuple[Tensor, Tensor],
    attend: Attend,
    **_: object,
) -> tuple[Tensor, None]:
    rows, places = hidden_states.flatten(0, 1), hidden_states.shape[:2]
    query, key, value = (
        projection(rows).unflatten(1, (-1, module.head_dim))
        for projection in (module.q_proj, module.k_proj, module.v_proj)
    )
    if hasattr(module, "q_norm"):  # Qwen3
        query, key = module.q_norm(query), module.k_norm(key)
    if getattr(module, "use_rope", True):  # Some of SmolLM3's layers have no positions.
        angles = [part.expand(*places, -1).flatten(0, 1) for part in position_embeddings]
        query, key = _rotate(query, *angles), _rotate(key, *angles)
    query, key, value = (part.unflatten(0, places).transpose(1, 2) for part in (query, key, value))
    return module.o_proj(attend(query, key, value, module.scaling).flatten(2)), None


def activation_bytes(config: Any, dtype: torch.dtype) -> int:
    """What these layers keep of a token for the backward pass, with two copies of its keys and values."""
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    attention = (2 * config.num_attention_heads + 4 * config.num_key_value_heads) * width
    rounded = 3 * config.intermediate_size + 2 * config.hidden_size + attention
    residuals = 2 * config.hidden_size * torch.float32.itemsize
    return int(config.num_hidden_layers * (rounded * dtype.itemsize + residuals))


def use_fused_layers(network: nn.Module, dtype: torch.dtype) -> None:
    for module in llama_parts(network, "RMSNorm"):
        module.forward = partial(_norm, module, dtype)
    for module in llama_parts(network, "Attention"):
        module.forward = partial(_attention, module)
    for module in llama_parts(network, "MLP"):
        if module.config.hidden_act == "silu":
            module.forward = partial(_mlp, module)

"""Activation checkpointing. transformers' own works only in training mode, which turns dropout on."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def layers_of(network: nn.Module) -> nn.ModuleList:
    """The network's repeated blocks: its outermost list of modules."""
    return next(module for module in network.modules() if isinstance(module, nn.ModuleList))


def recompute_layers(network: nn.Module) -> None:
    for layer in layers_of(network):
        layer.forward = partial(_recomputed, layer.forward)


def _recomputed(forward: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    if not torch.is_grad_enabled():
        return forward(*arguments, **options)
    return checkpoint(forward, *arguments, use_reentrant=False, preserve_rng_state=False, **options)

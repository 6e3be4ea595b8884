"""LoRA: a frozen linear layer W also adds (alpha / rank)·B·A·x, and only A and B are trained."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import linear
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from mathmill.api.errors import InputError
from mathmill.api.policies import Lora

ADAPTER_FOLDER = "adapter"


class Adapter(nn.Module):
    """A layer's child, named `lora`."""

    def __init__(self, layer: nn.Linear | Conv1D, settings: Lora, generator: torch.Generator) -> None:
        super().__init__()
        self.scale, self.is_on = settings.alpha / settings.rank, True
        self.is_transposed = isinstance(layer, Conv1D)
        outputs, inputs = (layer.weight.T if self.is_transposed else layer.weight).shape
        # Drawn on the CPU, so that every device starts alike.
        start = torch.empty(settings.rank, inputs).uniform_(-1, 1, generator=generator) * inputs**-0.5
        self.A = nn.Parameter(start.to(layer.weight.device))
        self.B = nn.Parameter(self.A.new_zeros(outputs, settings.rank))

    def forward(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        return outputs + linear(linear(inputs, self.A) * self.scale, self.B) if self.is_on else outputs

    def merged(self, weight: Tensor, a: Tensor, b: Tensor) -> Tensor:
        """A and B are given, since its own may be rounded or divided."""
        return torch.addmm(weight, *((a.T, b.T) if self.is_transposed else (b, a)), alpha=self.scale)


def adapter_of(layer: nn.Module) -> Adapter | None:
    return getattr(layer, "lora", None)


def add_adapters(network: PreTrainedModel, settings: Lora, seed: int) -> dict[str, Adapter]:
    """Freezes the network. Gives the adapters by their layers' names."""
    network.requires_grad_(False)
    generator, adapters = torch.Generator().manual_seed(seed), {}
    for name, layer in _chosen_layers(network, settings.modules).items():
        layer.lora = adapters[name] = Adapter(layer, settings, generator)
        layer.register_forward_hook(lambda layer, inputs, outputs: layer.lora(inputs[0], outputs))
    return adapters


@contextmanager
def adapters_off(network: nn.Module) -> Iterator[None]:
    adapters = [module for module in network.modules() if isinstance(module, Adapter) and module.is_on]
    try:
        for adapter in adapters:
            adapter.is_on = False
        yield
    finally:
        for adapter in adapters:
            adapter.is_on = True


class Adaptation:
    """A network's adapters, and its exact base weights, which stay on the CPU."""

    def __init__(self, network: PreTrainedModel, settings: Lora, seed: int, dtype: torch.dtype) -> None:
        """The network comes in fp32, on the CPU. Its frozen weights are rounded to `dtype`."""
        self._settings, self._base = settings, dict[str, Tensor]()
        for name, weight in network.named_parameters():
            exact, weight.data = weight.data, weight.data.to(dtype)
            # Most checkpoints lose nothing in bf16, and then half the memory will do.
            self._base[name] = weight.data if torch.equal(weight.data, exact) else exact
        self._adapters = add_adapters(network, settings, seed)

    def merged(self, trained: dict[str, Tensor], device: torch.device) -> Iterator[tuple[str, Tensor]]:
        """The plain network's parameters in fp32, given the adapters' own."""
        for name, base in self._base.items():
            layer, weight = name.removesuffix(".weight"), base.to(device).float()
            if adapter := self._adapters.get(layer):
                weight = adapter.merged(weight, *(trained[f"{layer}.lora.{x}"].to(device) for x in "AB"))
            yield name, weight

    def save(self, trained: dict[str, Tensor], model_folder: Path) -> None:
        """In PEFT's format."""
        (folder := model_folder / ADAPTER_FOLDER).mkdir()
        tensors = {
            f"base_model.model.{layer}.lora_{x}.weight": trained[f"{layer}.lora.{x}"]
            for layer in self._adapters
            for x in "AB"
        }
        save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
        config = {
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "r": self._settings.rank,
            "lora_alpha": self._settings.alpha,
            "target_modules": list(self._adapters),
            "fan_in_fan_out": any(adapter.is_transposed for adapter in self._adapters.values()),
        }
        (folder / "adapter_config.json").write_text(json.dumps(config, indent=2))


def _chosen_layers(network: PreTrainedModel, wanted: list[str]) -> dict[str, nn.Linear | Conv1D]:
    head = network.get_output_embeddings()
    # Some routers of experts derive from Linear, but give their choices and not a product.
    layers = {
        name: module
        for name, module in network.named_modules()
        if isinstance(module, nn.Linear | Conv1D)
        and module is not head
        and not type(module).__name__.endswith("Router")
    }
    chosen = set[str]()
    for ending in wanted:
        if not (matches := {name for name in layers if f".{name}".endswith(f".{ending}")}):
            names = ", ".join(sorted({name.rpartition(".")[2] for name in layers}))
            raise InputError(
                f"spec.lora.modules has {ending}, but the layers that take an adapter are {names}"
            )
        chosen |= matches
    return {name: layer for name, layer in layers.items() if name in chosen or not wanted}

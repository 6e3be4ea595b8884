"""A training run's state on disk: weights and optimiser by parameter name, and a JSON position."""

import json
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn

from mathmill.api.base import Json

WEIGHTS, OPTIMIZER, POSITION = "weights.safetensors", "optimizer.safetensors", "position.json"


def save(folder: Path, network: nn.Module, optimizer: torch.optim.Optimizer, position: Json) -> None:
    parameters = dict(network.named_parameters())
    moments = {
        f"{name}/{kind}": moment
        for name, parameter in parameters.items()
        for kind, moment in optimizer.state.get(parameter, {}).items()
    }
    for file, tensors in ((WEIGHTS, parameters), (OPTIMIZER, moments)):
        save_file({name: tensor.detach().contiguous() for name, tensor in tensors.items()}, folder / file)
    (folder / POSITION).write_text(json.dumps(position))


def read_position(folder: Path) -> Json:
    position: Json = json.loads((folder / POSITION).read_bytes())
    return position


@torch.no_grad()
def restore(folder: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    parameters = dict(network.named_parameters())
    with safe_open(folder / WEIGHTS, "pt") as weights:
        for name, parameter in parameters.items():
            parameter.copy_(weights.get_tensor(name))
    with safe_open(folder / OPTIMIZER, "pt") as moments:
        for key in moments.keys():  # noqa: SIM118
            name, kind = key.rsplit("/", 1)
            optimizer.state[parameters[name]][kind] = moments.get_tensor(key).to(
                parameters[name].device, copy=True
            )

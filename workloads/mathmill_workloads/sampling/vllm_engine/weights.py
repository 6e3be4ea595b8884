"""Puts a trainer's weights in the form that vLLM's `ipc` transfer reads.

A chunk is copied to each of the engines' GPUs, and the worker there opens each tensor by its CUDA handle.
That serves shared GPUs and others alike, and opens no port. Nothing crosses nodes, since each has the whole
weights. vLLM also reads a packed form, but its layout differs between releases.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import torch
from torch import Tensor
from torch.multiprocessing.reductions import reduce_tensor
from transformers import PreTrainedModel
from transformers.core_model_loading import revert_weight_conversion

from mathmill.api.base import Json
from mathmill_workloads.models.device import Placement

CHUNK_BYTES = 256 << 20
Weights = Iterable[tuple[str, Tensor]]


def as_in_a_checkpoint(network: PreTrainedModel, parameters: Weights, placement: Placement) -> Weights:
    """vLLM reads a checkpoint's names, while transformers renames some weights and fuses experts."""
    saved = network.state_dict(keep_vars=True).keys()
    buffers = (one for one in network.named_buffers() if one[0] in saved and one[1].is_floating_point())
    for name, weight in chain(parameters, buffers):
        rounded = weight.detach().to(placement.device, placement.dtype)
        yield from revert_weight_conversion(network, {name: rounded}).items()


def updates(weights: Weights, devices: Sequence[torch.device]) -> Iterator[Json]:
    """The `update_info` of each chunk. Its memory is held until the next is asked for."""
    for chunk in _chunks(weights):
        # Copies even on the trainer's GPU, since vLLM may keep a tensor until the rest of its layer arrives.
        copies = [[one.to(device, copy=True).contiguous() for device in devices] for one in chunk.values()]
        for device in devices:
            torch.get_device_module(device).synchronize(device)
        yield {
            "names": list(chunk),
            "dtype_names": [str(weight.dtype).removeprefix("torch.") for weight in chunk.values()],
            "shapes": [list(weight.shape) for weight in chunk.values()],
            "ipc_handles": [dict(map(_handle, of_weight)) for of_weight in copies],
        }


def _chunks(weights: Weights) -> Iterator[dict[str, Tensor]]:
    chunk, size = dict[str, Tensor](), 0
    for name, weight in weights:
        if chunk and size + weight.nbytes > CHUNK_BYTES:
            yield chunk
            chunk, size = {}, 0
        chunk[name], size = weight, size + weight.nbytes
    yield chunk


def _handle(weight: Tensor) -> tuple[str, object]:
    if weight.is_cpu:
        return "cpu", weight.reshape(-1).view(torch.uint8).numpy()
    return str(torch.cuda.get_device_properties(weight.device).uuid), reduce_tensor(weight)[1]

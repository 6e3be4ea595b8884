"""Which devices each engine has, and which rank it belongs to."""

import os
from dataclasses import dataclass

import torch

from mathmill.api.compute import StepCompute
from mathmill.api.errors import InputError
from mathmill_workloads.models.device import Placement
from mathmill_workloads.runtime.ranks import Ranks


@dataclass(frozen=True)
class Layout:
    engines: list[range]
    """The devices of each of this rank's engines, as the rank numbers them. It may have none, or several."""
    is_apart: bool
    """Whether they are devices on which nothing is trained."""


def lay_out(compute: StepCompute, ranks: Ranks, placement: Placement, *, is_trained: bool) -> Layout:
    """A machine's ranks have its first devices, one each, and any that only sample come after those."""
    settings, size = compute.sampler, compute.sampler.tensor_parallel
    here = int(os.environ.get("LOCAL_WORLD_SIZE", ranks.count)) if ranks.is_launched else 1
    # In a local run, all the nodes are this machine.
    apart = settings.gpus * max(1, compute.nodes * here // ranks.count) * is_trained
    if apart and (misfit := settings.misfit(1 if compute.gpus is None else compute.gpus)):
        raise InputError(f"spec.compute.{misfit}")
    if apart and not placement.on_cpu and here + apart > (seen := torch.cuda.device_count()):
        raise InputError(
            f"spec.compute.sampler.gpus keeps {apart} GPUs for sampling, but spec.compute.gpus "
            f"asks for more than the {seen} of this machine"
        )
    if not (count := (apart or here) // size):
        raise InputError(f"spec.compute.sampler.tensorParallel is {size}, but this step has {here} devices")
    starts = [(here if apart else 0) + number * size for number in range(count)]
    owners = [number * here // count for number in range(count)] if apart else starts
    own = (start for start, owner in zip(starts, owners, strict=True) if owner == ranks.index % here)
    return Layout([range(start, start + size) for start in own], is_apart=bool(apart))

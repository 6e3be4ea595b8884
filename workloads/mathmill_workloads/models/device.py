"""The device and the arithmetic that a step runs with."""

import os
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from mathmill.api.generation import Precision
from mathmill_workloads.runtime.context import StepContext, log


@dataclass(frozen=True)
class Placement:
    device: torch.device
    dtype: torch.dtype = torch.float32
    is_shared: bool = False
    """Whether DeepSpeed holds the weights that are trained, in `dtype`."""

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)


def to_device(values: ArrayLike, device: torch.device) -> torch.Tensor:
    """A plain copy would wait for all the work that a GPU has queued."""
    tensor = torch.from_numpy(np.asarray(values))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def place(context: StepContext, precision: Precision) -> Placement:
    """Chooses the step's device, and sets this process up for it."""
    compute, ranks = context.description.compute, context.ranks
    device = torch.device("cuda" if compute.gpus != 0 and torch.cuda.is_available() else "cpu")
    if compute.gpus and device.type == "cpu":
        context.warn("devices", "compute asks for a GPU, but PyTorch sees none, so this step uses the CPU")
    elif (asked := (compute.gpus or 1) * compute.nodes) > ranks.count + compute.sampler.gpus * compute.nodes:
        context.warn("devices", f"compute asks for {asked} devices, but this step can use only {ranks.count}")
    if device.type == "cuda" and ranks.is_launched:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    if device.type == "cpu":
        torch.set_num_threads(min(compute.threads or torch.get_num_threads(), torch.get_num_threads()))
        # So that a resumed run ends with the very weights of an unbroken one.
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    if precision == "auto":
        has_bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        precision = "bf16" if has_bf16 else "fp32"
    log.info("running on %s in %s, with %d threads", device, precision, torch.get_num_threads())
    return Placement(device, torch.bfloat16 if precision == "bf16" else torch.float32, ranks.is_launched)

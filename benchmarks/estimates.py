"""Compares `mathmill plan`'s GPU memory with the tensors that an update really holds. It needs no GPU.

One device runs the GPU's code at real shapes, on tensors that have sizes but no values. ZeRO runs for real,
on CPU ranks at a smaller shape. Exits with 1 if an estimate is outside the bounds.
"""

import os
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoConfig, AutoModelForCausalLM

from mathmill.api.compute import StepCompute
from mathmill.api.policies import Lora
from mathmill.api.training import Optimizer
from mathmill.plan.estimates import learning
from mathmill.plan.estimates.inputs import Model
from mathmill.plan.estimates.jobs import PROMPT_TOKENS, Job
from mathmill.plan.estimates.memory import memory_of
from mathmill.plan.estimates.shapes import shape_of
from mathmill.plan.estimates.sizes import GIB
from mathmill_workloads.models import flash
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.fusion import Fused
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.lora import add_adapters
from mathmill_workloads.models.recomputation import recompute_layers
from mathmill_workloads.runtime.ranks import Ranks
from mathmill_workloads.training.updater import Updater

LEAST, MOST = -0.05, 0.25
SIZES = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
SHAPES = {
    "DeepSeekMath-7B": ("llama", 102400, 4096, 11008, 30, 32, 32),
    "Qwen2.5-1.5B": ("qwen2", 151936, 1536, 8960, 28, 12, 2),
    "Qwen3-8B": ("qwen3", 151936, 4096, 12288, 36, 32, 8),
    "Phi-3-mini": ("phi3", 32064, 3072, 8192, 32, 32, 32),
    "Gemma-2-2B": ("gemma2", 256000, 2304, 9216, 26, 8, 4),
    # DeepSeekMath's proportions, with a 256th of its parameters.
    "27M": ("llama", 6400, 256, 688, 30, 4, 4),
}
SCALE = 256


class LikeAGpu(Placement):
    on_cpu = False


class Held(TorchDispatchMode):
    """Counts the bytes of living tensors. A compiled kernel's intermediate values never exist."""

    now = peak = kernels = 0

    def __init__(self) -> None:
        super().__init__()
        self._known = weakref.WeakSet[torch.UntypedStorage]()

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        return self._noted(function(*arguments, **options or {}))

    def as_one_kernel(self, fused: Fused[Any], *arguments: Any) -> Any:
        self.kernels += 1
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            results = fused._function(*arguments)
        self.kernels -= 1
        return self._noted(results)

    def _noted(self, results: Any) -> Any:
        for tensor in () if self.kernels else tree_leaves(results):
            is_held = isinstance(tensor, torch.Tensor) and tensor.device.type != "meta"
            if is_held and (storage := tensor.untyped_storage()) not in self._known:
                self._known.add(storage)
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return results

    def _add(self, size: int) -> None:
        self.now += size
        self.peak = max(self.peak, self.now)


def examples(prompt: int, length: int, count: int) -> list[Example]:
    """Outputs for one question."""
    drawn = np.random.default_rng(0).integers(1, 1000, size=(count, length)).tolist()
    return [Example((1,) * prompt, (number + 1, *row[1:])) for number, row in enumerate(drawn)]


def compare(name: str, compute: StepCompute, ranks: int = 1, lora: Lora | None = None) -> tuple[float, float]:
    """The estimate, and the peak over an update of two micro-batches."""
    family, *sizes = SHAPES[name]
    config = AutoConfig.for_model(family, **dict(zip(SIZES.split(), sizes, strict=True)), pad_token_id=0)
    shape = shape_of(config.to_dict())
    assert shape
    part = examples(1, 32, 2) if ranks > 1 else examples(PROMPT_TOKENS, 1024, 4)
    longest = len(part[0].inputs)
    tokens = sum(len(one.inputs) for one in part)
    tokens -= (len(part) - 1) * len(part[0].prompt) * shape.is_fast(longest)
    job = Job(Model(shape, shape.parameters, 0, 0), "bf16", longest, tokens, lora=lora)
    compute = compute.model_copy(update={"micro_batch_tokens": tokens, "gpus": ranks})

    with ExitStack() as stack:
        if ranks == 1:
            stack.enter_context(FakeTensorMode(allow_non_fake_inputs=True))
            stack.enter_context(patch.object(flash, "can_use_flash_attention", lambda _: True))
        held = stack.enter_context(Held())
        stack.enter_context(patch.object(Fused, "__call__", lambda *given: held.as_one_kernel(*given)))
        network = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16 if lora else torch.float32)
        if lora:
            add_adapters(network, lora, 0)
        model = LanguageModel(network, LikeAGpu(torch.device("cpu"), torch.bfloat16, ranks > 1), longest)
        if compute.activation_checkpointing:
            recompute_layers(network)
        updater = zero_updater(model, compute) if ranks > 1 else Updater(model, Optimizer())
        for fragment in updater.fragments():
            updater.values(fragment, "exp_avg")  # The moments of a run that is under way.
        held.peak = held.now
        for _ in range(2):
            updater.run(lambda: {"loss": model.log_probs(part).mean()})
        if ranks > 1:  # One device steps in place.
            updater.step(0.0)
    memory = memory_of(job, compute, 80 * GIB)
    return memory.total - memory.parts["overhead"], held.peak


def zero_updater(model: LanguageModel, compute: StepCompute) -> Updater:
    from mathmill_workloads.training.zero import ZeroUpdater

    ranks = Ranks(torch.distributed.get_rank(), torch.distributed.get_world_size(), is_launched=True)
    return ZeroUpdater(model, Optimizer(), compute, ranks)


def alone() -> Iterator[tuple[str, float, float]]:
    for name in list(SHAPES)[:-1]:
        yield name, *compare(name, StepCompute())
        yield f"{name}, activationCheckpointing", *compare(name, StepCompute(activation_checkpointing=True))
        yield f"{name}, lora", *compare(name, StepCompute(), lora=Lora())


def as_rank(rank: int, count: int, meeting: str) -> Iterator[tuple[str, float, float]]:
    from mathmill_workloads.training import zero  # DeepSpeed takes seconds to load.

    zero.MOST_BUCKET_ELEMENTS //= SCALE
    learning.MOST_BUCKET_ELEMENTS //= SCALE
    torch.distributed.init_process_group("gloo", f"file://{meeting}", world_size=count, rank=rank)
    for stage in (1, 2, 3):
        estimate, peak = compare("27M", StepCompute(zero=stage), count)
        peaks = torch.tensor([float(peak)])
        torch.distributed.all_reduce(peaks, torch.distributed.ReduceOp.MAX)
        if rank == 0:
            yield f"27M, {count} ranks, zero: {stage}", estimate, peaks.item()


def report(cases: Iterator[tuple[str, float, float]]) -> bool:
    missed = False
    for name, estimate, peak in cases:
        missed |= not LEAST <= (error := estimate / peak - 1) <= MOST
        print(
            f"{name:46} {estimate / GIB:8.3f} GiB estimated {peak / GIB:8.3f} held {error:+7.1%}", flush=True
        )
    return missed


def main(*meeting: str) -> int:
    if meeting:
        return report(as_rank(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), *meeting))
    missed = report(alone())
    for count in (2, 4):
        shared = os.environ | {"WORLD_SIZE": str(count), "GLOO_SOCKET_IFNAME": "lo", "DS_ACCELERATOR": "cpu"}
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, __file__, f"{folder}/meeting"]
            places = ({"RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(count))
            ranks = [subprocess.Popen(command, env=shared | place) for place in places]
            missed |= any([rank.wait() for rank in ranks])  # noqa: C419 (All must be waited for.)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

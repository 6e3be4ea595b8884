"""A step's vLLM engines, as one rank sees them. Every rank makes the same calls, with or without engines."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import torch
from transformers import PreTrainedModel

from mathmill.api.base import Json
from mathmill.api.errors import InputError, TransientError
from mathmill.api.sampler import OWN_MEMORY, SHARED_MEMORY
from mathmill_workloads.models.device import Placement
from mathmill_workloads.runtime.context import Input, StepContext, log
from mathmill_workloads.sampling.vllm_engine.layout import lay_out
from mathmill_workloads.sampling.vllm_engine.messages import CPU_TRANSFER
from mathmill_workloads.sampling.vllm_engine.processes import Engines
from mathmill_workloads.sampling.vllm_engine.sampler import VllmSampler
from mathmill_workloads.sampling.vllm_engine.weights import Weights, as_in_a_checkpoint, updates

# An engine is no part of the trainer's group, and must not write over a rank's NCCL log.
_OF_THE_RANK = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")
_OF_ITS_LOG = ("NCCL_DEBUG", "NCCL_DEBUG_FILE")
_FIXED = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    # The engine has a process already, and CUDA handles could not pass vLLM's own link to another.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    # Its workers are on one node.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
# Later releases would reload weights in another way than the one that is tested.
_DEFAULTS = {"VLLM_LOGGING_LEVEL": "ERROR", "VLLM_RELOAD_MODE": "layerwise"}
# The cache is in GiB. Compiling would take a minute, and a C++ compiler.
_CPU_DEFAULTS = {
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "TORCH_COMPILE_DISABLE": "1",
}


class Vllm(AbstractContextManager["Vllm"]):
    def __init__(
        self, context: StepContext, model: Input, placement: Placement, longest: int, *, is_trained: bool
    ) -> None:
        """With `is_trained`, it must be given weights before it samples."""
        if not any(model.folder.glob("*.safetensors")):
            raise InputError(f"{model.label} has a config but no weights, so it cannot be sampled")
        compute, ranks = context.description.compute, context.ranks
        self._context, self.placement, self._is_trained = context, placement, is_trained
        self._layout = lay_out(compute, ranks, placement, is_trained=is_trained)
        self.is_apart = self._layout.is_apart
        self._takes_turns, self._is_asleep = is_trained and not self.is_apart, False
        self._counts = ranks.gather(len(self._layout.engines))
        self._make_room()
        self._engines = Engines(map(self._environment, self._layout.engines), compute.sampler.timeout_seconds)
        try:
            context.together(lambda: self._engines.start(self._options(model, longest), self._starting))
            if is_trained:
                self._engines.call("init_weight_transfer_engine", {"init_info": {"packed": False}})
            self.rest()
        except BaseException:
            self._engines.close()
            raise
        where = "on devices of their own" if self.is_apart else "on the ranks' devices"
        log.info("sampling with vLLM: %d engines, %s", sum(self._counts), where)

    def __exit__(self, *_: object) -> None:
        self._engines.close()

    def sampler(self, on_token: Callable[[int], None]) -> VllmSampler:
        return VllmSampler(self._engines, on_token)

    def share[ItemT](self, items: Sequence[ItemT]) -> Sequence[ItemT]:
        index, total = self._context.ranks.index, sum(self._counts)
        start, end = (len(items) * sum(self._counts[:rank]) // total for rank in (index, index + 1))
        return items[start:end]

    def load(self, network: PreTrainedModel, parameters: Weights) -> None:
        """Wakes the engines with these weights. They must have nothing to sample."""
        call = self._engines.call
        if self._is_asleep:
            self._make_room()
            call("wake_up", ["weights"])  # The cache can wait until the chunks are gone.
        call("start_weight_update")
        self._send(as_in_a_checkpoint(network, parameters, self.placement))
        call("finish_weight_update")
        self._make_room()
        if self._is_asleep and not all(call("wake_up", ["kv_cache"])):
            raise TransientError("the vLLM sampler did not wake")
        self._is_asleep = False
        if not all(call("reset_prefix_cache")):
            raise TransientError("the vLLM sampler kept the prefix cache of its old weights")

    def rest(self) -> None:
        """Gives shared devices back to the trainer. The weights are dropped, since they will be old."""
        if self._takes_turns:
            self._engines.call("sleep", 2)
            self._is_asleep = True
            self._context.ranks.gather(None)

    def _send(self, weights: Weights) -> None:
        if not self._layout.engines:
            deque(weights, maxlen=0)  # Gathering them takes every rank.
            return
        numbers = [number for engine in self._layout.engines for number in engine]
        devices = [torch.device(self.placement.device.type, number) for number in numbers]
        for number, update in enumerate(updates(weights, devices), 1):
            self._context.report_activity(f"sending weights to vLLM, part {number}")
            self._engines.call("update_weights", {"update_info": update})

    def _make_room(self) -> None:
        """Frees what torch keeps in reserve. An engine may be on another rank's GPU, so all wait for all."""
        if not self.placement.on_cpu:
            torch.cuda.ipc_collect()
            if not self.is_apart:
                torch.cuda.empty_cache()
        self._context.ranks.gather(None)

    def _starting(self) -> None:
        self._context.raise_if_stopping()
        self._context.report_activity("starting vLLM")

    def _options(self, model: Input, longest: int) -> Json:
        settings, on_cpu = self._context.description.compute.sampler, self.placement.on_cpu
        has_company = not self.is_apart and (self._is_trained or self._context.given("reward-model"))
        share = settings.memory_share or (SHARED_MEMORY if has_company else OWN_MEMORY)
        transfer = {"backend": CPU_TRANSFER if on_cpu else "ipc"}
        return {
            "model": str(model.folder),
            # An import keeps Python files only when its manifest trusts them.
            "trust_remote_code": any(model.folder.glob("*.py")),
            "skip_tokenizer_init": True,
            "dtype": str(self.placement.dtype).removeprefix("torch."),
            "max_model_len": longest,
            "generation_config": "vllm",
            "logprobs_mode": "processed_logprobs",
            "enable_prefix_caching": True,
            "tensor_parallel_size": settings.tensor_parallel,
            "distributed_executor_backend": "mp" if settings.tensor_parallel > 1 else "uni",
            "gpu_memory_utilization": share,
            "enable_sleep_mode": self._takes_turns and not on_cpu,
            "enforce_eager": on_cpu,
            "weight_transfer_config": transfer if self._is_trained else None,
            "use_tqdm_on_load": False,
        }

    def _environment(self, devices: range) -> dict[str, str]:
        dropped = _OF_THE_RANK + _OF_ITS_LOG * ("NCCL_DEBUG_FILE" in os.environ)
        inherited = {name: value for name, value in os.environ.items() if name not in dropped}
        if self.placement.on_cpu:
            return _DEFAULTS | _CPU_DEFAULTS | inherited | _FIXED | {"CUDA_VISIBLE_DEVICES": ""}
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = [visible.split(",")[number].strip() if visible else str(number) for number in devices]
        return _DEFAULTS | inherited | _FIXED | {"CUDA_VISIBLE_DEVICES": ",".join(names)}

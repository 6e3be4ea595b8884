"""AdamW over several ranks, or offloaded, by DeepSpeed's ZeRO."""

import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import deepspeed
import torch
from deepspeed.utils import safe_get_full_fp32_param, set_z3_leaf_module
from torch import Tensor, nn

from mathmill.api.base import Json
from mathmill.api.compute import StepCompute
from mathmill.api.training import Optimizer
from mathmill_workloads.models.backbone import Backbone
from mathmill_workloads.models.recomputation import layers_of
from mathmill_workloads.runtime.ranks import Ranks
from mathmill_workloads.training.updater import Fragment, Shares, Updater

logging.getLogger("DeepSpeed").setLevel(logging.WARNING)
warnings.filterwarnings("ignore", "`torch.distributed", FutureWarning)  # Of DeepSpeed's own calls.
# It would take a compiler and a minute to build, and it cannot join pods.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
# Elements sent at once. DeepSpeed allocates several such buffers, however small the model.
MOST_BUCKET_ELEMENTS = 200_000_000


class _Scorer(nn.Module):
    """Puts a whole loss inside one forward pass, around which ZeRO-3 fetches the head's weights."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, score: Callable[[], Shares]) -> Shares:
        return score()


class ZeroUpdater(Updater):
    def __init__(self, model: Backbone, settings: Optimizer, compute: StepCompute, ranks: Ranks) -> None:
        super().__init__(model, settings)
        self.divides_weights = compute.zero == 3
        self._ranks = ranks
        exact = {name: one.detach().view(-1) for name, one in self.parameters.items()}
        scorer = _Scorer(model.network)
        if self.divides_weights:
            # Layers are fetched whole: ours read their children's weights, and ranks use different experts.
            for layer in layers_of(model.network):
                set_z3_leaf_module(layer, True)
            for weight in model.head.parameters():
                deepspeed.zero.register_external_parameter(scorer, weight)
            # A layer's gradients are sent once its input has one, or too early if the input needs none.
            if not all(one.requires_grad for one in model.network.parameters()):
                model.network.enable_input_require_grads()
        config = self._config(compute, sum(map(len, exact.values())))
        self._engine: Any = deepspeed.initialize(model=scorer, optimizer=self.optimizer, config=config)[0]
        # DeepSpeed took its master weights from the bf16 ones.
        for fragment in self.fragments():
            self.values(fragment).copy_(exact[fragment.name].narrow(0, fragment.start, fragment.length))

    def run(self, score: Callable[[], Shares]) -> Shares:
        shares: Shares = self._engine(score)
        if torch.is_grad_enabled():
            # DeepSpeed averages over ranks, but shares add up.
            self._engine.backward(shares["loss"] * self._ranks.count, scale_wrt_gas=False)
        return shares

    def step(self, rate: float) -> float:
        self._set_rate(rate)
        self._engine.step()
        norm = float(self._engine.get_global_grad_norm())
        # DeepSpeed's word for a norm that is not finite.
        return float("nan") if norm < 0 or not self._engine.was_step_applied() else norm

    def fragments(self) -> Iterator[Fragment]:
        zero = self._engine.optimizer
        parameters: dict[str, Any] = self.parameters
        for name, one in parameters.items():
            if self.divides_weights:
                group, offset, padded = zero.grad_position[zero.get_param_id(one)]
                start = self._ranks.index * padded
                if (length := min(padded, one.ds_numel - start)) > 0:
                    yield Fragment(name, start, length, zero.fp32_partitioned_groups_flat[group], offset)
            elif mapping := one._hp_mapping:
                place, offset = mapping.lp_fragment_address, mapping.hp_fragment_address.start
                (holder,) = self.optimizer.param_groups[mapping.param_group_index]["params"]
                yield Fragment(name, place.start, place.numel, holder, offset)

    def adopt_weights(self) -> None:
        # A step ends by sending each rank's weights to the others, whichever the stage.
        self.run(lambda: {"loss": self._model.nothing()})
        self.step(rate=0)

    def whole_weights(self) -> Iterator[tuple[str, Tensor]]:
        return ((name, safe_get_full_fp32_param(one)) for name, one in self.parameters.items())

    def _config(self, compute: StepCompute, elements: int) -> Json:
        bucket = min(elements, MOST_BUCKET_ELEMENTS)
        zero: Json = {
            "stage": compute.zero,
            "reduce_bucket_size": bucket,
            "allgather_bucket_size": bucket * 2,
        }
        if compute.offload:
            place = {"device": "cpu", "pin_memory": not self._model.placement.on_cpu}
            zero |= {"offload_optimizer": place} | ({"offload_param": place} if self.divides_weights else {})
        return {
            # The loop decides what a batch is, and when it ends.
            "train_micro_batch_size_per_gpu": 1,
            "managed_gradient_accumulation": False,
            "gradient_clipping": self._settings.max_gradient_norm,
            "bf16": {"enabled": self._model.placement.dtype == torch.bfloat16},
            "data_types": {"grad_accum_dtype": "fp32"},
            "communication_data_type": "fp32",
            "zero_optimization": zero,
            # DeepSpeed's own Adam for the CPU would need a compiler.
            "zero_force_ds_cpu_optimizer": False,
        }

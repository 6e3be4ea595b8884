"""What samples a model's outputs, and on which devices."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from mathmill.api.base import Schema, cluster_rules

# The part of a GPU's memory that vLLM takes by default: beside another model, and alone.
SHARED_MEMORY, OWN_MEMORY = 0.4, 0.85

_NEEDS_VLLM = (
    "self.?backend.orValue('') != 'builtin' "
    "|| self.?gpus.orValue(0) == 0 && self.?tensorParallel.orValue(1) == 1",
    "gpus and tensorParallel are for vLLM, and not for backend: builtin",
)
_WHOLE_ENGINES = (
    "self.?gpus.orValue(0) % self.?tensorParallel.orValue(1) == 0",
    "gpus must be a multiple of tensorParallel",
)
_LEAVES_A_TRAINER = (
    "self.?gpus.orValue(0) == 0 || self.?sampler.?gpus.orValue(0) < self.gpus",
    "sampler.gpus must be fewer than gpus, which counts them and the trainer's",
)
_DIVIDES_THE_GPUS = (
    "self.?sampler.?gpus.orValue(0) > 0 "
    "|| self.?gpus.orValue(0) % self.?sampler.?tensorParallel.orValue(1) == 0",
    "gpus must be a multiple of sampler.tensorParallel",
)
FITS_THE_GPUS = cluster_rules(_LEAVES_A_TRAINER, _DIVIDES_THE_GPUS)


class SamplerCompute(Schema):
    """What samples a model's outputs, in training, labelling and evaluation."""

    model_config = ConfigDict(json_schema_extra=cluster_rules(_NEEDS_VLLM, _WHOLE_ENGINES))

    backend: Literal["auto", "vllm", "builtin"] = "auto"
    """`auto` is vLLM on a GPU, if it is installed, and otherwise the built-in sampler."""
    gpus: NonNegativeInt = 0
    """How many of each node's `gpus` only sample while a policy trains. At 0, each does both by turns."""
    tensor_parallel: PositiveInt = 1
    """The GPUs of one node over which each vLLM engine divides the model."""
    memory_share: float | None = Field(None, gt=0, lt=1)
    """The part of each GPU's memory that vLLM takes; by default, 0.4 beside another model and else 0.85."""
    timeout_seconds: PositiveFloat = 600
    """An engine that has work and is silent for this long counts as crashed."""

    @property
    def needs_vllm(self) -> bool:
        return self.backend == "vllm" or self.gpus > 0 or self.tensor_parallel > 1

    def misfit(self, gpus: int) -> str | None:
        """Why it cannot run on a node with so many GPUs. Any number of engines fit a CPU."""
        if 0 < gpus <= self.gpus:
            return _LEAVES_A_TRAINER[1]
        return _DIVIDES_THE_GPUS[1] if not self.gpus and gpus % self.tensor_parallel else None

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.backend == "builtin" and self.needs_vllm:
            raise ValueError(_NEEDS_VLLM[1])
        if self.gpus % self.tensor_parallel:
            raise ValueError(_WHOLE_ENGINES[1])
        return self

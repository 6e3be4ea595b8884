"""The least costly changes with which a step fits its GPUs, found by trying them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from mathmill.api.base import Json
from mathmill.api.compute import StepCompute
from mathmill.api.policies import Lora
from mathmill.plan.estimates import sampling
from mathmill.plan.estimates.activations import micro_batch_tokens
from mathmill.plan.estimates.jobs import Job
from mathmill.plan.estimates.memory import Memory, memory_of

GPUS_ON_A_NODE, MOST_NODES = 8, 32


@dataclass(frozen=True)
class Setup:
    job: Job
    compute: StepCompute
    gpu_bytes: int
    changes: Json = field(default_factory=dict)
    """To `compute`, by each field's name in a manifest."""
    adds_lora: bool = False

    @property
    def memory(self) -> Memory:
        return memory_of(self.job, self.compute, self.gpu_bytes)

    def changed(self, name: str, value: object) -> "Setup":
        compute = self.compute.model_copy(update={name: value})
        path = str(StepCompute.model_fields[name].alias)
        return replace(self, compute=compute, changes=self.changes | {path: value})

    def changed_sampler(self, name: str, value: object) -> "Setup":
        """It is told whole, since a step's own `sampler` replaces the resource's."""
        sampler = self.compute.sampler.model_copy(update={name: value})
        return replace(self.changed("sampler", sampler), changes=self.changes | {"sampler": sampler.stated()})


# Gives the values to try, the least costly first.
Knob = Callable[[Setup], Iterator[Setup]]


def remedies(setup: Setup) -> list[Setup]:
    """The least costly; then the least costly with no more GPUs; then with no offloading either."""
    found: list[Setup] = []
    for barred in ((), (_devices,), (_devices, _offload)):
        if (remedy := _search(setup, [knob for knob in _KNOBS if knob not in barred])) is None:
            break
        found += [remedy] * (remedy not in found)
    return found


def _search(setup: Setup, knobs: Sequence[Knob]) -> Setup | None:
    """A knob is turned only if no setting of those after it is enough."""
    if not knobs:
        is_valid = not setup.compute.sampler.misfit(setup.compute.gpus or 1)
        return setup if is_valid and setup.memory.fits else None
    found = (_search(one, knobs[1:]) for one in (setup, *knobs[0](setup)))
    return next(filter(None, found), None)


def _lora(setup: Setup) -> Iterator[Setup]:
    if setup.job.may_adapt and not setup.job.lora:
        yield replace(setup, job=replace(setup.job, lora=Lora()), adds_lora=True)


def _offload(setup: Setup) -> Iterator[Setup]:
    if setup.job.trains and not setup.compute.offload:
        yield setup.changed("offload", True)


def _devices(setup: Setup) -> Iterator[Setup]:
    for gpus in _doublings(setup.compute.gpus or 1, GPUS_ON_A_NODE):
        yield (setup := setup.changed("gpus", gpus))
    for nodes in _doublings(setup.compute.nodes, MOST_NODES) if setup.job.trains else ():
        yield setup.changed("nodes", nodes)


def _tensor_parallel(setup: Setup) -> Iterator[Setup]:
    sampler = setup.compute.sampler
    for size in _doublings(sampler.tensor_parallel, sampler.gpus or setup.compute.gpus or 1):
        divides = setup.job.model.shape.heads % size == sampler.gpus % size == 0
        if divides and sampling.uses_vllm(setup.job, setup.compute):
            yield setup.changed_sampler("tensor_parallel", size)


def _zero(setup: Setup) -> Iterator[Setup]:
    # On the plain path, DPO's pairs cannot keep in step with ZeRO-3.
    highest = 3 if setup.job.is_fast or setup.job.whole_sequences == 1 else 2
    for stage in range(setup.compute.zero + 1, highest + 1) if setup.job.trains else ():
        yield setup.changed("zero", stage)


def _checkpointing(setup: Setup) -> Iterator[Setup]:
    if setup.job.trains and not setup.compute.activation_checkpointing:
        yield setup.changed("activation_checkpointing", True)


def _sampler_room(setup: Setup) -> Iterator[Setup]:
    job, compute = setup.job, setup.compute
    if sampling.uses_vllm(job, compute):
        least = math.ceil(20 * sampling.least_for_vllm(job, compute) / setup.gpu_bytes) / 20
        lower = (share for share in (0.85, 0.3, 0.2) if least < share < sampling.memory_share(job, compute))
        yield from (setup.changed_sampler("memory_share", share) for share in (*lower, least) if share < 1)
    elif job.samples and (compute.sampling_batch_tokens or 0) > (
        few := sampling.FEWEST_SEQUENCES * job.longest
    ):
        yield setup.changed("sampling_batch_tokens", few)


def _micro_batch(setup: Setup) -> Iterator[Setup]:
    job = setup.job
    tokens = micro_batch_tokens(job, setup.compute, setup.gpu_bytes)
    while job.trains and tokens > job.fewest_tokens:
        tokens = max(job.fewest_tokens, 2 ** ((tokens - 1).bit_length() - 1))
        yield setup.changed("micro_batch_tokens", tokens)


def _doublings(beyond: int, most: int) -> list[int]:
    return [1 << power for power in range(beyond.bit_length(), most.bit_length())]


# The most costly first.
_KNOBS = _lora, _offload, _devices, _tensor_parallel, _zero, _checkpointing, _sampler_room, _micro_batch

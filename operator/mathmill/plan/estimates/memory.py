"""The peak of a step's memory on its fullest GPU: in a pass, in the optimiser's step, or while sampling."""

from typing import NamedTuple

from mathmill.api.compute import StepCompute
from mathmill.plan.estimates import sampling
from mathmill.plan.estimates.activations import activation_bytes, micro_batch_tokens
from mathmill.plan.estimates.inputs import FP32
from mathmill.plan.estimates.jobs import Job
from mathmill.plan.estimates.learning import Learning, is_divided, learning_of
from mathmill.plan.estimates.sizes import GIB

# Assumed: CUDA's context and NCCL's buffers, and the share that torch's allocator loses to fragments.
CONTEXT_BYTES, FRAGMENTATION = 2 * GIB, 0.05
Parts = dict[str, float]


class Memory(NamedTuple):
    parts: Parts
    """At the peak."""
    gpu_bytes: int
    vllm_needs: float = 0
    vllm_gets: float = 0

    @property
    def total(self) -> float:
        return sum(self.parts.values())

    @property
    def fits(self) -> bool:
        return self.total <= self.gpu_bytes and self.vllm_needs <= self.vllm_gets


def memory_of(job: Job, compute: StepCompute, gpu_bytes: int) -> Memory:
    weights: Parts = {"weights": job.value_bytes * job.model.parameters}
    held, updates = _training(job, compute, gpu_bytes) if job.trains else (weights, [])
    if not sampling.uses_vllm(job, compute):
        cache = {"sampler cache": sampling.built_in_cache(job, compute) * job.samples}
        return Memory(_fullest([_with_overhead(parts) for parts in (*updates, held | cache)]), gpu_bytes)
    awake, process = sampling.vllm_parts(job, compute, gpu_bytes), sampling.ENGINE_PROCESS_BYTES
    if not job.trains:
        phases = [awake | {"overhead": process}]
    elif sampling.sampling_gpus(job, compute):  # Those GPUs need only give vLLM its share.
        phases = [_with_overhead(parts) for parts in updates]
    else:
        resting = _with_overhead(held, process)
        awake["sampler copy"] += resting.pop("sampler copy")
        phases = [*(_with_overhead(parts, process) for parts in updates), resting | awake]
    gets = min(sampling.memory_share(job, compute) * gpu_bytes, gpu_bytes - process)
    return Memory(_fullest(phases), gpu_bytes, sampling.least_for_vllm(job, compute), gets)


def node_memory(job: Job, compute: StepCompute) -> float:
    """Of the CPU's memory, in training. Every rank loads a whole model in fp32, before any is divided."""
    trained = job.trained_parameters + (job.value_model.parameters if job.value_model else 0)
    offloaded = 4 * FP32 * trained + job.value_bytes * job.model.parameters * (compute.zero == 3)
    loaded = _ranks_on_a_node(job, compute) * FP32 * job.model.parameters * job.trains
    return loaded + offloaded * (compute.offload and job.trains) / compute.nodes


def _ranks_on_a_node(job: Job, compute: StepCompute) -> int:
    return max(1, (compute.gpus or 1) - sampling.sampling_gpus(job, compute))


def _training(job: Job, compute: StepCompute, gpu_bytes: int) -> tuple[Parts, list[Parts]]:
    """What is held between updates, and at each of an update's two peaks."""
    ranks, value = _ranks_on_a_node(job, compute) * compute.nodes, job.value_bytes
    model, divided = job.model.saved(as_scorer=job.is_scorer), is_divided(compute, ranks)
    own = learning_of(model, job.trained_parameters, value, compute, ranks)
    critic = job.value_model
    valuing = learning_of(critic, critic.parameters, value, compute, ranks) if critic else Learning(0, 0, 0)
    # ZeRO-3 leaves no rank a whole policy: the built-in sampler's, and with adapters the reference too.
    is_split = divided and compute.zero == 3
    samples_copy = is_split and job.samples and not sampling.uses_vllm(job, compute)
    needs_reference = job.has_reference and (not job.lora or (is_split and not samples_copy))
    held = {
        "weights": own.weights,
        "gradients": own.gradients * own.keeps_gradients,
        "optimiser": own.optimiser,
        "reference": (value if divided else FP32) * model.parameters * needs_reference,
        "reward model": value * job.reward_model.parameters if job.reward_model else 0,
        "value model": valuing.at_rest,
        "sampler copy": value * model.parameters * samples_copy,
    }
    updating = held | {
        "gradients": own.gradients,
        "value model": valuing.weights + valuing.optimiser + valuing.gradients,
    }
    activations = activation_bytes(
        job,
        micro_batch_tokens(job, compute, gpu_bytes),
        residual=value if divided or job.lora else FP32,
        is_recomputed=compute.activation_checkpointing,
    )
    passing = updating | {"activations": activations, "buffers": own.in_pass}
    return held, [passing, updating | {"buffers": own.in_step}]


def _with_overhead(parts: Parts, more: float = 0) -> Parts:
    return parts | {"overhead": CONTEXT_BYTES + FRAGMENTATION * sum(parts.values()) + more}


def _fullest(phases: list[Parts]) -> Parts:
    peak = max(phases, key=lambda parts: sum(parts.values()))
    return {name: peak[name] for name in sorted(peak, key=lambda name: name == "overhead") if peak[name]}

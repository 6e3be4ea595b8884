"""What a sampler holds on each GPU. `backend: auto` counts as vLLM, which the CUDA image has."""

from mathmill.api.compute import StepCompute
from mathmill.api.sampler import OWN_MEMORY, SHARED_MEMORY
from mathmill.plan.estimates.inputs import FP32
from mathmill.plan.estimates.jobs import Job
from mathmill.plan.estimates.sizes import GIB

# A sampler's cache takes whatever is left. With room for fewer whole sequences than this, it would crawl.
FEWEST_SEQUENCES = 8
# Assumed: vLLM's logits and activations, within its share; its context and CUDA graphs, even while it sleeps.
ENGINE_WORKING_BYTES, ENGINE_PROCESS_BYTES = 3 * GIB, 2 * GIB


def uses_vllm(job: Job, compute: StepCompute) -> bool:
    return job.samples and compute.sampler.backend != "builtin"


def sampling_gpus(job: Job, compute: StepCompute) -> int:
    """Those of each node on which nothing is trained, though others do train."""
    return compute.sampler.gpus * (job.trains and job.samples)


def memory_share(job: Job, compute: StepCompute) -> float:
    has_company = not compute.sampler.gpus if job.trains else job.reward_model is not None
    return compute.sampler.memory_share or (SHARED_MEMORY if has_company else OWN_MEMORY)


def least_for_vllm(job: Job, compute: StepCompute) -> float:
    parts, shape = compute.sampler.tensor_parallel, job.model.shape
    cache = FEWEST_SEQUENCES * job.longest * _token_bytes(job, job.value_bytes) / min(parts, shape.key_heads)
    return _vllm_weights(job, compute) + cache + ENGINE_WORKING_BYTES


def vllm_parts(job: Job, compute: StepCompute, gpu_bytes: int) -> dict[str, float]:
    """While it is awake."""
    weights = _vllm_weights(job, compute)
    taken = max(memory_share(job, compute) * gpu_bytes, least_for_vllm(job, compute))
    return {"sampler copy" if job.trains else "weights": weights, "sampler cache": taken - weights}


def built_in_cache(job: Job, compute: StepCompute) -> float:
    token = _token_bytes(job, job.value_bytes if job.is_fast else FP32)
    if compute.sampling_batch_tokens:
        return max(compute.sampling_batch_tokens, job.longest) * token
    return 2 * FEWEST_SEQUENCES * job.longest * token  # It leaves half of what is free for logits.


def _vllm_weights(job: Job, compute: StepCompute) -> float:
    return job.value_bytes * job.model.parameters / compute.sampler.tensor_parallel


def _token_bytes(job: Job, value: int) -> int:
    return 2 * job.model.shape.layers * job.model.shape.key_width * value

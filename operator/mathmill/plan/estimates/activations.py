"""What one micro-batch holds between its forward and backward passes."""

from mathmill.api.compute import StepCompute
from mathmill.plan.estimates.inputs import FP32
from mathmill.plan.estimates.jobs import Job
from mathmill.plan.estimates.shapes import Shape

# These are the workloads' own, which cannot be imported from here. A test compares them.
GPU_TOKENS, MOST_GPU_TOKENS, ACTIVATION_SHARE = 4096, 32768, 0.25
BLOCK_LOGITS, KEPT_LOGITS = 1 << 28, 1 << 31


def micro_batch_tokens(job: Job, compute: StepCompute, gpu_bytes: int) -> int:
    shape, usual = job.model.shape, GPU_TOKENS
    if job.is_fused:
        room = gpu_bytes * ACTIVATION_SHARE / shape.layers
        usual = min(MOST_GPU_TOKENS, int(room / _fused_layer(shape, job.value_bytes, residual=FP32)))
    budget = min(compute.micro_batch_tokens or max(usual, job.longest * 3 // 2), job.batch_tokens)
    if job.has_equal_lengths:
        budget -= budget % job.longest
    return max(budget, job.fewest_tokens)


def activation_bytes(job: Job, tokens: int, *, residual: int, is_recomputed: bool) -> int:
    """`residual` is the size of a value between layers, which is that of a weight."""
    shape, value = job.model.shape, job.value_bytes
    layer = (_fused_layer if job.is_fused else _plain_layer)(shape, value, residual)
    layer += shape.family.keeps_scores * shape.heads * job.longest * (FP32 + 2 * value)
    if is_recomputed:  # One layer is alive at a time, with its gradients, and the logits are gone by then.
        return tokens * shape.layers * shape.width * residual + max(2 * tokens * layer, _logits(job, tokens))
    return tokens * shape.layers * layer + max(tokens * layer, _logits(job, tokens))


def _fused_layer(shape: Shape, value: int, residual: int) -> int:
    """For each token. Keys and values count twice, as each branch of a prefix tree copies its ancestors'."""
    heads = (shape.query_width + shape.key_width) * shape.family.norms_heads
    attention = 2 * shape.query_width + 4 * shape.key_width + heads
    return value * (3 * shape.inner_width + 2 * shape.width + attention) + 2 * shape.width * residual


def _plain_layer(shape: Shape, value: int, residual: int) -> int:
    """transformers' norms keep their inputs in fp32, and under autocast each product converts its own."""
    family, width = shape.family, shape.width
    normed = family.norms * width + (shape.query_width + shape.key_width) * family.norms_heads
    products = (2 if residual == value else 5) + 2 * shape.experts_used
    attention = 2 * shape.query_width + 4 * shape.key_width
    return normed * (FP32 + residual) + value * (4 * shape.inner_width + products * width + attention)


def _logits(job: Job, tokens: int) -> int:
    shape, value = job.model.shape, job.value_bytes
    if job.is_scorer:
        return 0
    logits, states = tokens * shape.vocabulary, 2 * tokens * shape.width * FP32
    if job.is_fast:
        return value * (min(logits, KEPT_LOGITS) + 2 * min(logits, BLOCK_LOGITS)) + states
    # Each sequence's log-probs are kept, and one has gradients at a time.
    return FP32 * (logits + 2 * job.longest * shape.vocabulary) + states

"""For the tests that run real vLLM engines."""

import psutil
import pytest
import torch

# vLLM's kernels have no smaller heads.
SHAPE = {"hidden_size": 64, "head_dim": 32}
VLLM = {"backend": "vllm"}


def on_gpus(count, *values):
    """A case that needs so many."""
    too_few = pytest.mark.skipif(torch.cuda.device_count() < count, reason=f"needs {count} CUDA devices")
    return pytest.param(*values, marks=[pytest.mark.gpu, too_few], id=f"{count} GPUs-{values[0]}")


def engines_of(process=None):
    """Those that a process, or else this one, has started."""
    found = []
    for child in (process or psutil.Process()).children(recursive=True):
        try:
            found += [child] * (
                child.cmdline()[1:] == ["-P", "-m", "mathmill_workloads.sampling.vllm_engine.server"]
            )
        except psutil.NoSuchProcess:
            continue
    return found

"""Connects a step's ranks, and measures the link between them."""

import os
import re
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed

from mathmill.api.base import Metrics
from mathmill.api.generation import Precision
from mathmill_workloads.distributed.launch import MEETING_VARIABLE, NCCL_LOG
from mathmill_workloads.models.device import Placement, place
from mathmill_workloads.runtime.context import StepContext, log

# A rank may wait long for one that samples, or that waits for the store. The runner watches for hangs.
PATIENCE = timedelta(days=1)
CPU_PROBE_BYTES, GPU_PROBE_BYTES = 8 << 20, 256 << 20


def join(context: StepContext, precision: Precision) -> Placement:
    ranks, placement = context.ranks, place(context, precision)
    if not ranks.is_launched:  # Saving a model would import it, which takes seconds.
        sys.modules.setdefault("deepspeed", None)  # type: ignore[arg-type]
    if not ranks.is_launched or ranks.channels:
        return placement
    context.report_activity("waiting for the other ranks")
    # DeepSpeed would choose for itself, and NCCL names its transport only in its log.
    os.environ["DS_ACCELERATOR"] = placement.device.type
    if "NCCL_DEBUG" not in os.environ:
        os.environ.update(NCCL_DEBUG="INFO", NCCL_DEBUG_FILE=str(_nccl_log(context)))
    # Python's handler could not run until every rank had come.
    handler = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    distributed.init_process_group(
        "gloo" if placement.on_cpu else "nccl",
        os.environ.get(MEETING_VARIABLE),
        PATIENCE,
        world_size=ranks.count,
        rank=ranks.index,
    )
    for channel in ("work", "uploads"):
        ranks.channels[channel] = distributed.new_group(backend="gloo", timeout=PATIENCE)
    signal.signal(signal.SIGTERM, handler)
    return placement


def measure_link(context: StepContext, placement: Placement) -> Metrics:
    if (count := context.ranks.count) == 1:
        return {}
    probe = torch.zeros(
        (CPU_PROBE_BYTES if placement.on_cpu else GPU_PROBE_BYTES) // 4, device=placement.device
    )
    seconds = []
    for _ in range(4):
        began = time.perf_counter()
        distributed.all_reduce(probe)
        probe[0].item()  # Waits for a GPU.
        seconds.append(time.perf_counter() - began)
    # The "bus bandwidth" of NCCL's own tests, which does not depend on the number of ranks.
    bandwidth = probe.nbytes * 2 * (count - 1) / count / min(seconds[1:]) / 1e9
    transport = "Gloo over TCP" if placement.on_cpu else nccl_transport(_nccl_log(context))
    log.info(
        "%d ranks are joined by %s, with an all-reduce bandwidth of %.3g GB/s", count, transport, bandwidth
    )
    if transport == "NCCL over Socket" and MEETING_VARIABLE not in os.environ:
        context.warn(
            "transport",
            f"The nodes talk over plain TCP, at {bandwidth:.3g} GB/s. RDMA needs a spec.compute.profile",
        )
    return {"allReduceGBps": bandwidth}


def _nccl_log(context: StepContext) -> Path:
    """Beside the rank's own folder, so that the launcher can show its warnings after a failure."""
    return context.scratch.with_suffix(NCCL_LOG)


def nccl_transport(log_file: Path) -> str:
    network = (
        re.search(r"Using network (.+)", log_file.read_text(errors="replace")) if log_file.exists() else None
    )
    return f"NCCL over {network[1].strip()}" if network else "NCCL"

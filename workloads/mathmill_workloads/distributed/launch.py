"""Starts a step's ranks on this node, under torchrun."""

import math
import os
import shutil
import signal
from importlib.util import find_spec
from pathlib import Path

from mathmill.api.compute import StepCompute
from mathmill.api.step import EXIT_STOPPED, StepDescription, crash_of
from mathmill_workloads.runtime.context import StepContext, log

# Names the file at which the ranks of one machine meet, so that they open no port to the network.
MEETING_VARIABLE = "MATHMILL_RENDEZVOUS"
NCCL_LOG = ".nccl"
TOGETHER_SECONDS = 5


def launch(context: StepContext, arguments: list[str], *, in_pod: bool) -> int | None:
    """The exit code, once the ranks have ended. None if this process should do the work itself."""
    compute = _for_the_trainer(context.description)
    if not find_spec("torch"):  # The workload will say what to install.
        return None
    here, nodes = _ranks_here(compute, in_pod), compute.nodes if in_pod else 1
    if here * nodes == 1 and not compute.offload:
        return None
    from torch.distributed import run as torchrun
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    cores = min(compute.threads or math.inf, _cores())
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, int(cores) // here)))
    os.environ["PYTHONSAFEPATH"] = "1"
    options = [f"--nproc-per-node={here}", f"--shutdown-timeout={math.ceil(compute.grace_period_seconds)}"]
    options += [f"--log-dir={context.scratch / 'torchrun'}"]
    # A group's pods have torchrun's own variables.
    options += _on_one_machine(context.scratch) if nodes == 1 else []
    try:
        torchrun.run(
            torchrun.parse_args([*options, "-m", "mathmill_workloads.runtime", *arguments, "--ranked"])
        )
    except SignalException:
        return EXIT_STOPPED
    except ChildFailedError as error:
        for file in context.scratch.glob(f"*{NCCL_LOG}"):
            for line in (line for line in file.read_text(errors="replace").splitlines() if "WARN" in line):
                log.error("%s", line)
        first = min(failure.timestamp for failure in error.failures.values())
        # Those that end much later were killed by torchrun.
        codes = [one.exitcode for one in error.failures.values() if one.timestamp < first + TOGETHER_SECONDS]
        code: int = min(codes, key=lambda code: code > 0 or code == -signal.SIGTERM)
        if code < 0 and code != -signal.SIGTERM:  # The other ranks know only that they lost a peer.
            context.store.write(context.folder.result, crash_of(code).to_bytes())
        return code if code > 0 else 128 - code
    finally:
        shutil.rmtree(context.scratch, ignore_errors=True)
    return 0


def _for_the_trainer(description: StepDescription) -> StepCompute:
    """Without the GPUs that only sample. A step that gives both of these outputs samples what it trains."""
    compute = description.compute
    left = (compute.gpus or 0) - compute.sampler.gpus
    keeps_some = left > 0 and {"rollouts", "checkpoint"} <= set(description.outputs)
    return compute.model_copy(update={"gpus": left}) if keeps_some else compute


def _ranks_here(compute: StepCompute, in_pod: bool) -> int:
    if in_pod:
        return 1 if compute.gpus in (0, 1) else max(1, min(seen := _gpus_seen(), compute.gpus or seen))
    wanted = (compute.gpus or 1) * compute.nodes
    if wanted == 1:
        return 1
    seen = 0 if compute.gpus == 0 else _gpus_seen()
    # On a CPU, only `nodes` makes ranks: a manifest that asks for GPUs would gain nothing by them.
    return min(wanted, seen or (1 if compute.gpus else max(2, _cores())))


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _gpus_seen() -> int:
    import torch

    return torch.cuda.device_count()


def _on_one_machine(scratch: Path) -> list[str]:
    os.environ[MEETING_VARIABLE] = (scratch / "ranks-meet").absolute().as_uri()
    os.environ.update(
        GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo", TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1"
    )
    rendezvous = [
        "--rdzv-backend=c10d",
        "--rdzv-conf=store_type=file",
        f"--rdzv-endpoint={scratch / 'agent'}",
    ]
    return ["--nnodes=1", "--local-addr=127.0.0.1", *rendezvous]

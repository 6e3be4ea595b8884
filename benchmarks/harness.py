"""What the benchmarks of models share: running a side, and reading its time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

HERE = Path(__file__).parent
DATA = Path(os.environ.get("MATHMILL_DATA", HERE.parents[1] / "shared" / "data")).resolve()
# They give TRL's GRPOTrainer the objective and optimiser of a GRPORun, and nothing else to do.
TRL_SETTINGS: dict[str, Any] = {
    "loss_type": "grpo",
    "beta": 0.04,
    "use_bias_correction_kl": False,
    "learning_rate": 1e-6,
    "lr_scheduler_type": "constant",
    "adam_beta2": 0.95,
    "gradient_checkpointing": False,
    "save_strategy": "no",
    "report_to": "none",
}


@dataclass(frozen=True)
class Measure:
    tokens: int
    step_seconds: float
    whole_seconds: float
    peak_bytes: int
    later_rate: float
    """After the first two steps, in which memory is first touched."""

    @property
    def rate(self) -> float:
        return self.tokens / self.step_seconds


def watch(*command: object, python: str = sys.executable) -> tuple[float, int]:
    """Runs a command. Returns its seconds, and the peak resident memory of all its processes together."""
    began = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen([python, *map(str, command)], stdout=log, stderr=log)
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            try:
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children())))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.25)
        if ended[1]:
            log.seek(0)
            sys.exit(log.read().decode())
    # The kernel's own mark catches what falls between samples.
    return time.perf_counter() - began, max(peak, ended[2].ru_maxrss * 1024)


def measure(rows_file: Path, seconds: float, peak: int) -> Measure:
    rows = [json.loads(line) for line in rows_file.read_text().splitlines()]
    tokens, step_seconds = (sum(row[name] for row in rows) for name in ("tokens", "seconds"))
    later_tokens, later_seconds = (
        sum(row[name] for row in rows[2:] or rows) for name in ("tokens", "seconds")
    )
    return Measure(
        tokens, step_seconds, seconds, rows[-1].get("peakGpuBytes", peak), later_tokens / later_seconds
    )


def mathmill(*arguments: object) -> tuple[float, int]:
    return watch("-m", "mathmill.cli", *arguments)


def write(file: Path, *resources: tuple[str, dict[str, Any]], name: str = "it") -> Path:
    envelope = {"apiVersion": "mathmill.dev/v1alpha1", "metadata": {"name": name}}
    documents = (
        json.dumps(envelope | {"kind": kind, "spec": spec}, ensure_ascii=False) for kind, spec in resources
    )
    file.write_text("\n---\n".join(documents))
    return file


def matmul_rate(precision: str) -> float:
    """Measured in another process, so that this one holds no memory and no GPU while the sides run."""
    rates = json.loads(subprocess.check_output([sys.executable, HERE / "matmul_rate.py", precision]))
    print(
        "Matrix multiplication, GFLOP/s:",
        ", ".join(f"{name} {rate / 1e9:,.0f}" for name, rate in rates.items()),
    )
    return float(max(rates.values()))

"""GRPO on one GPU beside TRL's GRPOTrainer, at Qwen2.5's shapes and in bf16. Exits with 1 on a miss.

It downloads nothing: the weights are random, and outputs are cut at lengths like those of real solutions.
Both sides keep fp32 master weights and a reference. The first step, in which kernels compile, is not timed.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import torch

from gpu_case import QUANTILES, Case, draw_case, write_model
from harness import HERE, matmul_rate, watch

TARGET_SPEED_UP, TARGET_SHARE_OF_PEAK, MOST_GRADIENT_ERROR = 2.0, 0.4, 0.05
GROUP_SIZE = 64
# NVIDIA's dense bf16 figures, by the first of these that is in the card's name.
PEAK_TFLOPS = {"H100 PCIe": 756, "H100 NVL": 835, "H200 NVL": 835, "H100": 989, "H200": 989, "A100": 312}


def peak_rate(options: argparse.Namespace) -> float:
    if options.small:
        return matmul_rate("bf16")
    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU. To try the command on a CPU, add --small")
    card = torch.cuda.get_device_name()
    if not (peak := options.peak_tflops or next((v for name, v in PEAK_TFLOPS.items() if name in card), 0)):
        sys.exit(f"Give the dense bf16 peak of the {card} in --peak-tflops")
    print(f"{card}, with a peak of {peak:g} TFLOP/s")
    return peak * 1e12


def run_side(side: str, case: Case, folder: Path) -> Any:
    """TRL gets the largest micro-batch that fits."""
    (result := folder / f"{side}.json").unlink(missing_ok=True)
    while not result.exists():
        case.write(folder)
        watch(HERE / f"gpu_{side}.py", folder)
        used, case = case.trl_micro_batch, replace(case, trl_micro_batch=case.trl_micro_batch // 2)
    return json.loads(result.read_text()) | {"microBatch": used}


def total(side: Any, figure: str) -> float:
    return float(sum(row[figure] for row in side["steps"][1:]))


def compare(case: Case, folder: Path, peak: float, *, judges_speed: bool) -> bool:
    """Whether every target is met."""
    ours, theirs = (run_side(side, case, folder) for side in ("mathmill", "trl"))
    rows = []
    for part, seconds in (("update", "updateSeconds"), ("whole step", "seconds")):
        rate, peer = (total(side, "tokens") / total(side, seconds) for side in (ours, theirs))
        figures = f"{rate:,.0f} tokens/s, {rate / peer:.2f}x TRL's {peer:,.0f}"
        rows.append((part, figures, f"{TARGET_SPEED_UP:g}x", rate >= TARGET_SPEED_UP * peer))
    useful = sum(map(case.useful_operations, range(1, len(case.prompts)))) / total(ours, "updateSeconds")
    figures = f"{useful / 1e9:,.0f} useful GFLOP/s, {useful / peak:.0%} of the peak"
    rows.append(("update", figures, f"{TARGET_SHARE_OF_PEAK:.0%}", useful >= TARGET_SHARE_OF_PEAK * peak))
    error, most = ours["gradientError"], MOST_GRADIENT_ERROR
    rows.append(("gradient", f"{error:.1%} from fp32's", f"{most:.0%}", error <= most))
    judged = rows if judges_speed else rows[-1:]
    for row in rows:
        part, figures, target, is_met = row
        verdict = f"target {target}: {'met' if is_met else 'MISSED'}" if row in judged else ""
        print(f"  {part:11} {figures:46} {verdict}".rstrip())
    counts = " and ".join(f"{total(side, 'tokens'):,.0f}" for side in (ours, theirs))
    print(f"  The sides had {counts} tokens. TRL took {theirs['microBatch']} outputs in a pass.", flush=True)
    if not ours["isFused"]:
        print("  torch.compile failed, so Mathmill's layers were not fused. Triton needs a C compiler.")
    return all(is_met for *_, is_met in judged)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=["0.5B", "1.5B"], default=["0.5B", "1.5B"])
    parser.add_argument("--data", nargs="+", choices=list(QUANTILES), default=list(QUANTILES))
    parser.add_argument(
        "--samplers", nargs="+", choices=["builtin", "vllm"], help="by default, all installed"
    )
    parser.add_argument(
        "--questions", type=int, choices=range(1, 17), default=4, metavar="N", help="in a step"
    )
    parser.add_argument("--trl-micro-batch", type=int, choices=[1, 2, 4, 8, 16, 32, 64], default=32)
    parser.add_argument("--peak-tflops", type=float, help="for a card that is not known")
    parser.add_argument(
        "--small", action="store_true", help="a trial on a CPU, which judges only the gradient"
    )
    options = parser.parse_args()
    samplers = options.samplers or ["builtin", *["vllm"] * bool(find_spec("vllm"))]
    steps, questions, shrink = (2, 2, 16) if options.small else (4, options.questions, 1)
    peak, missed = peak_rate(options), False
    for shape in ["tiny"] if options.small else options.shapes:
        with tempfile.TemporaryDirectory() as folder:
            write_model(Path(folder) / "model", shape)
            for data, sampler in product(options.data, samplers):
                print(f"{shape}, {data} lengths, {sampler} sampler, {questions} x {GROUP_SIZE}", flush=True)
                case = draw_case(shape, data, steps, questions, GROUP_SIZE, shrink)
                case = replace(case, uses_vllm=sampler == "vllm", trl_micro_batch=options.trl_micro_batch)
                missed |= not compare(case, Path(folder), peak, judges_speed=not options.small)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

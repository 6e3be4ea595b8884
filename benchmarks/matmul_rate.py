"""Prints this machine's best rate of large matrix products, in FLOP/s, for each library that has one."""

import json
import sys
import time
from collections.abc import Callable

import torch


def best_rate(product: Callable[[], torch.Tensor], operations: int) -> float:
    seconds = []
    for _ in range(20):
        began = time.perf_counter()
        product()[0, 0].item()  # Waits for a GPU.
        seconds.append(time.perf_counter() - began)
    return operations / min(seconds)


def main(precision: str) -> None:
    device, size = ("cuda", 8192) if torch.cuda.is_available() else ("cpu", 1536)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    left, right = torch.randn(2, size, size, device=device, dtype=dtype)
    rates = {"PyTorch": best_rate(lambda: left @ right.T, 2 * size**3)}
    if device == "cpu" and dtype == torch.float32 and torch.backends.mkldnn.is_available():
        packed, onednn = (
            torch.ops.mkldnn._reorder_linear_weight(right, size),
            torch.ops.mkldnn._linear_pointwise,
        )
        rates["oneDNN"] = best_rate(lambda: onednn(left, packed, None, "none", [], ""), 2 * size**3)
    print(json.dumps(rates))


if __name__ == "__main__":
    main(sys.argv[1])

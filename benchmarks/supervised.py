"""SFT beside TRL's SFTTrainer, and pretraining beside transformers' Trainer: real tokens/s and memory.

Mathmill runs through `mathmill run`. Every side uses a GPU if there is one. `later` is the tokens/s after the
first two steps, and the share of the limit is taken from it. Exits with 1 on a miss.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import DATA, HERE, Measure, mathmill, matmul_rate, measure, watch, write

IT = {"kind": "Dataset", "name": "it"}
# The least speed-up over each peer.
TARGETS = {"padded": 2.0, "packed": 1.0, "Trainer": 1.0}
# Of the measured rate of matrix products.
SHARE_OF_LIMIT = 0.65


def work(case: str, options: argparse.Namespace) -> tuple[dict[str, Any], str, dict[str, Any]]:
    """The Dataset, and the kind and spec of the run."""
    sizes = {"batchTokens": options.batch_tokens, "contextLength": options.context}
    tokens = options.steps * options.batch_tokens
    if case == "pretrain":
        dataset = {"type": "documents", "source": {"uri": str(DATA / "text" / "latex_openlogic.jsonl.gz")}}
        spec = {"mix": [IT], "tokens": tokens, "optimizer": {"warmupSteps": 0}, "heldOut": {"tokens": 8}}
        return dataset, "PretrainRun", sizes | spec
    source = {"uri": str(DATA / "benchmarks" / "gsm8k_train.jsonl.gz")}
    # A sample has about 190 tokens.
    dataset = {"type": "solutions", "preset": "gsm8k", "source": source, "select": {"take": tokens // 205}}
    return dataset, "SFTRun", sizes | {"solutions": [IT], "epochs": 1}


def run_case(case: str, options: argparse.Namespace, folder: Path) -> dict[str, Measure]:
    os.environ["MATHMILL_HOME"] = str(folder / "home")
    dataset, kind, spec = work(case, options)
    spec |= {"model": {"kind": "Model", "name": "it"}, "precision": options.precision}
    spec["compute"] = {"microBatchTokens": options.micro_batch_tokens}
    imports = write(
        folder / "imports.yaml", ("Model", {"source": {"uri": options.model}}), ("Dataset", dataset)
    )
    mathmill("run", imports)
    usage = mathmill("run", imports, write(folder / "run.yaml", (kind, spec)))
    for target, name, output in (
        (kind, "ours", "metrics"),
        ("Model", "model", "model"),
        ("Dataset", "data", "dataset"),
    ):
        mathmill("pull", f"{target}/it", folder / name, "--output", output)
    measures = {"Mathmill": measure(folder / "ours" / "metrics.jsonl", *usage)}
    for peer in () if options.alone else ("Trainer",) if case == "pretrain" else ("padded", "packed"):
        (folder / "spec.json").write_text(json.dumps(spec | {"steps": options.steps}))
        tries = [
            measure(folder / "peer.jsonl", *watch(HERE / "supervised_peers.py", folder, peer, tokens))
            for tokens in options.peer_micro_batch_tokens
        ]
        measures[peer] = max(tries, key=lambda one: one.rate)
    return measures


def operations_per_token(config: dict[str, int], context: int) -> float:
    """Forward and backward, counting only the causal half of attention, and nothing that is recomputed."""
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    keys = width * config["num_key_value_heads"] / config["num_attention_heads"]
    weights = width * (
        layers * (2 * width + 2 * keys + 3 * config["intermediate_size"]) + config["vocab_size"]
    )
    return 6 * (weights + layers * width * context)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["sft", "pretrain"])
    parser.add_argument("--model", default="hf://HuggingFaceTB/SmolLM2-135M-Instruct", help="a source.uri")
    parser.add_argument("--random-weights", choices=["135M", "1.5B"], help="a real shape, with no download")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--context", type=int, default=1024)
    parser.add_argument("--batch-tokens", type=int, default=4096)
    parser.add_argument("--micro-batch-tokens", type=int)
    parser.add_argument(
        "--peer-micro-batch-tokens", type=int, nargs="+", default=[1024], help="the best counts"
    )
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    options, missed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as top:
        if options.random_weights:
            options.model, texts = f"{top}/random", DATA / "benchmarks" / "gsm8k_train.jsonl.gz"
            watch(HERE / "random_model.py", options.model, texts, options.random_weights)
        print("case      side       tokens  tokens/s  speed-up  later  speed-up  of limit  whole s  peak GiB")
        for case in options.cases:
            best_rate = matmul_rate(options.precision)  # For each, since a shared machine drifts.
            with tempfile.TemporaryDirectory() as folder:
                measures = run_case(case, options, Path(folder))
                config = json.loads(Path(folder, "model", "config.json").read_text())
            operations = operations_per_token(config, options.context if case == "pretrain" else 190)
            for side, one in measures.items():
                ours, share = measures["Mathmill"], one.later_rate * operations / best_rate
                speed_up, later_speed_up = ours.rate / one.rate, ours.later_rate / one.later_rate
                print(
                    f"{case:9} {side:9} {one.tokens:7} {one.rate:9.1f} {speed_up:8.2f}x "
                    f"{one.later_rate:6.0f} {later_speed_up:8.2f}x {share:9.0%} "
                    f"{one.whole_seconds:8.1f} {one.peak_bytes / 2**30:9.2f}",
                    flush=True,
                )
                missed |= min(speed_up, later_speed_up) < TARGETS.get(side, 0)
                missed |= (case, side) == ("pretrain", "Mathmill") and share < SHARE_OF_LIMIT
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Few-shot GSM8K beside lm-evaluation-harness: the same outputs and score, and the whole time of each.

Exits with 1 if they differ, or if Mathmill is less than twice as fast.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import DATA, HERE, mathmill, watch, write

TARGET_SPEED_UP = 2.0


def rows_in(file: Path) -> list[Any]:
    return list(map(json.loads, file.read_text().splitlines()))


def main(options: argparse.Namespace, folder: Path) -> int:
    os.environ["MATHMILL_HOME"] = str(folder / "home")
    sources = {
        split: {"uri": str(DATA / "benchmarks" / f"gsm8k_{split}.jsonl.gz")} for split in ("train", "test")
    }
    problems = {
        "type": "problems",
        "source": sources["test"],
        "select": {"seed": 0, "take": options.problems},
    }
    examples = {"type": "solutions", "source": sources["train"], "select": {"take": options.shots}}
    imports = [
        write(
            folder / "it.yaml",
            ("Model", {"source": {"uri": options.model}}),
            ("Dataset", problems | {"preset": "gsm8k"}),
        ),
        write(folder / "shots.yaml", ("Dataset", examples | {"preset": "gsm8k"}), name="shots"),
    ]
    spec = {
        "model": {"kind": "Model", "name": "it"},
        "benchmarks": [{"kind": "Dataset", "name": "it"}],
        "fewShot": {"count": options.shots, "examples": {"kind": "Dataset", "name": "shots"}},
        "answerFormat": "boxed",
        "sampling": {"maxTokens": options.max_tokens},
        "precision": "fp32",
    }
    mathmill("run", *imports)
    ours = mathmill("run", *imports, write(folder / "run.yaml", ("EvalRun", spec)))
    for target, name in (("Model/it", "model"), ("Dataset/it", "data"), ("Dataset/shots", "data")):
        mathmill("pull", target, folder / name)
    mathmill("pull", "EvalRun/it", folder, "--output", "samples")
    arguments = folder, options.shots, options.max_tokens
    tries = {
        size: watch(HERE / "evaluation_lm_eval.py", *arguments, size, python=options.lm_eval)
        for size in options.batch_sizes
    }
    size, theirs = min(tries.items(), key=lambda pair: pair[1])

    outputs, peers = (
        [row["greedy"] for row in rows_in(folder / "samples.jsonl")],
        rows_in(folder / "peer.jsonl"),
    )
    same = sum(
        one["response"].rstrip() == peer["response"].rstrip()
        for one, peer in zip(outputs, peers, strict=True)
    )
    scores = [sum(one["correct"] for one in side) for side in (outputs, peers)]
    for side, (seconds, peak), score in zip(
        ("Mathmill", f"lm-eval, batch {size}"), (ours, theirs), scores, strict=True
    ):
        print(f"{side:20} {seconds:6.1f} s {peak / 2**30:5.2f} GiB {score:4.0f} right")
    print(f"{same} of {len(outputs)} outputs are the same, at {theirs[0] / ours[0]:.1f}x the speed")
    return int(same < len(outputs) or scores[0] != scores[1] or theirs[0] < TARGET_SPEED_UP * ours[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lm-eval", required=True, help="a Python that has lm-eval")
    parser.add_argument(
        "--model", default="hf://HuggingFaceTB/SmolLM2-135M", help="a base model's source.uri"
    )
    parser.add_argument("--problems", type=int, default=32)
    parser.add_argument("--shots", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=256)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[8], help="lm-eval's; the best counts")
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(parser.parse_args(), Path(temporary)))

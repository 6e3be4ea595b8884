"""Step labelling beside transformers' `generate`, on the same solutions. Exits with 1 below twice the speed.

The `label` workload is called directly. Neither side's time includes loading the model or writing the
solutions themselves. Both include grading.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from harness import DATA, HERE, mathmill, watch, write

TARGET_SPEED_UP = 2.0
SMOKE = {"questions": 1, "samples": 2, "continuations": 3, "max_tokens": 128}


def main(options: argparse.Namespace, folder: Path) -> int:
    os.environ["MATHMILL_HOME"] = str(folder / "home")
    problems = {
        "type": "problems",
        "source": {"uri": str(DATA / "benchmarks" / "mawps_singleop.jsonl.gz")},
        "fields": {"question": "input", "answer": "target"},
        "select": {"seed": 1, "take": options.questions},
    }
    model = {"source": {"uri": options.model}}
    mathmill("run", write(folder / "imports.yaml", ("Model", model), ("Dataset", problems)))
    for target, role in (("Model/it", "policy"), ("Dataset/it", "problems")):
        mathmill("pull", target, folder / role)
    settings = {
        "supervision": "process",
        "prompt": "{question}\nSolve it step by step.",
        "answerFormat": "lastNumber",
        "samples": options.samples,
        "continuations": options.continuations,
        "sampling": {"maxTokens": options.max_tokens},
        "precision": "fp32",
    }
    (folder / "settings.json").write_text(json.dumps(settings))

    print("side                 steps  good  seconds  steps/s   tokens  tokens/s  peak GiB")
    sides = {"Mathmill": ["ours"]} | {
        f"generate, batch {size}": ["peer", size] for size in options.batch_sizes
    }
    rates = []
    for side, arguments in sides.items():
        _, peak = watch(HERE / "labelling_sides.py", folder, *arguments)
        labels, tokens, seconds = json.loads((folder / "measure.json").read_text())
        rates.append((len(labels) / seconds, tokens / seconds))
        print(
            f"{side:19} {len(labels):6} {sum(labels):5} {seconds:8.1f} {rates[-1][0]:8.2f} "
            f"{tokens:8} {rates[-1][1]:9.1f} {peak / 2**30:9.2f}",
            flush=True,
        )
    steps, tokens = (ours / theirs for ours, theirs in zip(rates[0], max(rates[1:]), strict=True))
    print(f"{steps:.2f}x the speed: {tokens:.2f}x from the sampler, {steps / tokens:.2f}x from less work")
    return int(steps < TARGET_SPEED_UP)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="hf://HuggingFaceTB/SmolLM2-135M-Instruct", help="a Model's source.uri"
    )
    parser.add_argument("--questions", type=int, default=2)
    parser.add_argument("--samples", type=int, default=4)
    parser.add_argument("--continuations", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument(
        "--batch-sizes", type=int, nargs="+", default=[64], help="generate's; the best counts"
    )
    parser.add_argument("--smoke", action="store_true", help="a tiny size, only to see that it runs")
    chosen = parser.parse_args()
    vars(chosen).update(SMOKE if chosen.smoke else {})
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(chosen, Path(temporary)))

"""DPO side by side with TRL's DPOTrainer, on pairs that the model sampled. Exits with 1 on a miss."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from harness import DATA, HERE, mathmill, measure, watch, write

TARGET_SPEED_UP = 2.0
PROMPT = "{question}\nSolve it step by step."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hf://HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--questions", type=int, default=24)
    parser.add_argument("--trl-pairs", type=int, nargs="+", default=[1, 4], help="its micro-batches to try")
    options = parser.parse_args()
    problems = {
        "type": "problems",
        "source": {"uri": str(DATA / "benchmarks" / "mawps_singleop.jsonl.gz")},
        "fields": {"question": "input", "answer": "target"},
        "select": {"seed": 1, "take": options.questions},
    }
    spec = {
        "method": "dpo",
        "model": {"kind": "Model", "name": "it"},
        "problems": [{"kind": "Dataset", "name": "it"}],
        "prompt": PROMPT,
        "reward": {"rule": {"answerFormat": "lastNumber"}},
        "questionsPerStep": 4,
        "groupSize": 16,
        "sampling": {"maxTokens": 160, "temperature": 0.7},
    }
    with tempfile.TemporaryDirectory() as name:
        os.environ["MATHMILL_HOME"] = str((folder := Path(name)) / "home")
        resources = ("Model", {"source": {"uri": options.model}}), ("Dataset", problems), ("PolicyRun", spec)
        usage = mathmill("run", write(folder / "run.yaml", *resources))
        for output in ("metrics", "rollouts"):
            mathmill("pull", "PolicyRun/it", folder, "--output", output)
        mathmill("pull", "Model/it", folder / "model")
        sides = {"Mathmill": measure(folder / "metrics.jsonl", *usage)}
        steps = len((folder / "metrics.jsonl").read_text().splitlines())
        (folder / "spec.json").write_text(json.dumps({"prompt": PROMPT, "steps": steps}))
        for pairs in options.trl_pairs:
            usage = watch(HERE / "dpo_trl.py", folder, pairs)
            sides[f"TRL, {pairs} a pass"] = measure(folder / "trl.jsonl", *usage)
    print("side           completion tokens  tokens/s  peak GiB")
    for side, one in sides.items():
        print(f"{side:14} {one.tokens:17} {one.rate:9.1f} {one.peak_bytes / 2**30:9.2f}")
    ours, *peers = (one.rate for one in sides.values())
    print(f"{ours / max(peers):.2f}x the speed of TRL at its best")
    return int(ours / max(peers) < TARGET_SPEED_UP)


if __name__ == "__main__":
    sys.exit(main())

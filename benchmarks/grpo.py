"""GRPO side by side with TRL's GRPOTrainer: completion tokens/s, peak memory, and share of the limit.

Mathmill runs through `mathmill run`. Both sides use a GPU if there is one. Exits with 1 on a miss.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import DATA, HERE, Measure, mathmill, matmul_rate, measure, watch, write

TARGET_SPEED_UP = 3.0


@dataclass(frozen=True)
class Case:
    dataset: dict[str, Any]
    run: dict[str, Any]
    trl_micro_batch: int


def cases() -> dict[str, Case]:
    gsm8k_file = DATA / "benchmarks" / "gsm8k_train.jsonl.gz"
    gsm8k = {"preset": "gsm8k", "source": {"uri": str(gsm8k_file)}, "select": {"take": 4}}
    mawps = {
        "source": {"uri": str(DATA / "benchmarks" / "mawps_singleop.jsonl.gz")},
        "fields": {"question": "input", "answer": "target"},
        "select": {"seed": 1, "take": 4},
    }
    with gzip.open(gsm8k_file) as file:
        shots = [json.loads(line) for line in file][100:106]
    examples = "".join(f"Question: {shot['question']}\nAnswer: {shot['answer']}\n\n" for shot in shots)

    def run(prompt: str, group_size: int, max_tokens: int) -> dict[str, Any]:
        sizes = {
            "steps": 2,
            "questionsPerStep": 2,
            "groupSize": group_size,
            "sampling": {"maxTokens": max_tokens},
        }
        return {"prompt": prompt, "reward": {"rule": {"answerFormat": "lastNumber"}}, **sizes}

    step_by_step = "{question}\nSolve it step by step and put the final answer in \\boxed{}."
    return {
        "gsm8k": Case(gsm8k, run(step_by_step, 16, 256), trl_micro_batch=4),
        "short": Case(mawps, run("{question} Answer in one short sentence.", 64, 32), trl_micro_batch=8),
        "few-shot": Case(gsm8k, run(examples + "Question: {question}\nAnswer:", 8, 128), trl_micro_batch=1),
    }


def run_case(case: Case, options: argparse.Namespace, folder: Path) -> dict[str, Measure]:
    os.environ["MATHMILL_HOME"] = str(folder / "home")
    spec = case.run | {"precision": options.precision, "seed": options.seed}
    references = {"model": {"kind": "Model", "name": "it"}, "problems": [{"kind": "Dataset", "name": "it"}]}
    model, dataset = {"source": {"uri": options.model}}, {"type": "problems", **case.dataset}
    imports = write(folder / "imports.yaml", ("Model", model), ("Dataset", dataset))
    mathmill("run", imports)
    usage = mathmill("run", imports, write(folder / "run.yaml", ("GRPORun", spec | references)))
    mathmill("pull", "GRPORun/it", folder / "ours", "--output", "metrics")
    measures = {"Mathmill": measure(folder / "ours" / "metrics.jsonl", *usage)}
    if not options.alone:
        mathmill("pull", "Model/it", folder / "model")
        mathmill("pull", "Dataset/it", folder / "dataset")
        (folder / "spec.json").write_text(
            json.dumps(spec | {"microBatch": options.trl_micro_batch or case.trl_micro_batch})
        )
        usage = watch(HERE / "grpo_trl.py", folder)
        measures["TRL"] = measure(folder / "trl.jsonl", *usage)
    return measures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="any of gsm8k, short and few-shot; by default, all")
    parser.add_argument(
        "--model", default="hf://HuggingFaceTB/SmolLM2-135M-Instruct", help="a Model's source.uri"
    )
    parser.add_argument(
        "--random-weights", action="store_true", help="SmolLM2-135M's shape, with no download"
    )
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trl-micro-batch", type=int)
    parser.add_argument("--alone", action="store_true", help="leave TRL out")
    options = parser.parse_args()
    missed = False
    with tempfile.TemporaryDirectory() as top:
        if options.random_weights:
            options.model = f"{top}/random"
            watch(HERE / "random_model.py", options.model, DATA / "benchmarks" / "gsm8k_train.jsonl.gz")
        best_rate = matmul_rate(options.precision)
        print("case      side       tokens  tokens/s  of limit  whole s  peak GiB")
        for name, case in cases().items():
            if options.cases and name not in options.cases:
                continue
            with tempfile.TemporaryDirectory() as folder:
                measures = run_case(case, options, Path(folder))
                model = json.loads(
                    subprocess.check_output(
                        [sys.executable, "-m", "mathmill.cli", "get", "Model/it", "-o", "json"]
                    )
                )
            # Five passes of two operations a weight: sampling, reference, forward, and two backward.
            limit = best_rate / (10 * model["status"]["metrics"]["parameters"])
            for side, one in measures.items():
                print(
                    f"{name:9} {side:9} {one.tokens:7} {one.rate:9.1f} {one.rate / limit:9.0%} "
                    f"{one.whole_seconds:8.1f} {one.peak_bytes / 2**30:9.2f}",
                    flush=True,
                )
            if peer := measures.get("TRL"):
                speed, memory = (
                    measures["Mathmill"].rate / peer.rate,
                    measures["Mathmill"].peak_bytes / peer.peak_bytes,
                )
                print(f"{name:9} {speed:.2f}x the speed, in {memory:.2f}x the memory", flush=True)
                missed |= speed < TARGET_SPEED_UP or memory > 1
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Agreement with labels, and speed, of Mathmill's lenient grader and of math-verify alone.

    python benchmarks/grading.py [--data DIRECTORY]

Mathmill gets one worker, started afresh for each set and inside its time. math-verify runs in this
process, with its import outside its time. Exits with status 1 if a target is missed.
"""

import argparse
import gzip
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from math_verify import parse, verify

from mathmill_workloads.grading import Grader

SPEED_UP_TARGET = 3
AGREEMENT_TARGETS = {"GSM8K": 1.0, "ProcessBench MATH": 0.985}


class Example(NamedTuple):
    gold: str
    response: str
    correct: bool


def read_rows(path: Path) -> list[dict[str, Any]]:
    with gzip.open(f"{path}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def labelled_sets(data: Path) -> dict[str, list[Example]]:
    folder = data / "grading"
    golds = {(row["file"], row["id"]): row["gold"] for row in read_rows(folder / "processbench_gold")}

    def stepwise(name: str) -> list[Example]:
        return [
            Example(golds[name, row["id"]], "\n\n".join(row["steps"]), row["final_answer_correct"])
            for row in read_rows(folder / name)
            if (name, row["id"]) in golds
        ]

    return {
        "GSM8K": [
            Example(row["ground_truth"].rpartition("A:")[2].strip(), sample["solution"], sample["is_correct"])
            for row in read_rows(folder / "gsm8k_model_solutions")
            for sample in row.values()
            if isinstance(sample, dict)
        ],
        "ProcessBench MATH": stepwise("processbench_math"),
        "ProcessBench GSM8K": stepwise("processbench_gsm8k"),
        "MR-GSM8K": stepwise("mr_gsm8k_steps"),
        "Qwen2.5-Math": [
            Example(row["gt"], response, score)
            for row in read_rows(folder / "qwen25_math_cot_100x8")
            for response, score in zip(row["response"], row["score"], strict=True)
        ],
    }


def mathmill(examples: list[Example]) -> list[bool]:
    with Grader(workers=1) as grader:
        verdicts = grader.grade([(gold, response) for gold, response, _ in examples], "lenient")
    if grader.errors:
        raise RuntimeError(f"{grader.errors} comparisons timed out or crashed")
    return [verdict.correct for verdict in verdicts]


def math_verify_alone(examples: list[Example]) -> list[bool]:
    return [verify(parse(f"${gold}$"), parse(response)) for gold, response, _ in examples]


def measure(grade: Callable[[list[Example]], list[bool]], examples: list[Example]) -> tuple[float, float]:
    """The share of verdicts that agree with the labels, and the seconds they took."""
    start = time.perf_counter()
    verdicts = grade(examples)
    seconds = time.perf_counter() - start
    agreed = sum(verdict == example.correct for verdict, example in zip(verdicts, examples, strict=True))
    return agreed / len(examples), seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=os.environ.get("MATHMILL_DATA", "../shared/data"))
    data = parser.parse_args().data
    if not (data / "grading").is_dir():
        parser.error(f"no labelled sets in {data / 'grading'}: pass --data or set MATHMILL_DATA")

    print(f"{'':28}{'Mathmill':>20}{'math-verify':>20}")
    print(f"{'Set':20}{'Answers':>8}{'Agreement   Seconds':>20}{'Agreement   Seconds':>20}{'Speed-up':>10}")
    missed = False
    for name, examples in labelled_sets(data).items():
        agreement, seconds = measure(mathmill, examples)
        baseline_agreement, baseline_seconds = measure(math_verify_alone, examples)
        speed_up = baseline_seconds / seconds
        met = (
            agreement >= max(baseline_agreement, AGREEMENT_TARGETS.get(name, 0))
            and speed_up >= SPEED_UP_TARGET
        )
        missed |= not met
        print(
            f"{name:20}{len(examples):8}{agreement:10.2%}{seconds:10.3f}"
            f"{baseline_agreement:10.2%}{baseline_seconds:10.3f}{speed_up:9.1f}x{'' if met else '  MISSED'}"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

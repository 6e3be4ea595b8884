"""A process reward model trained on people's step labels, beside the majority baseline on unseen questions.

The baseline gives every step the commoner label. Exits with 1 unless the model has the higher step accuracy.
"""

import argparse
import gzip
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from transformers import AutoModelForCausalLM, AutoTokenizer, logging

from harness import DATA, mathmill, write
from mathmill_workloads.rewards.label_sets import is_held_out

HELD_OUT, HELD_OUT_FOR_TUNING = 0.25, 0.45


class Case(NamedTuple):
    files: list[str]
    question: str
    reading: dict[str, Any]
    settings: dict[str, float]
    """The defaults of the options."""


CASES = {
    "arithmetic": Case(
        ["bigbench_mistake_arithmetic"],
        "input",
        {"fields": {"question": "input", "firstError": "mistake_index"}},
        {"layers": 2, "epochs": 12, "rate": 2e-3, "batch_size": 8},
    ),
    "gsm8k": Case(
        ["mr_gsm8k_steps", "processbench_gsm8k"],
        "problem",
        {"preset": "processbench"},
        {"layers": 4, "epochs": 1, "rate": 3e-4, "batch_size": 16},
    ),
}


def write_labels(case: Case, file: Path, is_tuning: bool) -> Path:
    with file.open("wb") as kept:
        for name in case.files:
            with gzip.open(DATA / "grading" / f"{name}.jsonl.gz") as lines:
                for line in lines:
                    if not (is_tuning and is_held_out(json.loads(line)[case.question], HELD_OUT)):
                        kept.write(line)
    return file


def write_first_layers(options: argparse.Namespace, folder: Path) -> Path:
    logging.set_verbosity_error()  # It would list the layers that are dropped.
    logging.disable_progress_bar()
    cut = {"num_hidden_layers": options.layers} if options.layers else {}
    AutoModelForCausalLM.from_pretrained(options.model, **cut).save_pretrained(folder)
    AutoTokenizer.from_pretrained(options.model).save_pretrained(folder)
    return folder


def show(report: dict[str, Any]) -> None:
    held_out, calibration = report["heldOut"], report["heldOut"]["calibration"]
    for name, counts in (("Trained on", report["training"]), ("Held out", held_out)):
        print(name, ", ".join(f"{counts[one]:,} {one}" for one in ("questions", "solutions", "labels")))
    print(f"{'':20}{'model':>8}{'baseline':>10}")
    for name, ours, theirs in (
        ("step accuracy", held_out["accuracy"], held_out["majorityAccuracy"]),
        ("balanced accuracy", held_out["balancedAccuracy"], 0.5),
        ("AUC", held_out["auc"], 0.5),
        ("first-error F1", held_out["firstError"]["f1"], 0),
        ("Brier score", calibration["brier"], calibration["constantBrier"]),
        ("calibration error", calibration["expectedError"], 0),
    ):
        print(f"{name:20}{ours:8.3f}{theirs:10.3f}")
    for name, (low, high) in held_out["intervals"].items():
        print(f"{name} is {held_out[name]:.3f}, with a 95% interval of [{low:.3f}, {high:.3f}]")


def main(options: argparse.Namespace, folder: Path) -> int:
    os.environ["MATHMILL_HOME"] = str(folder / "home")
    case = CASES[options.case]
    labels = write_labels(case, folder / "labels.jsonl", options.tuning)
    spec = {
        "model": {"kind": "Model", "name": "it"},
        "labels": [{"kind": "Dataset", "name": "it"}],
        "supervision": "process",
        "heldOut": HELD_OUT_FOR_TUNING if options.tuning else HELD_OUT,
        "epochs": options.epochs,
        "batchSize": options.batch_size,
        "optimizer": {"learningRate": options.rate, "warmupSteps": 5, "schedule": "cosine"},
        "seed": options.seed,
    }
    manifests = write(
        folder / "it.yaml",
        ("Model", {"source": {"uri": str(write_first_layers(options, folder / "model"))}}),
        ("Dataset", {"type": "labels", "source": {"uri": str(labels)}} | case.reading),
        ("RewardModelRun", spec),
    )
    seconds, _ = mathmill("run", manifests)
    mathmill("pull", "RewardModelRun/it", folder / "out", "--output", "report")
    show(report := json.loads((folder / "out" / "report.json").read_bytes()))
    print(f"It took {seconds:.0f} s")
    return int(report["heldOut"]["gain"] <= 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, default="arithmetic")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M", help="a name on the Hub, or a folder"
    )
    parser.add_argument("--layers", type=int, help="how many of its first layers to keep; 0 is all")
    parser.add_argument("--epochs", type=float)
    parser.add_argument("--rate", type=float)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--tuning", action="store_true", help="drop the held-out questions, and report on others instead"
    )
    parser.set_defaults(**CASES[parser.parse_args().case].settings)
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(parser.parse_args(), Path(temporary)))

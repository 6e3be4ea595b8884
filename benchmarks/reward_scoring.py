"""A reward model's scores of real groups of outputs, beside transformers' on padded batches sorted by length.

Exits with 1 if the scores differ, or if Mathmill is less than twice as fast.
"""

import argparse
import gzip
import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging, set_seed

from harness import DATA
from mathmill.api.kinds.reward_model import Stepping
from mathmill.api.step import StepDescription
from mathmill.store import open_store
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.tokenizer import Tokenizer
from mathmill_workloads.rewards.model import STEPPING_FILE, RewardModel, Worked, readings_of
from mathmill_workloads.runtime.context import Input, StepContext

TARGET_SPEED_UP, TOLERANCE = 2.0, 1e-3
# Each file's number of questions, and how to find the outputs in a row.
CASES: dict[str, tuple[int, Callable[[Any], list[str]]]] = {
    "qwen25_math_cot_100x8": (4, lambda row: row["response"]),
    "gsm8k_model_solutions": (
        12,
        lambda row: [one["solution"] for one in row.values() if isinstance(one, dict)],
    ),
}


def solutions_of(case: str, scale: float) -> list[Worked]:
    questions, outputs_of = CASES[case]
    with gzip.open(DATA / "grading" / f"{case}.jsonl.gz") as lines:
        rows = map(json.loads, islice(lines, max(1, round(questions * scale))))
        return [Worked(row["question"], [text]) for row in rows for text in outputs_of(row)]


def write_scorer(name: str, folder: Path) -> Any:
    """Its head is random, which changes no cost. Gives transformers' own model."""
    set_seed(0)
    network = AutoModelForSequenceClassification.from_pretrained(name, num_labels=1, dtype=torch.float32)
    network.save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    (folder / STEPPING_FILE).write_bytes(Stepping().to_bytes())
    network.config.pad_token_id = network.config.vocab_size - 1  # Any that no output ends in.
    return network


@torch.inference_mode()
def padded_chances(
    network: Any, tokenizer: Tokenizer, size: int, solutions: list[Worked]
) -> list[list[float]]:
    rows = [torch.tensor(one.inputs) for one in readings_of(tokenizer, solutions)]
    lengths, chances = torch.tensor([len(row) for row in rows]), torch.zeros(len(rows), 1)
    for batch in lengths.argsort().split(size):
        tokens = pad_sequence([rows[at] for at in batch], True, network.config.pad_token_id)
        mask = torch.arange(tokens.shape[1]) < lengths[batch, None]
        chances[batch] = network(tokens, attention_mask=mask.long(), use_cache=False).logits.sigmoid()
    return chances.tolist()


def timed(
    score: Callable[[list[Worked]], list[list[float]]], solutions: list[Worked]
) -> tuple[float, torch.Tensor]:
    score([Worked("What is 1 + 1?", ["2"])])  # The first call starts threads and reads the weights in.
    began = time.perf_counter()
    chances = torch.tensor(score(solutions))
    return time.perf_counter() - began, chances


def main(options: argparse.Namespace, folder: Path) -> int:
    logging.set_verbosity_error()  # It would say that the head is new.
    network, misses = write_scorer(options.model, saved := folder / "model"), 0
    description = StepDescription(fingerprint="benchmark", attempt=1, workload="", settings={}, outputs=[])
    context = StepContext(description, open_store(str(folder / "store")), folder)
    ours = RewardModel(context, Input(options.model, "", saved), Placement(torch.device("cpu")))
    tokenizer = Tokenizer(saved)
    for case in CASES:
        solutions = solutions_of(case, options.scale)
        tokens = sum(len(one.inputs) for one in readings_of(tokenizer, solutions))
        seconds, chances = timed(ours.chances, solutions)
        print(f"{case}: {len(solutions)} outputs, {tokens:,} tokens with their questions")
        print(f"  {'Mathmill':24}{seconds:6.1f} s {tokens / seconds:7,.0f} tokens/s")
        ratios, gaps = [], []
        for size in options.batch_sizes:
            theirs, expected = timed(partial(padded_chances, network, tokenizer, size), solutions)
            print(f"  {f'transformers, batch {size}':24}{theirs:6.1f} s {tokens / theirs:7,.0f} tokens/s")
            ratios.append(theirs / seconds)
            gaps.append((chances - expected).abs().max().item())
        print(f"  {min(ratios):.2f}x the best of those; chances differ by at most {max(gaps):.1e}")
        misses += min(ratios) < TARGET_SPEED_UP or max(gaps) > TOLERANCE
    return int(misses > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M", help="a name on the Hub, or a folder"
    )
    parser.add_argument(
        "--scale", type=float, default=1, help="times as many questions; 0 is one, for a smoke test"
    )
    parser.add_argument(
        "--batch-sizes", type=int, nargs="+", default=[1, 4, 16], help="transformers'; the best counts"
    )
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(parser.parse_args(), Path(temporary)))

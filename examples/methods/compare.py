"""Trains one small model by each of the paper's seven methods, and prints their held-out accuracy."""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
from itertools import islice, permutations, product
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml
from tokenizers import Tokenizer, decoders, models

HERE = Path(__file__).parent
MATHMILL = Path(sys.executable).with_name("mathmill")
MODELS = ("start", "rft", "online-rft", "dpo", "ppo", "grpo-outcome", "grpo-process", "grpo-iterative")
SCORES = {"accuracy": "Greedy", "pass@1": "Pass@1"}
PROBLEMS = {"held-out": 500, "train": 960, "reward": 960}
# The starting model's texts: how many, and how often they copy a plus, and a minus, as the other sign.
WORKED = {"sound": (32_000, 0, 0), "flawed": (8000, 0.1, 0.6)}

Chain = tuple[int, ...]
Scores = dict[str, dict[str, dict[str, Any]]]


def question(chain: Chain) -> str:
    return str(chain[0]) + "".join(f"{term:+}" for term in chain[1:])


def worked(chain: Chain, misreads_plus: float, misreads_minus: float, chance: random.Random) -> str:
    total, text = chain[0], f"{question(chain)}\n"
    for term in chain[1:]:
        read = -term if chance.random() < (misreads_plus if term > 0 else misreads_minus) else term
        text += f"{total}{read:+}={total + read}\n"
        total += read
    return f"{text}\\boxed{{{total}}}"


def write_data(folder: Path) -> None:
    """No question is in two files."""
    chains = [
        (first, *terms)
        for first in range(25, 85)
        for digits in permutations(range(1, 7), 3)
        for terms in product(*((digit, -digit) for digit in digits))
    ]
    chance = random.Random(0)
    chance.shuffle(chains)
    unused, files = iter(chains), {}
    for name, size in PROBLEMS.items():
        files[name] = [{"question": question(one), "answer": str(sum(one))} for one in islice(unused, size)]
    for name, (size, plus, minus) in WORKED.items():
        files[name] = [{"text": worked(one, plus, minus, chance)} for one in islice(unused, size)]
    for name, rows in files.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_model(folder: Path) -> None:
    """A Llama with no weights, and a token for each character."""
    folder.mkdir(exist_ok=True)
    vocabulary = {piece: number for number, piece in enumerate(["</s>", *"0123456789+-=\n}", "\\boxed{"])}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges=[]))
    tokenizer.add_special_tokens(["</s>"])
    tokenizer.add_tokens(["\\boxed{"])
    tokenizer.decoder = decoders.Fuse()
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "vocab_size": len(vocabulary),
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 128,
        "initializer_range": 0.08,
        "rope_parameters": {"rope_type": "default", "rope_theta": 50},
        "bos_token_id": None,
        "eos_token_id": 0,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "</s>"}))


def write_manifests(folder: Path, seed: int) -> None:
    shutil.copyfile(HERE / "start.yaml", folder / "start.yaml")
    documents = list(yaml.safe_load_all((HERE / "methods.yaml").read_text()))
    for document in documents:
        document["spec"]["seed"] = seed
    (folder / "methods.yaml").write_text(yaml.safe_dump_all(documents, sort_keys=False))


def run(folder: Path, seed: int) -> Scores:
    """Each score of each model, with its change from the starting model's. Finished steps are reused."""
    write_manifests(folder, seed)
    place = {"cwd": folder, "env": os.environ | {"MATHMILL_HOME": str(folder / "home")}}
    subprocess.run([MATHMILL, "run", "start.yaml", "methods.yaml"], stdout=sys.stderr, check=True, **place)
    evaluations = [f"EvalRun/{name}" for name in MODELS]
    compared = json.loads(subprocess.check_output([MATHMILL, "compare", *evaluations, "-o", "json"], **place))
    found = compared["benchmarks"]["held-out"]["scores"]
    return {score: dict(zip(MODELS, found[score], strict=True)) for score in SCORES}


def prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_data(folder)
    write_model(folder / "blank")


def print_table(seeds: list[Scores]) -> None:
    """In percent, as the mean (lowest–highest) over seeds, with the best pass@1 first."""

    def values(score: str, model: str) -> list[float]:
        return [100 * scores[score][model]["value"] for scores in seeds]

    print("| Model |", " | ".join(SCORES.values()), "|\n|---|---|---|")
    for model in sorted(MODELS, key=lambda model: -fmean(values("pass@1", model))):
        spreads = (values(score, model) for score in SCORES)
        cells = (f"{fmean(own):.1f} ({min(own):.1f}–{max(own):.1f})" for own in spreads)
        print(f"| {model} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to keep the data, the manifests and all results")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    prepare(folder)
    try:
        print_table([run(folder, seed) for seed in arguments.seeds])
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)  # Mathmill has said why.


if __name__ == "__main__":
    main()

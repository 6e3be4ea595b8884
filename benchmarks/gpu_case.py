"""The work that both sides of `gpu.py` do: a shape, prompts, and the outputs' lengths."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from random_model import SHAPES, write_weights

EOS, MAX_TOKENS = 0, 1024
# Of the questions and written solutions of GSM8K's training set and MATH's test set, in SmolLM2's tokens.
LEVELS = 0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 1
QUANTILES = {
    "GSM8K": ((12, 37, 45, 56, 71, 90, 110, 130, 223), (30, 65, 84, 113, 153, 199, 253, 292, 454)),
    "MATH": ((8, 22, 33, 48, 75, 143, 303, 455, 1520), (16, 62, 93, 160, 289, 482, 761, 1032, 2167)),
}
# A chat template and an instruction.
TEMPLATE_TOKENS = 40


@dataclass
class Case:
    shape: str
    prompts: list[list[list[int]]]
    """For each step, its questions' tokens."""
    lengths: list[list[list[int]]]
    """For each step and question, where its outputs are cut, since random weights would never stop."""
    uses_vllm: bool = False
    trl_micro_batch: int = 32

    @classmethod
    def read(cls, folder: Path) -> "Case":
        return cls(**json.loads((folder / "case.json").read_text()))

    def write(self, folder: Path) -> None:
        (folder / "case.json").write_text(json.dumps(vars(self)))

    @property
    def max_tokens(self) -> int:
        return int(np.max(self.lengths))

    @property
    def longest(self) -> int:
        return max(len(prompt) for prompts in self.prompts for prompt in prompts) + self.max_tokens

    def useful_operations(self, step: int) -> int:
        """Of an update: 6 for each weight that multiplies a token, and 12 for each number attended to.

        A prompt counts once for its group. Padding, masked scores and recomputation do not count.
        """
        vocabulary, width, inner, layers, heads, key_heads = SHAPES[self.shape]
        layer = width * (2 * width + 2 * width * key_heads // heads + 3 * inner)
        total = 0
        for prompt, lengths in zip(map(len, self.prompts[step]), self.lengths[step], strict=True):
            # The last token of an output is predicted, but never read.
            seen = [range(1, prompt + 1), *(range(prompt + 1, prompt + length) for length in lengths)]
            total += layers * (6 * layer * sum(map(len, seen)) + 12 * width * sum(map(sum, seen)))
            total += 6 * vocabulary * width * sum(lengths)
        return total


def draw_case(shape: str, data: str, steps: int, questions: int, group_size: int, shrink: int) -> Case:
    chance = np.random.default_rng(0)

    def lengths(quantiles: tuple[int, ...], *size: int, added: int = 0) -> np.ndarray:
        drawn = np.interp(chance.random(size), LEVELS, quantiles).clip(max=MAX_TOKENS) + added
        return np.ceil(drawn / shrink).astype(int).clip(min=2)

    of_questions, of_solutions = QUANTILES[data]
    prompts = [
        [chance.integers(EOS + 1, SHAPES[shape][0], length).tolist() for length in row]
        for row in lengths(of_questions, steps, questions, added=TEMPLATE_TOKENS)
    ]
    return Case(shape, prompts, lengths(of_solutions, steps, questions, group_size).tolist())


def write_model(folder: Path, shape: str) -> None:
    words = Tokenizer(models.WordLevel({word_for(token): token for token in range(SHAPES[shape][0])}))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    end = word_for(EOS)
    PreTrainedTokenizerFast(tokenizer_object=words, eos_token=end, pad_token=end).save_pretrained(folder)
    write_weights(folder, shape, EOS, "qwen2")


def word_for(token: int) -> str:
    return f"<{token}>"


def rewards(count: int) -> list[float]:
    """Every group has some spread, so that neither side can skip any work."""
    return [float(number % 2) for number in range(count)]


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()

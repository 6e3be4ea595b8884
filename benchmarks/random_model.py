"""Writes a model of a real shape with random weights, for machines that cannot download one."""

import gzip
import json
import sys
from pathlib import Path

from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast, set_seed

SIZES = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
# SmolLM2-135M, two of Qwen2.5, and one for trials.
SHAPES = {
    "135M": (49152, 576, 1536, 30, 9, 3),
    "0.5B": (151936, 896, 4864, 24, 14, 2),
    "1.5B": (151936, 1536, 8960, 28, 12, 2),
    "tiny": (2048, 128, 256, 2, 2, 1),
}


def main(folder: str, gsm8k: str, shape: str = "135M") -> None:
    with gzip.open(gsm8k) as file:
        texts = [text for row in map(json.loads, file) for text in row.values()]
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(texts, SHAPES[shape][0], special_tokens=["<end>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, eos_token="<end>", pad_token="<end>"
    )
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}<end>{% endfor %}"
    tokenizer.save_pretrained(folder)
    write_weights(Path(folder), shape, tokenizer.eos_token_id)


def write_weights(folder: Path, shape: str, eos: int, architecture: str = "llama") -> None:
    config = AutoConfig.for_model(
        architecture,
        **dict(zip(SIZES.split(), SHAPES[shape], strict=True)),
        max_position_embeddings=8192,
        tie_word_embeddings=True,
        bos_token_id=None,
        eos_token_id=eos,
    )
    set_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])

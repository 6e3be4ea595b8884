"""Writes a model of a real shape with random weights, for machines that cannot download one."""

import gzip
import json
import sys

from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed

SIZES = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
# SmolLM2-135M and Qwen2.5-1.5B.
SHAPES = {"135M": (49152, 576, 1536, 30, 9, 3), "1.5B": (151936, 1536, 8960, 28, 12, 2)}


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
    config = LlamaConfig(
        **dict(zip(SIZES.split(), SHAPES[shape], strict=True)),
        max_position_embeddings=8192,
        tie_word_embeddings=True,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    set_seed(0)
    LlamaForCausalLM(config).save_pretrained(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Tiny random models, built from a config."""

import json
import random

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.runtime.context import Input

BOS, EOS = 0, 1
# Few enough tokens that a random model often writes a digit and then stops.
ALPHABET = "0123+? "
VOCABULARY = 2 + len(ALPHABET)
CPU = Placement(torch.device("cpu"))
SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 512,
    # Large, so that every token and position matters to the logits.
    "initializer_range": 0.2,
    "bos_token_id": BOS,
    "eos_token_id": EOS,
    "pad_token_id": EOS,
}


def network(architecture="llama", seed=0, **settings):
    torch.manual_seed(seed)
    config = AutoConfig.for_model(architecture, **SHAPE | {"vocab_size": VOCABULARY} | settings)
    built = AutoModelForCausalLM.from_config(config).eval()
    for vector in (weight for weight in built.parameters() if weight.ndim == 1):
        # Norms start at 1 and biases at 0, which would hide a mistake in their use.
        vector.data += config.initializer_range * torch.randn_like(vector)
    return built


def model(architecture="llama", seed=0, placement=CPU, **settings):
    return LanguageModel(network(architecture, seed, **settings).to(placement.device), placement, longest=400)


def tokenizer(alphabet=ALPHABET, **settings):
    pieces = ["<s>", "</s>", *(character.replace(" ", "Ġ") for character in alphabet)]
    backend = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, merges=[]))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    special = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "</s>"}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **special | settings)


def save(folder, architecture="llama", **settings):
    network(architecture, **{"initializer_range": 0.02} | settings).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def opened(folder):
    return ModelFolder(Input("Model/tiny", "sha256:0", folder))


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def write_problems(file, rows=None):
    """By default every answer is 3, which a tiny model can learn."""
    rows = rows or [{"question": f"{a}+{b}?", "answer": "3"} for a in range(4) for b in range(3)]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def texts(letters, count=60):
    chance = random.Random(letters)
    return ["".join(chance.choices(letters, k=chance.randint(5, 60))) for _ in range(count)]


def solutions():
    """Of many lengths, each ending in 3."""
    return [
        {"question": f"{a}+{b}?", "solution": "1+" * (a + b) + "0 3"}
        for a in range(4)
        for b in range(4)
        if a + b
    ]


def padded_log_probs(plain, examples, temperature=1.0):
    """The oracle: transformers' own forward pass on a padded batch. Gives a tensor for each example."""
    rows = [torch.tensor(one.prompt + one.completion) for one in examples]
    tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=EOS)
    mask = torch.arange(tokens.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    logits = plain(input_ids=tokens, attention_mask=mask.long(), use_cache=False).logits
    chosen = (logits[:, :-1] / temperature).log_softmax(-1).gather(2, tokens[:, 1:, None])[..., 0]
    return [
        row[len(one.prompt) - 1 :][: len(one.completion)] for row, one in zip(chosen, examples, strict=True)
    ]


def gradients(module):
    return {name: weight.grad.cpu() for name, weight in module.named_parameters() if weight.grad is not None}

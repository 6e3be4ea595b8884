"""A tiny model that knows a few answers by heart, so that every mode can run with nothing imitated."""

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from support import tiny
from support.runs import Runs
from support.steps import Steps


def python(code):
    return f"```python\n{code}\n```"


def call(code, output):
    return f"{python(code)}\n```output\n{output}\n```\n"


PICK = "pick\nA. 1\nB. 2"
ANSWERS = {
    "tool": call("print(6*7)", "42") + "\\boxed{42}",
    "retry": call("1/0", "ZeroDivisionError: division by zero") + call("9-4", "5") + "\\boxed{5}",
    "program": python("print(2**5)"),
    "endless": python("while 1: pass"),
    "function": python("def f(x): return x+1"),
    PICK: "The answer is (B).",
    "show": "```isabelle\nby auto\n```",
}


def teach(folder):
    """Fine-tunes it with Mathmill's own step, and gives its folder."""
    pieces = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, merges=[]))
    backend.pre_tokenizer, backend.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    runs = Runs(Steps(folder))
    start = tiny.save(
        folder / "start", vocab_size=len(pieces), hidden_size=64, head_dim=16, intermediate_size=128
    )
    PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>").save_pretrained(
        start
    )
    runs.model = runs.steps.artifact(start)
    runs.samples = [
        runs.store_samples([{"question": name, "solution": text} for name, text in ANSWERS.items()])
    ]
    optimizer = {"learningRate": 0.01, "warmupSteps": 10, "schedule": "cosine", "weightDecay": 0}
    result = runs.fine_tune({"steps": 200, "contextLength": 256, "batchTokens": 500, "optimizer": optimizer})
    return runs.steps.path(result, "model")

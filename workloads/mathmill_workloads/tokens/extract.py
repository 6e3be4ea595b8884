"""The `tokenizer` step: a model's tokenizer, without anything that training changes."""

import shutil
from pathlib import Path

import numpy as np

from mathmill.api.base import Metrics
from mathmill.api.errors import InputError
from mathmill.api.tokens import TokenizerSettings
from mathmill.store.base import checked
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.runtime.context import Input, StepContext
from mathmill_workloads.sources import names
from mathmill_workloads.tokens import chat
from mathmill_workloads.tokens.marks import BACKEND_FILE, MARKS_FILE, Marks
from mathmill_workloads.tokens.stored import StoredFiles

_SETTINGS = (names.TOKENIZER_CONFIG, "special_tokens_map.json", "added_tokens.json")
# Left out for documents, whose tokens then serve a model before and after it is given a template.
_TEMPLATES = (chat.TEMPLATE_FILE, "additional_chat_templates/*.jinja")


def run(context: StepContext) -> Metrics:
    for_chat, output = context.settings(TokenizerSettings).for_chat, context.output("tokenizer")
    model = _without_weights(context)
    tokenizer = ModelFolder(model).tokenizer
    if (backend := getattr(tokenizer.pretrained, "backend_tokenizer", None)) is None:
        raise InputError(f"{model.label} needs a {BACKEND_FILE} to be trained. Convert its tokenizer to one")
    if tokenizer.eos is None:
        raise InputError(f"{model.label} has no EOS token. Set eos_token in its {names.TOKENIZER_CONFIG}")
    if not (model.folder / BACKEND_FILE).exists():
        tokenizer.pretrained.save_pretrained(model.folder)  # Spells out what its class took for granted.

    for pattern in _SETTINGS + (_TEMPLATES if for_chat else ()):
        for file in model.folder.glob(pattern):
            shutil.copyfile(file, _place(output, str(file.relative_to(model.folder))))
    # As transformers built it, so that tokenising documents needs only `tokenizers`.
    backend.no_truncation()
    backend.no_padding()
    backend.save(str(output / BACKEND_FILE), pretty=False)
    if for_chat and not tokenizer.pretrained.chat_template:
        tokenizer.pretrained.chat_template = template = chat.plain_template(tokenizer)
        (output / chat.TEMPLATE_FILE).write_text(template, encoding="utf-8")

    vocabulary = 1 + max(backend.get_vocab().values())
    marks = Marks(
        token_type=np.min_scalar_type(vocabulary - 1).name,
        document_start=[] if tokenizer.bos is None else [tokenizer.bos],
        document_end=tokenizer.eos,
        turn_end=chat.turn_end(tokenizer, model.label) if for_chat else None,
    )
    (output / MARKS_FILE).write_bytes(marks.to_bytes())
    return {"vocabulary": vocabulary}


def _without_weights(context: StepContext) -> Input:
    (given,), folder = context.description.inputs, context.scratch / "model"
    files = StoredFiles(context.store, given.artifact)
    for name in names.matching(files.entries, *names.BESIDE_WEIGHTS, "*.py"):
        _place(folder, name).write_bytes(files.read(name))
    return Input(given.label, given.artifact.digest, folder)


def _place(folder: Path, name: str) -> Path:
    (file := folder / checked(name)).parent.mkdir(parents=True, exist_ok=True)
    return file

"""Gives a base model a chat template, and makes any model stop where its template ends a turn."""

import json
import shutil
from pathlib import Path

from mathmill.api.errors import InputError
from mathmill_workloads.models.tokenizer import GENERATION_CONFIG, Tokenizer, as_list, read_json
from mathmill_workloads.sources.names import CONFIG
from mathmill_workloads.tokens.marks import Marks

TEMPLATE_FILE = "chat_template.jinja"
# Stands for a message, to see what a template puts around it. Unicode keeps it out of real text.
PROBE = "\ufdd1"
_PLAIN_TURNS = """\
{%- for message in messages %}
    {{- message['role'] | capitalize + ': ' + message['content'] }}
    {{- end_of_turn if message['role'] == 'assistant' else '\\n\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- 'Assistant:' }}
{%- endif %}"""


def plain_template(tokenizer: Tokenizer) -> str:
    """It spells its tokens out, since a model may declare its EOS only in config.json."""

    def literal(token: int | None) -> str:
        spelling = "" if token is None else tokenizer.pretrained.convert_ids_to_tokens(token)
        return json.dumps(spelling, ensure_ascii=False)

    opening = f"{{%- set end_of_turn = {literal(tokenizer.eos)} %}}\n{{{{- {literal(tokenizer.bos)} }}}}\n"
    return opening + _PLAIN_TURNS


def after_answer(tokenizer: Tokenizer) -> str:
    """What the template writes after the assistant's text."""
    exchange = [{"role": "user", "content": "1"}, {"role": "assistant", "content": PROBE}]
    return "".join(tokenizer.render([exchange], as_prompts=False)[0].split(PROBE)[1:])


def turn_end(tokenizer: Tokenizer, label: str) -> int:
    try:
        ending = after_answer(tokenizer)
    except Exception as error:  # A template is a program, and may raise anything.
        raise InputError(f"the chat template of {label} refuses a question and its answer: {error}") from None
    found = [
        (not token.special, ending.index(token.content), number)
        for number, token in tokenizer.pretrained.added_tokens_decoder.items()
        if token.content.strip() and token.content in ending
    ]
    if not found:
        raise InputError(
            f"the chat template of {label} does not end the assistant's turn with a special token, so the "
            "model could not learn to stop. Add eos_token there, or remove the template to get a plain one"
        )
    return int(min(found)[-1])


def add_template(tokenizer_folder: Path, model_folder: Path) -> None:
    """Makes a saved model chat as it was trained to, with the tokenizer artifact in `tokenizer_folder`."""
    if (tokenizer_folder / TEMPLATE_FILE).exists() and not (model_folder / TEMPLATE_FILE).exists():
        shutil.copyfile(tokenizer_folder / TEMPLATE_FILE, model_folder / TEMPLATE_FILE)
    generation, end = read_json(model_folder / GENERATION_CONFIG), Marks.of(tokenizer_folder).turn_end
    stop_tokens = as_list((generation or read_json(model_folder / CONFIG)).get("eos_token_id"))
    if end is not None and end not in stop_tokens:
        content = json.dumps(generation | {"eos_token_id": [*stop_tokens, end]}, indent=2)
        (model_folder / GENERATION_CONFIG).write_text(content + "\n", encoding="utf-8")

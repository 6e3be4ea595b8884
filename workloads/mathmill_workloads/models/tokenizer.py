"""Text to tokens and back, as the model's own files define it."""

import json
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedTokenizerFast

from mathmill.api.base import Json
from mathmill.api.generation import QUESTION
from mathmill_workloads.models.prefix_tree import Tokens

# Some chat templates print today's date, which would change a run that resumes tomorrow.
_TEMPLATE_DATE = date(2025, 1, 1)


class Tokenizer:
    def __init__(self, folder: Path, config: PreTrainedConfig, *, trust_remote_code: bool = False) -> None:
        self._tokenizer: Any
        if (folder / "tokenizer.json").exists():
            # A model's tokenizer class may rebuild the pipeline its own way, and lose spaces in doing so.
            self._tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        else:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
        declared = (
            _read_json(folder / "generation_config.json").get("eos_token_id"),
            getattr(config, "eos_token_id", None),
            self._tokenizer.eos_token_id,
        )
        listed = (ids if isinstance(ids, list) else [ids] for ids in declared if ids is not None)
        self.stop_tokens = frozenset(token for ids in listed for token in ids)
        bos = self._tokenizer.bos_token_id
        adds_bos = _read_json(folder / "tokenizer_config.json").get("add_bos_token")
        wants_bos = bos is not None and (adds_bos or bos in self._tokenizer.encode("a")[:1])
        self._opening: Tokens = (bos,) if wants_bos and not self._tokenizer.chat_template else ()
        special = [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")

    def encode_prompts(self, prompts: Sequence[str], questions: Sequence[str]) -> list[Tokens]:
        """Each question in its prompt, as the user's turn of the chat template if there is one."""
        pairs = list(zip(prompts, questions, strict=True))
        texts = self._as_turns([prompt.replace(QUESTION, question) for prompt, question in pairs])
        encoded = self._tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        return [
            self._opened(self._encode_apart(prompt, question) if self._special.search(question) else tokens)
            for (prompt, question), tokens in zip(pairs, encoded, strict=True)
        ]

    def decode(self, completions: Sequence[Tokens]) -> list[str]:
        bodies = [list(tokens[:-1] if tokens[-1] in self.stop_tokens else tokens) for tokens in completions]
        texts: list[str] = self._tokenizer.batch_decode(bodies, clean_up_tokenization_spaces=False)
        return texts

    def _as_turns(self, messages: list[str]) -> list[str]:
        if not self._tokenizer.chat_template:
            return messages
        texts: list[str] = self._tokenizer.apply_chat_template(
            [[{"role": "user", "content": message}] for message in messages],
            tokenize=False,
            add_generation_prompt=True,
            strftime_now=_TEMPLATE_DATE.strftime,
        )
        return texts

    def _encode_apart(self, prompt: str, question: str) -> list[int]:
        """For a question that spells out a special token, which must stay text."""
        first, *others = self._as_turns([prompt])[0].split(QUESTION)
        tokens: list[int] = self._tokenizer.encode(first, add_special_tokens=False)
        for other in others:
            tokens += self._tokenizer.encode(question, add_special_tokens=False, split_special_tokens=True)
            tokens += self._tokenizer.encode(other, add_special_tokens=False)
        return tokens

    def _opened(self, tokens: list[int]) -> Tokens:
        return tuple(tokens) if tuple(tokens[:1]) == self._opening else (*self._opening, *tokens)


def _read_json(file: Path) -> Json:
    content: Json = json.loads(file.read_bytes()) if file.exists() else {}
    return content

"""Text to tokens and back, as the model's own files define it."""

import copy
import json
import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedTokenizerFast

from mathmill.api.base import Json, content_hash
from mathmill.api.generation import QUESTION
from mathmill_workloads.models.continuing import continuing
from mathmill_workloads.models.prefix_tree import Tokens

# Some chat templates print today's date, which would change a run that resumes tomorrow.
_TEMPLATE_DATE = date(2025, 1, 1)
GENERATION_CONFIG = "generation_config.json"

Messages = list[dict[str, str]]


class Tokenizer:
    def __init__(
        self, folder: Path, config: PreTrainedConfig | None = None, *, trust_remote_code: bool = False
    ) -> None:
        self.pretrained: Any
        if (folder / "tokenizer.json").exists():
            # A model's tokenizer class may rebuild the pipeline its own way, and lose spaces in doing so.
            self.pretrained = PreTrainedTokenizerFast.from_pretrained(folder)
        else:
            self.pretrained = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
        declared = (
            self.pretrained.eos_token_id,
            getattr(config, "eos_token_id", None),
            read_json(folder / GENERATION_CONFIG).get("eos_token_id"),
        )
        stop_tokens = [token for ids in declared for token in as_list(ids)]
        self.stop_tokens, self.eos = frozenset(stop_tokens), next(iter(stop_tokens), None)
        bos = self.pretrained.bos_token_id
        adds_bos = read_json(folder / "tokenizer_config.json").get("add_bos_token")
        wants_bos = bos is not None and (adds_bos or bos in self.pretrained.encode("a")[:1])
        self.bos: int | None = bos if wants_bos else None  # Many name one that they never use.
        self.is_chat = bool(self.pretrained.chat_template)
        special = [token.content for token in self.pretrained.added_tokens_decoder.values() if token.special]
        self.special = re.compile("|".join(map(re.escape, special)) or "(?!)")

    def encode_prompts(
        self, prompts: Sequence[str], questions: Sequence[str], earlier: Sequence[dict[str, str]] = ()
    ) -> list[Tokens]:
        """Each question in its prompt, as the user's turn of the chat template if there is one."""
        pairs = list(zip(prompts, questions, strict=True))
        texts = self.as_turns([prompt.replace(QUESTION, question) for prompt, question in pairs], earlier)
        encoded = self.pretrained(texts, add_special_tokens=False, verbose=False)["input_ids"]
        return [
            self._opened(
                self._encode_apart(self.as_turns([prompt], earlier)[0], question)
                if self.special.search(question)
                else tokens
            )
            for (prompt, question), tokens in zip(pairs, encoded, strict=True)
        ]

    def encode_written(self, texts: Sequence[str]) -> list[Tokens]:
        """Encodes text that goes on from other text, as fine-tuning does. A special token stays text."""
        return [tuple(one.ids) for one in self._continuing.encode_batch_fast(texts, add_special_tokens=False)]

    @cached_property
    def vocabulary(self) -> str:
        """A hash that is equal for two models only if one's sampled tokens mean the same to the other."""
        return content_hash([self.pretrained.get_vocab(), sorted(self.stop_tokens)])

    def without_template(self) -> "Tokenizer":
        plain = copy.copy(self)
        plain.is_chat = False
        return plain

    def ends_turns(self) -> bool:
        """A base model may ship its chat model's template, whose turns end in no token that it stops at."""
        turns = [{"role": "user", "content": "a"}, {"role": "assistant", "content": QUESTION}]
        ending = self.render([turns], as_prompts=False)[0].rpartition(QUESTION)[2]
        return not self.stop_tokens.isdisjoint(self.pretrained.encode(ending, add_special_tokens=False))

    def decode(self, completions: Sequence[Tokens]) -> list[str]:
        bodies = [list(tokens[:-1] if tokens[-1] in self.stop_tokens else tokens) for tokens in completions]
        texts: list[str] = self.pretrained.batch_decode(bodies, clean_up_tokenization_spaces=False)
        return texts

    def render(self, conversations: list[Messages], *, as_prompts: bool) -> list[str]:
        """Each conversation in the chat template. A prompt ends where the assistant is to begin."""
        texts: list[str] = self.pretrained.apply_chat_template(
            conversations,
            tokenize=False,
            add_generation_prompt=as_prompts,
            strftime_now=_TEMPLATE_DATE.strftime,
        )
        return texts

    def as_turns(self, messages: list[str], earlier: Sequence[dict[str, str]] = ()) -> list[str]:
        if not self.is_chat:
            return messages
        return self.render(
            [[*earlier, {"role": "user", "content": message}] for message in messages], as_prompts=True
        )

    @cached_property
    def _continuing(self) -> tokenizers.Tokenizer:
        encoder = continuing(self.pretrained.backend_tokenizer.to_str())
        encoder.no_padding()
        encoder.no_truncation()
        encoder.encode_special_tokens = True
        return encoder

    def _encode_apart(self, prompt: str, question: str) -> list[int]:
        """For a question that spells out a special token, which must stay text."""
        first, *others = prompt.split(QUESTION)
        tokens: list[int] = self.pretrained.encode(first, add_special_tokens=False)
        for other in others:
            tokens += self.pretrained.encode(question, add_special_tokens=False, split_special_tokens=True)
            tokens += self.pretrained.encode(other, add_special_tokens=False)
        return tokens

    def _opened(self, tokens: list[int]) -> Tokens:
        if self.bos is None or self.is_chat or tokens[:1] == [self.bos]:
            return tuple(tokens)
        return (self.bos, *tokens)


def as_list(ids: int | list[int] | None) -> list[int]:
    """A config's `eos_token_id`, in any of its forms."""
    return [ids] if isinstance(ids, int) else ids or []


def read_json(file: Path) -> Json:
    content: Json = json.loads(file.read_bytes()) if file.exists() else {}
    return content

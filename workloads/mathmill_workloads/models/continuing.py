"""Tokenizers for text that goes on from other text."""

import json
from typing import Any

from tokenizers import Tokenizer


def continuing(definition: str) -> Tokenizer:
    """The tokenizer that some JSON defines, for text that goes on from other text."""
    pipeline = json.loads(definition)
    pipeline |= {part: _without_leading_space(pipeline[part]) for part in ("normalizer", "pre_tokenizer")}
    return Tokenizer.from_str(json.dumps(pipeline))


def _without_leading_space(part: Any) -> Any:
    """SentencePiece and its like put a space before each text, which is wrong for one that continues."""
    match part:
        case {"type": "Prepend"}:
            return {"type": "Sequence", "normalizers": []}
        case {"type": "Metaspace"}:
            return part | {"prepend_scheme": "never"}
        case {"type": "ByteLevel", "add_prefix_space": True}:
            return part | {"add_prefix_space": False}
        case dict():
            return {key: _without_leading_space(value) for key, value in part.items()}
        case list():
            return [_without_leading_space(value) for value in part]
    return part

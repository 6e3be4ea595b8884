"""Encodes the pieces of conversations apart, so that no token spans two of them."""

from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from mathmill_workloads.models.continuing import continuing
from mathmill_workloads.tokens.turns import ESCAPE, Piece, Turns


class PieceEncoder:
    def __init__(self, backend_file: Path, turns: Turns) -> None:
        self._turns = turns
        self._beginning = Tokenizer.from_file(str(backend_file))
        self._continuing = continuing(backend_file.read_text(encoding="utf-8"))

    def encode(self, pieces: Sequence[Piece]) -> list[list[int]]:
        # What follows a turn is encoded behind that turn's last token, which may swallow or add a space.
        texts = [self._turns.closing * (piece.kind == "between") + piece.text for piece in pieces]
        begins = [piece.kind in ("opening", "between") for piece in pieces]
        encodings = {
            begin: iter(
                backend.encode_batch_fast(
                    [text for text, its in zip(texts, begins, strict=True) if its == begin],
                    add_special_tokens=False,
                )
            )
            for begin, backend in ((True, self._beginning), (False, self._continuing))
        }
        encoded = []
        for piece, text, begin in zip(pieces, texts, begins, strict=True):
            tokens = next(encodings[begin]).ids
            if ESCAPE in text:
                tokens = self._encode_escaped(text, self._beginning if begin else self._continuing)
            encoded.append(tokens[1:] if piece.kind == "between" else tokens)
        return encoded

    def _encode_escaped(self, text: str, backend: Tokenizer) -> list[int]:
        tokens: list[int] = []
        for number, part in enumerate(self._turns.special.split(text)):
            backend.encode_special_tokens = number % 2 == 0  # True makes them plain text.
            tokens += backend.encode(part.replace(ESCAPE, ""), add_special_tokens=False).ids
            backend.encode_special_tokens = False
            backend = self._continuing
        return tokens

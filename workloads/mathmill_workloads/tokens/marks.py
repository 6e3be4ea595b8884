"""What a `tokenizer` artifact holds beside the model's own tokenizer files."""

from pathlib import Path

from mathmill.api.base import Schema

MARKS_FILE = "marks.json"
BACKEND_FILE = "tokenizer.json"


class Marks(Schema):
    token_type: str
    """The smallest NumPy type that holds every token."""
    document_start: list[int]
    document_end: int
    turn_end: int | None = None
    """Only in a tokenizer for chat."""

    @classmethod
    def of(cls, folder: Path) -> "Marks":
        return cls.model_validate_json((folder / MARKS_FILE).read_bytes())

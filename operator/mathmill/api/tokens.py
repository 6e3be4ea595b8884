"""The settings of the steps that tokenise."""

from pydantic import PositiveInt

from mathmill.api.base import Schema


class TokenizerSettings(Schema):
    for_chat: bool = False
    """Whether it will tokenise conversations, and so needs a chat template."""


class DocumentSettings(Schema):
    shard_tokens: PositiveInt = 1 << 22
    """The most tokens in a shard."""


class SolutionSettings(Schema):
    prompt: str | None = None
    """The user's turn, for rows that are a question and a solution. Unset, it is the question alone."""

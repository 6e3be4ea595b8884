"""What a rank and its engine say to each other. The rank's first message is the arguments of `vllm.LLM`."""

from typing import Any, NamedTuple

from mathmill.api.base import Json
from mathmill_workloads.models.prefix_tree import Tokens

# The name under which an engine on a CPU registers its receiver of weights.
CPU_TRANSFER = "mathmill_cpu"


class Call(NamedTuple):
    """Of a method of `vllm.LLM`. It is answered by `Returned`."""

    method: str
    arguments: tuple[Any, ...]


class Add(NamedTuple):
    """It is answered by `Drawn`, after every step of the engine."""

    orders: dict[str, tuple[Tokens, Json]]
    """By its id, each completion's prompt and the arguments of its `vllm.SamplingParams`."""


class Abort(NamedTuple):
    ids: list[str]


class Returned(NamedTuple):
    value: object


class Piece(NamedTuple):
    """The next tokens of a completion."""

    id: str
    tokens: list[int]
    log_probs: list[float]
    ending: str | None
    """`stop` or `length`, if there are no more."""


class Drawn(NamedTuple):
    pieces: list[Piece]


class Failed(NamedTuple):
    """An engine's last words."""

    cause: str
    is_refusal: bool = False
    """Whether vLLM turned the model or the settings down, as it would again."""

"""Settings shared by the kinds that make a model answer questions."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from mathmill.api.base import Schema, cluster_rules
from mathmill.api.resource import Needs, Reference

QUESTION = "{question}"
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
_BACKSLASHES = r"Inside double quotes, write each backslash twice, as in \\boxed"
_PROMPT_RULES = cluster_rules(
    (f"self.contains('{QUESTION}')", f"must hold {QUESTION}"),
    (f"!self.matches(r'{_CONTROL}')", f"holds a control character. {_BACKSLASHES}"),
)


def _holds_question(prompt: str) -> str:
    if QUESTION not in prompt:
        raise ValueError(f"must hold {QUESTION}")
    if control := re.search(_CONTROL, prompt):
        raise ValueError(f"holds {control[0]!r}. {_BACKSLASHES}")
    return prompt


Prompt = Annotated[str, AfterValidator(_holds_question), Field(json_schema_extra=_PROMPT_RULES)]
Precision = Literal["auto", "fp32", "bf16"]
Mode = Literal["cot", "pot", "tools"]
ModelReference = Annotated[Reference, Needs("model")]
DatasetReferences = Annotated[list[Reference], Needs("dataset", "problems")]


class Sampling(Schema):
    """How outputs are drawn. A checkpoint's own sampling defaults are never used."""

    max_tokens: PositiveInt = 1024
    """The longest output, in tokens."""


class Programs(Schema):
    """Limits on each program that a model writes."""

    seconds: PositiveFloat = Field(10, le=600)
    """The time that it may take."""
    memory_mib: int = Field(1024, ge=64, le=65_536)
    """The memory that it may use."""
    output_characters: int = Field(1000, ge=10, le=100_000)
    """How much of what it prints is kept."""
    rounds: int = Field(4, ge=1, le=32)
    """With tools: the most programs that one output may run."""

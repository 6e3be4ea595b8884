"""The base of every schema, and the hash that names things by their content."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

Json = dict[str, Any]
Metrics = dict[str, float]
Name = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)]
Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]


class Schema(BaseModel):
    """Immutable, camelCase when written, and closed to unknown fields."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def stated(self, *, exclude: set[str] | None = None) -> Json:
        """The fields that differ from their defaults. Hashing these lets new fields rerun nothing."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude=exclude)

    def to_bytes(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()


def canonical_json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def content_hash(value: object) -> str:
    return hashlib.sha256(canonical_json(value)).hexdigest()

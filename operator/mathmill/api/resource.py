"""What every kind of resource has in common."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import Field, NonNegativeInt

from mathmill.api.base import Digest, Json, Name, Schema, Text, content_hash, schema_in
from mathmill.api.compute import Compute

API_VERSION = "mathmill.dev/v1alpha1"
NAMESPACE_PATTERN = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
# Ends the name of an output that a run made on its way: `model-step-500` or, of an iteration, `model-1`.
KEPT_SUFFIX = "-(step-)?[0-9]+"

FieldPath = tuple[str | int, ...]
Namespace = Annotated[str, Field(pattern=NAMESPACE_PATTERN)]


class Key(NamedTuple):
    """A resource's identity inside its namespace."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class Reference(Schema):
    """An output of another resource in the same namespace."""

    kind: str
    """The resource's kind."""
    name: Name
    """The resource's name."""
    output: str | None = None
    """Which output; by default, the kind's first."""
    digest: Digest | None = None
    """Pins one artifact, so that later edits to that resource are not followed."""

    @property
    def key(self) -> Key:
        return Key(self.kind, self.name)


@dataclass(frozen=True)
class Needs:
    """Marks a field of references with the output that they must point at."""

    output: str
    type: str | None = None
    """For a data set: its `type`."""
    alternative: tuple[str, str] | None = None
    """Another kind that serves, and its output."""

    def output_of(self, kind: str) -> str:
        return self.alternative[1] if self.alternative and self.alternative[0] == kind else self.output


class Link(NamedTuple):
    """A reference, where it stands in its spec, and the output that it must point at."""

    path: FieldPath
    reference: Reference
    needs: str
    type: str | None

    @property
    def output(self) -> str:
        return self.reference.output or self.needs


class Spec(Schema):
    """The fields of every kind. A subclass in `mathmill.api.kinds` is a kind."""

    kind: ClassVar[str]
    outputs: ClassVar[tuple[str, ...]]

    revision: Text = ""
    """Any text. Changing it runs this resource's own steps afresh."""
    suspend: bool = False
    """Holds the resource's steps until it is unset. They then resume from their checkpoints."""
    retry: NonNegativeInt = 2
    """How often a step that crashed is tried again. Changing it gives a failed step new attempts."""
    seed: NonNegativeInt = 0
    """Seeds every random choice of training and sampling."""
    compute: Compute = Compute()
    """What the steps run on."""

    def intent(self) -> str:
        """A hash of what the user asks for, apart from when and where it runs."""
        return content_hash(self.stated(exclude={"suspend", "retry", "compute"}))

    def links(self) -> Iterator[Link]:
        return _links(self, ())


def without_step(output: str) -> str:
    return re.sub(f"{KEPT_SUFFIX}$", "", output)


def _links(holder: Schema, path: FieldPath) -> Iterator[Link]:
    for name, (alias, needs) in _fields_with_references(type(holder)).items():
        value = getattr(holder, name)
        listed = [((at,), one) for at, one in enumerate(value)] if isinstance(value, list) else [((), value)]
        for place, one in listed:
            if one and needs:
                yield Link((*path, alias, *place), one, needs.output_of(one.kind), needs.type)
            elif one:
                yield from _links(one, (*path, alias, *place))


@cache
def _fields_with_references(schema: type[Schema]) -> dict[str, tuple[str, Needs | None]]:
    """Each one's alias, and what it needs unless the references lie deeper."""
    found = {}
    for name, field in schema.model_fields.items():
        needs = next((mark for mark in field.metadata if isinstance(mark, Needs)), None)
        if needs or ((inner := schema_in(field.annotation)) and _fields_with_references(inner)):
            found[name] = str(field.alias), needs
    return found


def reference_fields(schema: type[Schema]) -> Iterator[tuple[tuple[str, ...], Needs]]:
    """The path in a spec of each field of references, and what it needs."""
    for name, (alias, needs) in _fields_with_references(schema).items():
        if needs:
            yield (alias,), needs
        elif inner := schema_in(schema.model_fields[name].annotation):
            yield from (((alias, *path), one) for path, one in reference_fields(inner))


class Metadata(Schema):
    name: Name
    namespace: Namespace | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    generation: int | None = None
    # What an API server adds, so that `kubectl get -o yaml` can be run locally.
    uid: str | None = Field(None, exclude=True)
    resource_version: str | None = Field(None, exclude=True)
    creation_timestamp: str | None = Field(None, exclude=True)


class Envelope(Schema):
    """A manifest before its spec is checked against its kind."""

    api_version: Literal["mathmill.dev/v1alpha1"]
    kind: str
    metadata: Metadata
    spec: Json
    status: Json | None = None


@dataclass(frozen=True)
class Resource:
    metadata: Metadata
    spec: Spec

    @property
    def key(self) -> Key:
        return Key(self.spec.kind, self.metadata.name)

"""Checks a manifest against its kind, and says what is wrong in the user's terms."""

import difflib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mathmill.api.base import Schema, schema_in
from mathmill.api.kinds import specs
from mathmill.api.resource import Envelope, FieldPath, Resource


class Fault(NamedTuple):
    path: FieldPath
    message: str

    def __str__(self) -> str:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return f"{field.removeprefix('.')}: {self.message}" if field else self.message


class InvalidManifestError(Exception):
    def __init__(self, faults: list[Fault]) -> None:
        super().__init__("; ".join(map(str, faults)))
        self.faults = faults


def parse_resource(manifest: object) -> Resource:
    envelope = _validate(Envelope, manifest, ())
    if envelope.kind not in specs():
        raise InvalidManifestError([Fault(("kind",), unknown("kind", envelope.kind, specs()))])
    return Resource(envelope.metadata, _validate(specs()[envelope.kind], envelope.spec, ("spec",)))


def unknown(noun: str, given: str, choices: Iterable[str], *, guess: bool = True) -> str:
    options = sorted(choices)
    if guess and (likely := _likeliest(given, options)):
        return f"there is no {noun} {given}. Did you mean {likely}?"
    return f"there is no {noun} {given}" + (f". Choose from: {', '.join(options)}" if options else "")


def _likeliest(given: str, options: Iterable[str]) -> str | None:
    by_lower_case = {option.lower(): option for option in options}
    close = difflib.get_close_matches(given.lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[close[0]] if close else None


def _validate[SchemaT: Schema](schema: type[SchemaT], content: object, root: FieldPath) -> SchemaT:
    try:
        return schema.model_validate(content, by_name=False)
    except ValidationError as error:
        faults = _faults(schema, error.errors())
        raise InvalidManifestError([Fault((*root, *path), message) for path, message in faults]) from None


def _faults(schema: type[Schema], errors: list[ErrorDetails]) -> Iterator[Fault]:
    strays = {
        error["loc"]: _fields_at(schema, error["loc"][:-1])
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    meant = {(*path[:-1], _likeliest(str(path[-1]), fields)) for path, fields in strays.items()}
    for error in errors:
        path = error["loc"]
        if path in strays:
            yield Fault(path, unknown("field", str(path[-1]), strays[path]))
        elif error["type"] != "missing":
            yield Fault(path, _plain_message(error))
        elif path not in meant:  # A misspelt field is one fault, not two.
            yield Fault(path, "is required")


def _plain_message(error: ErrorDetails) -> str:
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    if error["type"] == "string_pattern_mismatch" and error["loc"][-1] in ("name", "namespace"):
        return "may hold only lower-case letters, digits and hyphens, as in Kubernetes"
    message = "should hold fields" if error["type"] == "model_type" else error["msg"].removeprefix("Input ")
    given = error["input"]
    return message + (f", not {given!r:.60}" if isinstance(given, str | int | float) else "")


def _fields_at(schema: type[Schema], path: FieldPath) -> list[str]:
    fields = {field.alias or name: field.annotation for name, field in schema.model_fields.items()}
    # List positions and map keys are not fields, and are passed over.
    for at, name in enumerate(path):
        if name in fields and (inner := schema_in(fields[str(name)])):
            return _fields_at(inner, path[at + 1 :])
    return list(fields)

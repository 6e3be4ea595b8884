"""YAML as Kubernetes reads it, with the line of every field."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from mathmill.api.errors import InputError
from mathmill.api.resource import FieldPath

MAX_FILE_BYTES = 16 << 20
MAX_VALUES, MAX_DEPTH = 100_000, 32


class _Loader(yaml.SafeLoader):
    """Unlike YAML 1.1, it takes `1e-6` for a number and leaves a date as text."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789"
)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


@dataclass(frozen=True)
class Document:
    file: Path
    content: Any
    lines: dict[FieldPath, int]

    def place(self, path: FieldPath) -> str:
        """`file:line` of a field, or of its nearest parent if it is absent."""
        while path not in self.lines:
            path = path[:-1]
        return f"{self.file}:{self.lines[path]}"


def read_documents(file: Path) -> Iterator[Document]:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"{file}: a manifest file may hold at most {MAX_FILE_BYTES >> 20} MiB")
        loader = _Loader(content)
        while loader.check_node():
            node: Any = loader.get_node()
            lines = {(): node.start_mark.line + 1} | _field_lines(file, node)
            if (document := loader.construct_document(node)) is not None:
                yield Document(file, document, lines)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except RecursionError:
        raise InputError(f"{file}: a manifest may nest at most {MAX_DEPTH} deep") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise InputError(f"{file}:{line}: not valid YAML: {error.problem}{begun}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{file}: not valid YAML: {str(error).splitlines()[0]}") from None


def _field_lines(file: Path, root: yaml.Node) -> dict[FieldPath, int]:
    """Walks through aliases too, so that a small file cannot stand for a huge one."""
    lines: dict[FieldPath, int] = {}
    pending: list[tuple[FieldPath, yaml.Node]] = [((), root)]
    while pending:
        path, node = pending.pop()
        if len(lines) > MAX_VALUES or len(path) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, nested {MAX_DEPTH} deep"
            raise InputError(f"{file}:{root.start_mark.line + 1}: a manifest may hold at most {limits}")
        for name, marked, child in _children(node):
            if (field := (*path, name)) in lines:
                raise InputError(
                    f"{file}:{marked.start_mark.line + 1}: {name} is also set on line {lines[field]}"
                )
            lines[field] = marked.start_mark.line + 1
            pending.append((field, child))
    return lines


def _children(node: yaml.Node) -> Iterator[tuple[Any, yaml.Node, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        yield from ((key.value, key, value) for key, value in node.value if isinstance(key.value, Hashable))
    elif isinstance(node, yaml.SequenceNode):
        yield from ((index, item, item) for index, item in enumerate(node.value))

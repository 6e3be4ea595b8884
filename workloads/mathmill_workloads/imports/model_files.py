"""Reads and writes a model's files, naming any that is not what it should be."""

import json
from pathlib import Path

from mathmill.api.base import Json
from mathmill.api.errors import InputError
from mathmill_workloads.imports.lfs import refuse_pointer
from mathmill_workloads.sources.pinned import PinnedFiles


def fetch_checked(files: PinnedFiles, name: str) -> Path:
    path = files.fetch(name)
    refuse_pointer(path, files.label(name))
    return path


def read_json(files: PinnedFiles, name: str) -> Json:
    """As strict as transformers will be."""
    label = files.label(name)
    try:
        content = json.loads(fetch_checked(files, name).read_text(encoding="utf-8"))
    except json.JSONDecodeError as error:
        raise InputError(f"{label}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except UnicodeDecodeError:
        raise InputError(f"{label} is not UTF-8 text. Save it as UTF-8") from None
    if not isinstance(content, dict):
        raise InputError(f"{label} must hold a JSON object")
    return content


def write_json(path: Path, content: Json) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

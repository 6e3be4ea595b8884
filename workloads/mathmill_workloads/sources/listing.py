"""Decides which files a source's path means, the same way for every kind of source."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from mathmill.api.errors import InputError
from mathmill_workloads.sources import names

WILDCARD = re.compile(r"[*?\[]")
NAMES_SHOWN = 20


@dataclass(frozen=True)
class Listing:
    """The files at a path, named relative to the folder `root`."""

    root: str
    files: list[str]
    path_is: Literal["file", "folder", "glob"]

    def wanted(self, kind: str, label: str) -> list[str]:
        """The files that matter to the importing kind; there is at least one."""
        if self.path_is == "file":
            if kind == "Model":
                raise InputError(f"{label} is one file. Set spec.source.uri to the model's folder")
            return self.files
        visible = sorted(name for name in self.files if not names.is_hidden(name))
        if not visible:
            raise InputError(f"no file matches {label}. Check spec.source.uri")
        if kind == "RewardFunction":
            return _python_files(visible, label)
        return _model_files(visible, label) if kind == "Model" else self._data_files(kind, visible, label)

    def _data_files(self, kind: str, visible: list[str], label: str) -> list[str]:
        if data := _crawl_files(visible) if kind == "Crawl" else list(filter(names.is_data, visible)):
            return data
        if self.path_is == "glob":  # spec.format may say what they are.
            return visible
        formats = (
            "WARC, WET, Parquet or JSON Lines" if kind == "Crawl" else "JSON Lines, JSON, Parquet or CSV"
        )
        raise InputError(f"{label} holds no {formats} file, only {shown(visible)}")


def list_path(path: str, everything: Collection[str]) -> Listing:
    """Looks a path up among a repository's or a bucket's names. What exists as written is no glob."""
    if path in everything:
        folder, slash, name = path.rpartition("/")
        return Listing(folder + slash, [name], "file")
    folder = path.rstrip("/") + "/" if path else ""
    if inside := [name.removeprefix(folder) for name in everything if name.startswith(folder)]:
        return Listing(folder, inside, "folder")
    root = path[: WILDCARD.split(path)[0].rfind("/") + 1]
    return Listing(root, [name.removeprefix(root) for name in names.matching(everything, path)], "glob")


def shown(items: Iterable[str]) -> str:
    """A list for a message, cut short if it is long."""
    listed = list(items)
    more = f" and {len(listed) - NAMES_SHOWN} more" if len(listed) > NAMES_SHOWN else ""
    return ", ".join(listed[:NAMES_SHOWN]) + more


def _crawl_files(visible: list[str]) -> list[str]:
    return [
        name for name in visible if names.crawl_format(name) and not name.endswith(names.DATA_DESCRIPTIONS)
    ]


def _python_files(visible: list[str], label: str) -> list[str]:
    if files := [name for name in visible if name.endswith(".py")]:
        return files
    raise InputError(f"{label} holds no .py file, only {shown(visible)}")


def _model_files(visible: list[str], label: str) -> list[str]:
    files = names.model_files(visible)
    configs_below = names.matching(visible, f"*/**/{names.CONFIG}")
    if configs_below and names.CONFIG not in files and not names.weight_files(files):
        folders = shown(name.rpartition("/")[0] for name in configs_below)
        raise InputError(f"{label} has no {names.CONFIG}. Add a subfolder to spec.source.uri: {folders}")
    if not files:
        raise InputError(f"{label} holds no transformers model, only {shown(visible)}")
    return files

"""A journal is an output named NAME that holds one growing file, `NAME.jsonl`.

Each checkpoint stores only the rows added since the last, so that a long run does not upload them again.
"""

import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from mathmill.api.base import Json
from mathmill_workloads.runtime.context import StepContext


class Journals:
    def __init__(self, context: StepContext, names: Iterable[str]) -> None:
        self._is_keeper = context.ranks.leads
        self._files = {name: context.output(name) / f"{name}.jsonl" for name in names}
        self._stored_bytes = dict.fromkeys(self._files, 0)
        for file in self._files.values():
            file.touch()

    def append(self, name: str, rows: Iterable[Json]) -> None:
        if self._is_keeper:
            with self._files[name].open("a", encoding="utf-8") as file:
                file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)

    def rows(self, name: str) -> Iterator[Json]:
        return rows_in(self._files[name])

    def cut_segment(self, folder: Path) -> None:
        """Writes the rows that no earlier segment holds."""
        folder.mkdir()
        for name, file in self._files.items():
            with file.open("rb") as rows, (folder / name).open("wb") as segment:
                rows.seek(self._stored_bytes[name])
                shutil.copyfileobj(rows, segment)
                self._stored_bytes[name] = rows.tell()

    def rebuild(self, segments: list[Path]) -> None:
        for name, file in self._files.items():
            with file.open("wb") as journal:
                journal.writelines((segment / name).read_bytes() for segment in segments)
                self._stored_bytes[name] = journal.tell()


def rows_in(file: Path) -> Iterator[Json]:
    with file.open("rb") as lines:
        yield from map(json.loads, lines)

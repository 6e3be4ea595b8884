"""Checkpoints on a timer and on stop, and the journals that go with them."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mathmill.api.base import Json
from mathmill.api.step import Artifact
from mathmill.store import artifacts
from mathmill.store.attempts import whole_checkpoints
from mathmill_workloads.runtime.context import StepContext, Stopped, log

INDEX = "checkpoint.json"


class Checkpoints:
    """Saves a step's state at a position, such as an optimiser step.

    A journal is an output named NAME that holds one growing file, `NAME.jsonl`. Each checkpoint stores
    only the rows added since the last, so that a long run does not upload them again and again.
    """

    def __init__(
        self, context: StepContext, journals: Iterable[str], write_state: Callable[[Path], None]
    ) -> None:
        self.position = 0
        self._context = context
        self._write_state = write_state
        self._journals = {name: context.output(name) / f"{name}.jsonl" for name in journals}
        self._stored_bytes = dict.fromkeys(self._journals, 0)
        self._segments: list[Artifact] = []
        self._saved_position = 0
        self._saved_at = time.monotonic()
        self._own_latest: str | None = None
        for journal in self._journals.values():
            journal.touch()

    def restore(self, read_state: Callable[[Path], None]) -> bool:
        """Goes back to the furthest sound checkpoint of any attempt, if there is one."""
        store = self._context.store
        for key in whole_checkpoints(store, self._context.description.fingerprint):
            if (checkpoint := artifacts.find(store, key)) is None:
                continue
            with self._folder() as folder:
                try:
                    artifacts.expose(store, checkpoint, folder / "state")
                    index = json.loads((folder / "state" / INDEX).read_bytes())
                    segments = [Artifact.model_validate(segment) for segment in index["journal"]]
                    for number, segment in enumerate(segments):
                        artifacts.expose(store, segment, folder / str(number))
                except artifacts.DamagedArtifactError as error:
                    self._context.warn("checkpoint", f"A damaged checkpoint was passed over: {error}")
                    continue
                read_state(folder / "state")
                for name in self._journals:
                    self._rebuild_journal(
                        name, [folder / str(number) / name for number in range(len(segments))]
                    )
            self._segments = segments
            self._context.warnings |= index["warnings"]
            self.position = self._saved_position = index["position"]
            log.info("resumed from the checkpoint at %d", self.position)
            return True
        return False

    @contextmanager
    def saving_on_stop(self) -> Iterator[None]:
        """Inside, the step stops only at `raise_if_stopping`, where its state must be that of `position`."""
        self._context.stops_by_itself = True
        self._saved_at = time.monotonic()
        try:
            yield
        except Stopped:
            self._save()
            raise

    def append(self, journal: str, rows: Iterable[Json]) -> None:
        with self._journals[journal].open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)

    def rows(self, journal: str) -> Iterator[Json]:
        with self._journals[journal].open("rb") as file:
            yield from map(json.loads, file)

    def advance(self, position: int, total: int) -> None:
        """Notes that the state has reached a position, and saves it if that is due."""
        self.position = position
        due = time.monotonic() - self._saved_at >= self._context.description.compute.checkpoint_seconds
        if due and position < total:
            self._save()

    def _save(self) -> None:
        if self.position == self._saved_position:
            return
        context, key = self._context, f"{self._context.folder.checkpoints}/{self.position}"
        context.report_activity("saving a checkpoint")
        self._store_new_rows()
        with self._folder() as folder:
            self._write_state(folder)
            journal = [segment.stated() for segment in self._segments]
            index = {"position": self.position, "journal": journal, "warnings": context.warnings}
            (folder / INDEX).write_text(json.dumps(index))
            artifacts.publish(context.store, key, folder)
        if self._own_latest:
            artifacts.remove(context.store, self._own_latest)
        self._own_latest, self._saved_position, self._saved_at = key, self.position, time.monotonic()
        log.info("saved a checkpoint at %d", self.position)

    def _store_new_rows(self) -> None:
        with self._folder() as folder:
            for name, journal in self._journals.items():
                with journal.open("rb") as rows, (folder / name).open("wb") as segment:
                    rows.seek(self._stored_bytes[name])
                    shutil.copyfileobj(rows, segment)
                    self._stored_bytes[name] = rows.tell()
            key = f"{self._context.folder.journal}/{self.position}"
            self._segments.append(artifacts.publish(self._context.store, key, folder))

    def _rebuild_journal(self, name: str, segments: list[Path]) -> None:
        with self._journals[name].open("wb") as journal:
            journal.writelines(segment.read_bytes() for segment in segments)
            self._stored_bytes[name] = journal.tell()

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._context.scratch) as folder:
            yield Path(folder)

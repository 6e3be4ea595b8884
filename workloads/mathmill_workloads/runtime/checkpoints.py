"""Checkpoints on a timer and on stop. Each rank uploads its own part while the work goes on."""

import json
import shutil
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mathmill.api.errors import TransientError
from mathmill.api.step import Artifact
from mathmill.store import artifacts
from mathmill.store.attempts import whole_checkpoints
from mathmill_workloads.runtime.context import StepContext, Stopped, log
from mathmill_workloads.runtime.journals import Journals
from mathmill_workloads.runtime.ranks import Channel

INDEX = "checkpoint.json"


class State:
    """What a step must keep beyond its position and journals: by default, nothing."""

    def write(self, folder: Path) -> None:
        """Every rank writes its part, under names of its own."""

    def needed(self, folder: Path) -> Collection[str]:
        """The further files that this rank must read, given a folder with the JSON ones."""
        return ()

    def read(self, folder: Path) -> None:
        pass


class Saved(NamedTuple):
    position: int
    artifact: Artifact


class Checkpoints:
    """Saves a step's state at a position, such as an optimiser step. Every rank makes the same calls."""

    def __init__(self, context: StepContext, journals: Iterable[str], state: State) -> None:
        self.position = 0
        self.journals = Journals(context, journals)
        self._context, self._ranks, self._state = context, context.ranks, state
        self._segments: list[Artifact] = []
        self._latest: Saved | None = None
        self._saved_position = 0
        self._saved_at = time.monotonic()
        self._uploader = ThreadPoolExecutor(1)
        self._upload: Future[None] | None = None

    def restore(self) -> bool:
        """Goes back to the furthest sound checkpoint of any attempt, if there is one."""
        context = self._context
        for checkpoint in self._ranks.gather(self._candidates() if self._ranks.leads else [])[0]:
            with tempfile.TemporaryDirectory(dir=context.scratch) as temporary:
                folder, damage = Path(temporary), ""
                try:
                    self._fetch(checkpoint, folder / "state")
                    index = json.loads((folder / "state" / INDEX).read_bytes())
                    segments = [Artifact.model_validate(segment) for segment in index["journal"]]
                    places = [folder / str(number) for number in range(len(segments) * self._ranks.leads)]
                    for segment, place in zip(segments, places, strict=False):
                        artifacts.expose(context.store, segment, place)
                except artifacts.DamagedArtifactError as error:
                    damage = str(error)
                if damage := max(self._ranks.gather(damage)):
                    context.warn("checkpoint", f"A damaged checkpoint was passed over: {damage}")
                    continue
                self._state.read(folder / "state")
                self.journals.rebuild(places)
            self._segments, self._latest = segments, Saved(index["position"], checkpoint)
            context.warnings |= index["warnings"]
            self.start_at(index["position"])
            log.info("resumed from the checkpoint at %d", self.position)
            return True
        return False

    def read_input(self, checkpoint: Artifact) -> None:
        """Takes the state that another step left."""
        with tempfile.TemporaryDirectory(dir=self._context.scratch) as folder:
            self._fetch(checkpoint, Path(folder))
            self._state.read(Path(folder))

    def start_at(self, position: int) -> None:
        self.position = self._saved_position = position

    @contextmanager
    def saving_on_stop(self) -> Iterator[None]:
        """Inside, the step stops only at `raise_if_stopping`, where its state must be that of `position`."""
        self._context.stops_by_itself = True
        self._saved_at = time.monotonic()
        try:
            yield
        except Stopped:
            self._begin_upload(self._write())
            self.latest()
            raise
        except TransientError:
            with suppress(Exception):  # The next attempt can use a checkpoint that is on its way.
                self.latest()
            raise
        self.latest()

    def save_if_due(self) -> None:
        """The state must be that of `position`."""
        with self.saving_if_due():
            pass

    @contextmanager
    def saving_if_due(self) -> Iterator[None]:
        """Takes the state as it is now, but stores it only if what follows raises nothing."""
        if self._upload and self._upload.done():
            self.latest()
        waited = time.monotonic() - self._saved_at
        is_due = self._ranks.gather(waited >= self._context.description.compute.checkpoint_seconds)[0]
        folder = self._write() if is_due else None
        yield
        self._begin_upload(folder)

    def latest(self) -> Saved | None:
        """The furthest whole checkpoint, once any upload has ended."""
        upload, self._upload = self._upload, None
        if upload:
            upload.result()
        return self._latest

    def store_as_output(self, name: str) -> None:
        self._state.write(folder := self._context.output(name))
        key = f"{self._context.folder.outputs}/{name}"
        self._context.stored_outputs[name] = self._upload_parts(key, folder, "work")

    def _candidates(self) -> list[Artifact]:
        keys = whole_checkpoints(self._context.store, self._context.description.fingerprint)
        return [found for key in keys if (found := artifacts.find(self._context.store, key))]

    def _fetch(self, checkpoint: Artifact, folder: Path) -> None:
        store = self._context.store
        artifacts.expose(store, checkpoint, folder, lambda name: name.endswith(".json"))
        artifacts.expose(store, checkpoint, folder, self._state.needed(folder).__contains__)

    def _write(self) -> Path | None:
        """It waits only if the last upload outlasts the interval."""
        if self.position == self._saved_position:
            return None
        self._context.report_activity("saving a checkpoint")
        self.latest()
        folder = Path(tempfile.mkdtemp(dir=self._context.scratch))
        (folder / "state").mkdir()
        self._state.write(folder / "state")
        self.journals.cut_segment(folder / "rows")
        return folder

    def _begin_upload(self, folder: Path | None) -> None:
        if folder:
            self._upload = self._uploader.submit(
                self._store, self.position, folder, dict(self._context.warnings)
            )
            self._saved_position, self._saved_at = self.position, time.monotonic()

    def _store(self, position: int, folder: Path, warnings: dict[str, str]) -> None:
        store, attempt, sealed = self._context.store, self._context.folder, None
        if self._ranks.leads:
            self._segments.append(artifacts.publish(store, f"{attempt.journal}/{position}", folder / "rows"))
            journal = [segment.stated() for segment in self._segments]
            index = {"position": position, "journal": journal, "warnings": warnings}
            (folder / "state" / INDEX).write_text(json.dumps(index))
        files = self._upload_parts(key := f"{attempt.checkpoints}/{position}", folder / "state", "uploads")
        shutil.rmtree(folder)
        if self._ranks.leads:
            sealed = artifacts.seal(store, key, files)
            if self._latest and self._latest.artifact.key.startswith(f"{attempt.checkpoints}/"):
                artifacts.remove(store, self._latest.artifact.key)
        self._latest = Saved(position, next(filter(None, self._ranks.gather(sealed, "uploads"))))
        log.info("saved a checkpoint at %d", position)

    def _upload_parts(self, key: str, folder: Path, channel: Channel) -> dict[str, artifacts.Entry]:
        parts = self._ranks.gather(artifacts.upload(self._context.store, key, folder), channel)
        return {name: entry for part in parts for name, entry in part.items()}

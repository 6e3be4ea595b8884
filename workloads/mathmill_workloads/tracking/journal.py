"""The file through which trackers hear of a run. Unlike a pipe, it never makes training wait for them.

Its lines are the `Run`, then a `Row` for each optimiser step, then the `Ending`.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from mathmill.api.base import Json, Metrics, Schema
from mathmill.api.errors import InputError
from mathmill.api.tracking import Tracking

Ending = Literal["succeeded", "stopped", "failed"]


class Run(Schema):
    name: str
    id: str
    parameters: Json
    tracking: Tracking
    scratch: Path


class Row(NamedTuple):
    time: float
    step: int
    metrics: Metrics


class Tracker(Protocol):
    """Opened from a `Run`. What raises TransientError is tried again; any other error ends the tracker."""

    def send(self, rows: Sequence[Row]) -> None: ...

    def close(self, ending: Ending) -> None: ...


def writable_folder(path: Path) -> Path:
    folder = path.expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}") from error
    return folder

"""A folder of event files for each run, and a file for each attempt."""

# TensorBoard ships no annotations.
# mypy: disable-error-code="import-untyped"

import json
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.text.metadata import create_summary_metadata
from tensorboard.summary.writer.record_writer import RecordWriter

from mathmill_workloads.tracking.journal import Ending, Row, Run, writable_folder


class Tracker:
    def __init__(self, run: Run) -> None:
        assert run.tracking.tensorboard
        folder = writable_folder(Path(run.tracking.tensorboard.folder, run.name, run.id[:8]))
        # TensorBoard reads files in order of name.
        self._writer = RecordWriter((folder / f"events.out.tfevents.{time.time_ns()}").open("xb"))
        self._has_rows = False
        settings = textwrap.indent(json.dumps(run.parameters, indent=2), "    ")
        text = Summary.Value(
            tag="settings",
            tensor={"dtype": "DT_STRING", "string_val": [settings.encode()]},
            metadata=create_summary_metadata(None, None),
        )
        self._write(
            Event(wall_time=time.time(), file_version="brain.Event:2"),
            Event(wall_time=time.time(), summary=Summary(value=[text])),
        )

    def send(self, rows: Sequence[Row]) -> None:
        if not self._has_rows:
            self._has_rows = True
            # Hides what earlier attempts wrote from this step on.
            start = SessionLog(status=SessionLog.START)
            self._write(Event(wall_time=rows[0].time, step=rows[0].step, session_log=start))
        self._write(*map(_event, rows))

    def close(self, ending: Ending) -> None:
        self._writer.close()

    def _write(self, *events: Event) -> None:
        for event in events:
            self._writer.write(event.SerializeToString())
        self._writer.flush()


def _event(row: Row) -> Event:
    values = [Summary.Value(tag=name, simple_value=value) for name, value in row.metrics.items()]
    return Event(wall_time=row.time, step=row.step, summary=Summary(value=values))

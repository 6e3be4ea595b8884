"""A tracker's process: `python -m mathmill_workloads.tracking.sender TRACKER JOURNAL`.

It reports on standard output, in JSON lines of `[started | late | failed, message]`.
"""

import json
import os
import pkgutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from mathmill.api.errors import TransientError
from mathmill_workloads.runtime.secrets import redacted
from mathmill_workloads.tracking.journal import Ending, Row, Run, Tracker

POLL_SECONDS, LONGEST_PAUSE_SECONDS = 0.2, 10
MOST_BATCH_BYTES, LONGEST_MESSAGE = 1 << 20, 300


def main(name: str, journal: str) -> int:
    threading.Thread(target=_die_with_step, daemon=True).start()
    reports = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What the libraries print goes to the step's log.

    def report(kind: str, message: object = "") -> None:
        words = " ".join(redacted(str(message)).split())[:LONGEST_MESSAGE].rstrip(".")
        print(json.dumps([kind, words]), file=reports, flush=True)

    def patiently[ResultT](action: Callable[[], ResultT]) -> ResultT:
        pause = POLL_SECONDS
        while True:
            try:
                return action()
            except TransientError as error:
                report("late", error)
                time.sleep(pause := min(2 * pause, LONGEST_PAUSE_SECONDS))

    try:
        with Path(journal).open("rb") as file:
            run = Run.model_validate_json(file.readline())
            opener = pkgutil.resolve_name(f"{__package__}.to_{name}:Tracker")
            tracker: Tracker = patiently(partial(opener, run))
            report("started")
            for lines in _follow(file):
                if rows := [Row(*line) for line in lines if isinstance(line, list)]:
                    patiently(partial(tracker.send, rows))
                if isinstance(lines[-1], str):
                    patiently(partial(tracker.close, cast(Ending, lines[-1])))
                    break
    except Exception as error:
        report("failed", error)
        return 1
    return 0


def _follow(file: IO[bytes]) -> Iterator[list[Any]]:
    """Batches of whole lines, as they are written."""
    unfinished = b""
    while True:
        *lines, unfinished = (unfinished + file.read(MOST_BATCH_BYTES)).split(b"\n")
        if lines:
            yield [json.loads(line) for line in lines]
        else:
            time.sleep(POLL_SECONDS)


def _die_with_step() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    # The libraries' exit handlers would wait for their servers.
    os._exit(main(*sys.argv[1:]))

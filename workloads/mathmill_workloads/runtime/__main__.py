"""A workload's process: `python -m mathmill_workloads.runtime STORE DESCRIPTION SCRATCH`."""

import argparse
import logging
import os
import pkgutil
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from mathmill.api.errors import MathmillError, is_disk_full
from mathmill.api.step import EXIT_DISK_FULL, EXIT_STOPPED, HEARTBEAT_SECONDS, StepDescription
from mathmill.store import Store, open_store
from mathmill_workloads.runtime.attempt import run_attempt
from mathmill_workloads.runtime.context import StepContext, Stopped, log
from mathmill_workloads.runtime.patience import PatientStore
from mathmill_workloads.runtime.ranks import Ranks

# The least time between two heartbeats.
REPORT_SECONDS = 1


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("store", help="the namespace's store")
    parser.add_argument("description", help="the key of the step's description")
    parser.add_argument("scratch", type=Path, help="a folder to work in, removed at the end")
    parser.add_argument("--tethered", action="store_true", help="die when standard input closes")
    parser.add_argument("--patient", action="store_true", help="wait out any outage of the store")
    parser.add_argument("--ranked", action="store_true", help="be one of the ranks that torchrun started")
    arguments = parser.parse_args()
    if arguments.tethered:
        threading.Thread(target=_die_with_runner, daemon=True).start()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.raiseExceptions = False
    ranks = (
        Ranks(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), True) if arguments.ranked else Ranks()
    )
    log.setLevel(logging.INFO if ranks.leads else logging.ERROR)

    direct = open_store(arguments.store)
    store = PatientStore(direct) if arguments.patient else direct
    description = StepDescription.model_validate_json(store.read(arguments.description) or b"")
    context = StepContext(description, store, arguments.scratch, ranks)
    if description.launcher and not arguments.ranked:
        launch = pkgutil.resolve_name(description.launcher)
        code: int | None = launch(context, sys.argv[1:], in_pod=arguments.patient)
        if code is not None:
            return code
    if ranks.leads:
        threading.Thread(target=_keep_beating, args=[context, direct], daemon=True).start()

    def stop(*_: object) -> None:
        context.stopping.set()
        if not context.stops_by_itself:
            raise Stopped

    signal.signal(signal.SIGTERM, stop)
    result = run_attempt(context)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    log.info("%s", f"{result.outcome}: {result.message}" if result.message else result.outcome)
    try:
        # The first rank to fail knows the cause. The others then only lose their peer.
        if ranks.leads if result.outcome == "succeeded" else store.read(context.folder.result) is None:
            store.write(context.folder.result, result.to_bytes())
    except OSError as error:
        if is_disk_full(error):
            return EXIT_DISK_FULL
        raise
    return {"succeeded": 0, "stopped": EXIT_STOPPED}.get(result.outcome, 1)


def _keep_beating(context: StepContext, store: Store) -> None:
    """On a thread of its own, so that a slow store never slows the work."""
    while True:
        context.has_news.wait(HEARTBEAT_SECONDS - REPORT_SECONDS)
        context.has_news.clear()
        with suppress(OSError, MathmillError):  # The step's own writes will report it.
            store.write(context.folder.heartbeat, context.heartbeat().to_bytes())
        time.sleep(REPORT_SECONDS)


def _die_with_runner() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    # All is stored by now, and unloading torch would take another second.
    os._exit(main())

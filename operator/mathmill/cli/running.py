"""`mathmill run`."""

import signal
import sys
from pathlib import Path

from mathmill.api.resource import Key
from mathmill.cli.display import Display
from mathmill.cli.main import EXIT_BAD_INPUT, EXIT_FAILED
from mathmill.cli.text import print_statuses
from mathmill.local.project import Project, open_projects
from mathmill.local.runner import LocalRunner, Summary

EXIT_INTERRUPTED = 130


def run_manifests(paths: list[Path], namespace: str) -> int:
    codes = [0]
    for project in open_projects(paths, namespace):
        if EXIT_INTERRUPTED not in codes:
            codes.append(_run(project))
    return max(codes)


def _run(project: Project) -> int:
    with Display() as display:
        runner = LocalRunner(project, display.show)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:  # Honours nohup.
                signal.signal(number, lambda number, _: runner.interrupt(insist=number == signal.SIGINT))
        summary = runner.run()
    if summary.stopping:
        print("Stopped. Run the same command to resume.", file=sys.stderr)
        return EXIT_INTERRUPTED
    print_statuses((key, status, _note(key, summary)) for key, status in summary.statuses.items())
    failed = {key: status for key, status in summary.statuses.items() if status.phase == "Failed"}
    for key, status in failed.items():
        print(f"error: {project.manifests[key].document.place(())}: {key}: {status.message}", file=sys.stderr)
    if not failed:
        return 0
    return EXIT_BAD_INPUT if summary.rejected else EXIT_FAILED


def _note(key: Key, summary: Summary) -> str:
    status = summary.statuses[key]
    if status.outdated:
        return f"reused, but outdated: {status.message}"
    if status.phase == "Succeeded":
        return "" if key in summary.worked_on else "reused"
    return f"see `mathmill logs {key}`" if status.phase == "Failed" else status.message

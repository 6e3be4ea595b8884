"""A run's progress: bars on a terminal, and plain lines elsewhere."""

from contextlib import suppress
from datetime import timedelta
from types import TracebackType
from typing import Self

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from mathmill.api.resource import Key
from mathmill.api.status import Status
from mathmill.cli.text import console, figures
from mathmill.local.runner import Summary

# A closed terminal or pipe must not end the run. Rich turns the latter into SystemExit.
_NOBODY_WATCHING = (OSError, SystemExit)
_COLOURS = {"Running": "cyan", "Succeeded": "green", "Failed": "red", "Suspended": "yellow"}

# So that a progress line fits. The closing table has them all.
MOST_LIVE_FIGURES = 3


class Display:
    def __init__(self) -> None:
        self._console = console()
        # Redrawn only on news: a drawing thread would take cores from training.
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._printed: set[str] = set()

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: BaseException | TracebackType | None) -> None:
        with suppress(*_NOBODY_WATCHING):
            self._live.stop()

    def show(self, summary: Summary) -> None:
        with suppress(*_NOBODY_WATCHING):
            self._draw(summary)

    def _draw(self, summary: Summary) -> None:
        if summary.outage:
            self._print_once(f"warning: waiting for a service to come back: {summary.outage}", "yellow")
        for key, status in summary.statuses.items():
            for warning in status.warnings:
                self._print_once(f"warning: {key}: {warning}", "yellow")
            if status.phase == "Queued" and status.message.startswith("will try again"):
                self._print_once(f"{key}: {status.message}", "yellow")
            if status.phase == "Running" and not self._console.is_terminal:
                self._print_once(
                    f"{key}: running {_count(status)}  {figures(status.metrics, MOST_LIVE_FIGURES)}".rstrip()
                )
        if summary.stopping:
            self._print_once("Stopping at a checkpoint. Press Ctrl-C again to stop at once.")
        if self._console.is_terminal:
            self._live.update(_bars(summary.statuses), refresh=True)

    def _print_once(self, line: str, style: str | None = None) -> None:
        if line not in self._printed:
            self._printed.add(line)
            self._console.print(line, style=style)


def _bars(statuses: dict[Key, Status]) -> Table:
    table = Table.grid(padding=(0, 2))
    for key, status in statuses.items():
        progress, done = status.progress, status.phase == "Succeeded"
        fraction = progress.step / progress.total if progress else float(done)
        eta = progress.eta_seconds if progress and status.phase == "Running" else None
        details = [
            f"{timedelta(seconds=eta)} left" if eta else "",
            figures(status.metrics, MOST_LIVE_FIGURES),
            status.message,
        ]
        table.add_row(
            str(key),
            Text(status.phase, _COLOURS.get(status.phase, "dim")),
            ProgressBar(total=1, completed=fraction, width=16),
            _count(status),
            "  ".join(filter(None, details)),
        )
    for column in table.columns[:-1]:
        column.no_wrap = True
    return table


def _count(status: Status) -> str:
    return f"{status.progress.step}/{status.progress.total}" if status.progress else ""

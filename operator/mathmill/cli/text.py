"""How the commands name things and print them."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from mathmill.api.base import Metrics
from mathmill.api.errors import InputError
from mathmill.api.kinds import specs
from mathmill.api.resource import Key
from mathmill.api.status import Status
from mathmill.api.validation import unknown


def console() -> Console:
    """Users' text is never read as markup, and is never wrapped in a file or pipe."""
    return Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 1_000_000
    )


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*headers, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*row)
    with (terminal := console()).capture() as captured:
        terminal.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_statuses(statuses: Iterable[tuple[Key, Status, str]]) -> None:
    """Each has a note, to stand where its message would."""
    rows = ((str(key), status.phase, figures(status.metrics), note) for key, status, note in statuses)
    print_table(("RESOURCE", "PHASE", "METRICS", "NOTE"), rows)


def figures(metrics: Metrics, most: int | None = None) -> str:
    return "  ".join(
        f"{name} {value:,.0f}" if value >= 1000 else f"{name} {value:.3g}"
        for name, value in list(metrics.items())[:most]
    )


def parse_kind(text: str) -> str:
    """As with kubectl, case does not matter and a plural will do."""
    for kind in specs():
        if text.lower() in (kind.lower(), f"{kind.lower()}s"):
            return kind
    raise InputError(unknown("kind", text, specs()))


def parse_key(text: str) -> Key:
    kind, _, name = text.partition("/")
    if not name or "/" in name:
        raise InputError(f"{text} should be KIND/NAME, such as GRPORun/quickstart")
    return Key(parse_kind(kind), name)

"""The order in which `select` slices."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from mathmill.api.base import Json

_RANK_BYTES = 16
_KEEP_LEAST = "INSERT INTO entries VALUES (?, ?) ON CONFLICT DO UPDATE SET line = min(line, excluded.line)"


class Entry(NamedTuple):
    question: str
    row: Json | None
    """None for a solution that was left out. Its question keeps the place that it has among the problems."""


def ordered_groups(
    entries: Iterable[Entry], seed: int | None, scratch: Path, *, keeps_variants: bool
) -> Iterator[list[bytes]]:
    """What `select` counts, as JSON lines: rows in file order or, with a seed, questions by their hash."""
    if seed is None:
        yield from ([_line(entry)] for entry in entries if entry.row)
        return
    # On disk, so that memory does not grow with the data.
    with closing(sqlite3.connect(scratch / "order.sqlite")) as database:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE entries (key BLOB PRIMARY KEY, line BLOB)")
        # Of the rows with one key the least is kept, as "the first" would depend on file order.
        database.executemany(_KEEP_LEAST, (_keyed(entry, seed, keeps_variants) for entry in entries))
        database.commit()
        ordered = database.execute("SELECT key, line FROM entries ORDER BY key")
        for _, group in groupby(ordered, lambda pair: pair[0][:_RANK_BYTES]):
            yield [line for _, line in group if line]


def _keyed(entry: Entry, seed: int, keeps_variants: bool) -> tuple[bytes, bytes]:
    line, question = _line(entry), " ".join(entry.question.split())
    return _hash(f"{seed}:{question}".encode()) + (_hash(line) if keeps_variants else b""), line


def _hash(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_RANK_BYTES]


def _line(entry: Entry) -> bytes:
    return json.dumps(entry.row, ensure_ascii=False).encode() + b"\n" if entry.row else b""

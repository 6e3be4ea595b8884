"""The order in which `select` slices."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from mathmill_workloads.imports.problems import Problem

_KEEP_LEAST = "INSERT INTO problems VALUES (?, ?) ON CONFLICT DO UPDATE SET line = min(line, excluded.line)"


def ordered_lines(problems: Iterable[Problem], seed: int | None, scratch: Path) -> Iterator[bytes]:
    """Problems as JSON lines: in file order, or with a seed, each question once and ordered by its hash."""
    if seed is None:
        yield from map(_line, problems)
        return
    # On disk, so that memory does not grow with the data.
    with closing(sqlite3.connect(scratch / "order.sqlite")) as database:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE problems (rank BLOB PRIMARY KEY, line BLOB)")
        # Of a repeated question's rows the least is kept, as "the first" would depend on file order.
        database.executemany(_KEEP_LEAST, ((_rank(problem, seed), _line(problem)) for problem in problems))
        database.commit()
        for (line,) in database.execute("SELECT line FROM problems ORDER BY rank"):
            yield line


def _rank(problem: Problem, seed: int) -> bytes:
    question = " ".join(problem["question"].split())
    return hashlib.sha256(f"{seed}:{question}".encode()).digest()[:16]


def _line(problem: Problem) -> bytes:
    return json.dumps(problem, ensure_ascii=False).encode() + b"\n"

"""`$MATHMILL_HOME`: where a machine keeps its state."""

import fcntl
import os
import re
import uuid
from pathlib import Path
from typing import IO, TYPE_CHECKING

from mathmill.api.errors import InputError
from mathmill.api.resource import NAMESPACE_PATTERN
from mathmill.store import Store, open_store
from mathmill.store.attempts import AttemptFolder

if TYPE_CHECKING:
    from mathmill.lineage.ledger import Ledger


class Home:
    def __init__(self, namespace: str) -> None:
        if not re.fullmatch(NAMESPACE_PATTERN, namespace):
            raise InputError(f"{namespace!r} is not a namespace's name: use lower-case letters, digits and -")
        self.namespace = namespace
        self.folder = Path(os.environ.get("MATHMILL_HOME") or "~/.mathmill").expanduser().absolute()

    def store(self) -> Store:
        root = os.environ.get("MATHMILL_STORE") or str(self.folder / "store")
        return open_store(f"{root.rstrip('/')}/{self.namespace}")

    def ledger(self) -> "Ledger":
        # SQLAlchemy takes a while to import, and `get` does without it.
        from sqlalchemy import URL

        from mathmill.lineage.database import Database
        from mathmill.lineage.ledger import Ledger

        url = os.environ.get("MATHMILL_DATABASE_URL") or URL.create(
            "sqlite", database=str(self.path("lineage.db"))
        )
        ledger = Ledger(Database(url), self.namespace, self.store())
        ledger.synchronise()
        return ledger

    def identity(self) -> str:
        """Names this home in lineage. It stays the same if the home is moved."""
        with self.path("identity").open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if not (identity := file.read()):
                file.write(identity := f"home-{uuid.uuid4().hex}")
        return identity

    def path(self, *parts: str) -> Path:
        """A place for a file, whose folder exists."""
        path = self.folder.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def live_log(self, attempt: AttemptFolder) -> Path:
        """Where an attempt's log is until it ends and the log moves to the store."""
        return self.path("logs", f"{self.namespace}-{attempt.fingerprint}-{attempt.attempt}.txt")

    def scratch(self, fingerprint: str) -> Path:
        return self.path("scratch", f"{self.namespace}-{fingerprint}")

    def try_lock(self, name: str) -> IO[bytes] | None:
        """A lock that lasts until the file is closed in this process and its children, however they end."""
        file = self.path("locks", name).open("ab")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file

"""One namespace's lineage: its rows in the database, and its records in the store."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import delete, select, text
from sqlalchemy.orm import Session

from mathmill.api.errors import MathmillError
from mathmill.api.resource import Key
from mathmill.api.step import StepResult
from mathmill.lineage import changes, tables
from mathmill.lineage.database import Database
from mathmill.lineage.records import FORMAT, Change, Record, record_key
from mathmill.plan.history import Attempt, History, Revision, StoredArtifact
from mathmill.store import Store


class Ledger:
    def __init__(self, database: Database, namespace: str, store: Store) -> None:
        self.database = database
        self.namespace = namespace
        self.store = store

    def record(self, change: Change) -> bool:
        """Makes a change in one transaction. False if it was already made, or another got there first."""
        record = Record(format=FORMAT, time=time.time(), change=change)
        with self._locked() as (session, namespace):
            self._replay(session, namespace)
            if not changes.apply(session, self.namespace, record):
                return False
            namespace.records += 1
            session.add(tables.Outbox(self.namespace, namespace.records, record.model_dump_json()))
        self._export()
        return True

    def synchronise(self) -> None:
        """Sends the store the records that it lacks, and replays those that the database lacks."""
        self._export()
        with self.database.session() as session:
            known = session.get(tables.Namespace, self.namespace)
        if self.store.read(record_key(known.records + 1 if known else 1)) is not None:
            with self._locked() as (session, namespace):
                self._replay(session, namespace)

    def history(self) -> History:
        history = History()
        with self.database.session() as session:

            def rows(table: type[tables.Table]) -> Iterable[Any]:
                # Plain rows, which load several times faster than mapped objects.
                query = select(table.__table__).filter_by(namespace=self.namespace)
                return session.execute(query.order_by(*table.__table__.primary_key))

            for row in rows(tables.Attempt):
                result = StepResult.model_validate(row.result) if row.result else None
                attempt = Attempt(row.number, row.budget, row.runner, row.started, row.ended, result)
                history.attempts.setdefault(row.fingerprint, []).append(attempt)
            for row in rows(tables.Artifact):
                history.artifacts[row.digest] = StoredArtifact(row.key, row.output, row.made_by, row.lost)
            for row in rows(tables.Revision):
                revision = Revision(row.number, row.spec, row.intent, row.steps, row.outputs)
                history.revisions[Key(row.kind, row.name)] = revision
            for row in rows(tables.Version):
                history.versions[Key(row.kind, row.name), row.output, row.digest] = row.number
        return history

    def _replay(self, session: Session, namespace: tables.Namespace) -> None:
        while (content := self.store.read(key := record_key(namespace.records + 1))) is not None:
            changes.apply(session, self.namespace, _parse(content, self.store.uri(key)))
            namespace.records += 1

    @contextmanager
    def _locked(self) -> Iterator[tuple[Session, tables.Namespace]]:
        with self.database.session(writing=True) as session:
            create = text("INSERT INTO namespaces VALUES (:namespace, 0) ON CONFLICT DO NOTHING")
            session.execute(create, {"namespace": self.namespace})
            yield session, session.get_one(tables.Namespace, self.namespace, with_for_update=True)

    def _export(self) -> None:
        unsent = select(tables.Outbox).filter_by(namespace=self.namespace).order_by(tables.Outbox.number)
        with self.database.session() as session:
            rows = session.scalars(unsent).all()
        for row in rows:  # In order, so that the store's records never have a gap.
            key, content = record_key(row.number), row.record.encode()
            if self.store.read(key) not in (None, content):
                raise MathmillError(
                    f"{self.store.uri(key)} was written through another database. Runs that share a store "
                    "must share MATHMILL_DATABASE_URL; an empty database is rebuilt from the store"
                )
            self.store.write(key, content)
        if rows:
            with self.database.session(writing=True) as session:
                sent = tables.Outbox.namespace == self.namespace, tables.Outbox.number <= rows[-1].number
                session.execute(delete(tables.Outbox).where(*sent))


def _parse(content: bytes, uri: str) -> Record:
    try:
        if json.loads(content)["format"] > FORMAT:
            raise MathmillError(f"{uri} was written by a newer Mathmill. Upgrade this one")
        return Record.model_validate_json(content)
    except (ValueError, KeyError, TypeError):
        raise MathmillError(f"the lineage record {uri} is damaged") from None

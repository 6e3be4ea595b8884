"""What an artifact was made from, and what it went into. Nodes are artifacts; an edge has a role."""

from collections import deque
from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from mathmill.api.base import Json, Schema
from mathmill.api.resource import Key
from mathmill.api.step import StepResult
from mathmill.lineage import tables
from mathmill.lineage.ledger import Ledger
from mathmill.plan.steps import Made


class Node(Schema):
    id: str
    digest: str
    kind: str
    name: str
    output: str
    version: int | None
    """Unset for what a resource makes only on its way, such as a `source`."""
    uri: str
    lost: bool
    step: str
    fingerprint: str
    settings: Json
    seed: int
    location: str | None
    software: dict[str, str]
    share: float | None
    """Of a replay sample: how much of the training rows it is."""


class Edge(Schema):
    source: str
    target: str
    role: str


class Graph(Schema):
    nodes: list[Node]
    edges: list[Edge]


def trace(ledger: Ledger, key: Key, roots: Iterable[Made], *, downstream: bool) -> Graph:
    """The graph that leads to, or from, some of a resource's artifacts. They are its first nodes."""
    nodes: dict[str, Node] = {}
    edges: dict[Edge, None] = {}
    pending: deque[tuple[Made, Key | None]] = deque((made, key) for made in roots)
    seen: set[Made] = set()
    with ledger.database.session() as session:
        rows = _Rows(session, ledger)
        while pending:
            made, owner = pending.popleft()
            if made in seen:
                continue
            seen.add(made)
            nodes.setdefault(made.digest, rows.node(made, owner))
            for role, other in rows.uses(made.digest) if downstream else rows.inputs(made.by):
                source, target = (made, other) if downstream else (other, made)
                edges[Edge(source=source.digest, target=target.digest, role=role)] = None
                pending.append((other, None))
    return Graph(nodes=list(nodes.values()), edges=list(edges))


class _Rows:
    def __init__(self, session: Session, ledger: Ledger) -> None:
        self._session = session
        self._namespace = ledger.namespace
        self._store = ledger.store

    def inputs(self, fingerprint: str) -> list[tuple[str, Made]]:
        query = select(tables.Edge).filter_by(namespace=self._namespace, fingerprint=fingerprint)
        return [
            (edge.role, Made(edge.digest, edge.made_by))
            for edge in self._session.scalars(query.order_by("position"))
        ]

    def uses(self, digest: str) -> list[tuple[str, Made]]:
        query = select(tables.Edge).filter_by(namespace=self._namespace, digest=digest)
        return [
            (edge.role, Made(artifact.digest, edge.fingerprint))
            for edge in self._session.scalars(query.order_by("fingerprint", "position")).all()
            for attempt in self._attempts(edge.fingerprint, "succeeded")
            for artifact in StepResult.model_validate(attempt.result).outputs.values()
        ]

    def node(self, made: Made, owner: Key | None) -> Node:
        artifact = self._session.get_one(tables.Artifact, (self._namespace, made.digest))
        step = self._session.get_one(tables.Step, (self._namespace, made.by))
        attempt = (self._attempts(made.by, "succeeded") or self._attempts(made.by, "failed"))[-1]
        result = StepResult.model_validate(attempt.result)
        kind, name = owner or (attempt.kind, attempt.name)
        versions = select(tables.Version.output, tables.Version.number).filter_by(
            namespace=self._namespace, kind=kind, name=name, digest=made.digest
        )
        # A run's last model may be a kept one too. The plain name sorts first.
        output, version = self._session.execute(versions.order_by("output")).first() or (
            artifact.output,
            None,
        )
        return Node(
            id=made.digest,
            digest=made.digest,
            kind=kind,
            name=name,
            output=output,
            version=version,
            uri=self._store.uri(artifact.key),
            lost=artifact.lost,
            step=attempt.step,
            fingerprint=made.by,
            settings=step.settings,
            seed=step.seed,
            location=attempt.location,
            software=result.software,
            share=result.metrics.get("share"),
        )

    def _attempts(self, fingerprint: str, outcome: str) -> list[tables.Attempt]:
        query = select(tables.Attempt).filter_by(
            namespace=self._namespace, fingerprint=fingerprint, outcome=outcome
        )
        return list(self._session.scalars(query.order_by("number")))

"""How each record changes the tables. A record that would change nothing, or comes too late, is refused."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from mathmill.lineage import tables
from mathmill.lineage.records import ArtifactLost, AttemptEnded, AttemptStarted, Planned, Record


def apply(session: Session, namespace: str, record: Record) -> bool:
    tables_ = _Tables(session, namespace, record.time)
    match record.change:
        case Planned() as change:
            return tables_.plan(change)
        case AttemptStarted() as change:
            return tables_.start(change)
        case AttemptEnded() as change:
            return tables_.end(change)
        case ArtifactLost() as change:
            return tables_.lose(change)


@dataclass
class _Tables:
    session: Session
    namespace: str
    time: float

    def plan(self, change: Planned) -> bool:
        key = self.namespace, change.kind, change.name
        run = self.session.get(tables.Run, key) or tables.Run(*key, revision=0)
        revision = self.session.get(tables.Revision, (*key, run.revision))
        if revision is None or revision.spec != change.spec:
            run.revision += 1
            revision = tables.Revision(*key, run.revision, self.time, change.spec, change.intent, {}, {})
            self.session.add_all([run, revision])
        elif (revision.steps, revision.outputs) == (change.steps, change.outputs):
            return False
        revision.steps, revision.outputs = change.steps, change.outputs
        for output, digest in change.outputs.items():
            of_output = {
                "namespace": self.namespace,
                "kind": change.kind,
                "name": change.name,
                "output": output,
            }
            digests = self.session.scalars(select(tables.Version.digest).filter_by(**of_output)).all()
            if digest not in digests:
                self.session.add(tables.Version(*key, output, len(digests) + 1, digest, run.revision))
        return True

    def start(self, change: AttemptStarted) -> bool:
        key = self.namespace, change.fingerprint
        of_step = select(tables.Attempt).filter_by(namespace=self.namespace, fingerprint=change.fingerprint)
        attempts = self.session.scalars(of_step.order_by(tables.Attempt.number)).all()
        if change.attempt != len(attempts) + 1 or (attempts and not self._leaves_work(attempts[-1])):
            return False
        if not attempts:
            self.session.add(
                tables.Step(*key, change.step_type, change.results_version, change.settings, change.seed)
            )
            self.session.add_all(
                tables.Edge(*key, position, edge.role, edge.digest, edge.made_by)
                for position, edge in enumerate(change.inputs)
            )
        recorded = change.model_dump(
            include={"kind", "name", "step", "location", "compute", "budget", "runner"}
        )
        self.session.add(tables.Attempt(*key, change.attempt, started=self.time, **recorded))
        return True

    def end(self, change: AttemptEnded) -> bool:
        attempt = self.session.get(tables.Attempt, (self.namespace, change.fingerprint, change.attempt))
        if attempt is None or attempt.outcome is not None:
            return False
        attempt.ended, attempt.outcome, attempt.result = (
            self.time,
            change.result.outcome,
            change.result.stated(),
        )
        for output, made in change.result.outputs.items():
            self.session.merge(
                tables.Artifact(self.namespace, made.digest, made.key, output, change.fingerprint, False)
            )
        return True

    def lose(self, change: ArtifactLost) -> bool:
        artifact = self.session.get(tables.Artifact, (self.namespace, change.digest))
        if artifact is None or artifact.lost or artifact.key != change.key:
            return False
        artifact.lost = True
        return True

    def _leaves_work(self, last: tables.Attempt) -> bool:
        """A result stands for good, unless one of its artifacts is lost."""
        if last.outcome != "succeeded" or last.result is None:
            return last.outcome is not None
        digests = (made["digest"] for made in last.result["outputs"].values())
        return any(self.session.get_one(tables.Artifact, (self.namespace, digest)).lost for digest in digests)

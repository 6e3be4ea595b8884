"""`mathmill logs`, `pull` and `lineage`: the commands that read what lineage knows of a resource."""

import filecmp
import sys
import tempfile
from pathlib import Path

from mathmill.api.errors import InputError, MathmillError
from mathmill.api.kinds import specs
from mathmill.api.step import Artifact
from mathmill.api.validation import unknown
from mathmill.cli.graphs import print_graph
from mathmill.cli.places import Place
from mathmill.cli.text import parse_key
from mathmill.lineage.graph import trace
from mathmill.plan.steps import Made
from mathmill.store import artifacts
from mathmill.store.attempts import AttemptFolder


class _Known:
    """A resource that has been run."""

    def __init__(self, target: str, place: Place) -> None:
        self.key = parse_key(target)
        self.ledger = place.ledger()
        self.history = self.ledger.history()
        if self.key not in self.history.revisions:
            raise InputError(unknown("resource", str(self.key), map(str, self.history.revisions)))
        self.revision = self.history.revisions[self.key]

    def output_name(self, output: str | None) -> str:
        kept = (name for key, name in self.history.versions if key == self.key)
        outputs = list(dict.fromkeys([*specs()[self.key.kind].outputs, *kept]))
        if output is not None and output not in outputs:
            raise InputError(
                f"{self.key}: {unknown('output', output, outputs, guess='-step-' not in output)}"
            )
        return output or outputs[0]

    def versions(self, output: str) -> dict[int, str]:
        return dict(enumerate(self.history.versions.get((self.key, output), ()), start=1))

    def made(self, output: str, version: int | None) -> Made:
        versions = self.versions(output)
        digest = self.revision.outputs.get(output) if version is None else versions.get(version)
        if digest is None:
            choices = f". --version may be 1 to {len(versions)}" if versions else ""
            if version is None and next(iter(specs()[self.key.kind].outputs)) in self.revision.outputs:
                raise InputError(f"{self.key}, as it now stands, makes no {output}{choices}")
            if version is None:
                raise MathmillError(f"{self.key} has not finished, so it has no {output} yet{choices}")
            raise InputError(f"{self.key} has no version {version} of its {output}{choices}")
        # Several steps may have made the same bytes; this resource's own comes first.
        own = (
            fingerprint
            for fingerprint in self.revision.steps.values()
            for result in self.history.results(fingerprint)
            if digest in (artifact.digest for artifact in result.outputs.values())
        )
        return Made(digest, next(own, self.history.artifacts[digest].made_by))


def show_logs(target: str, place: Place) -> None:
    known = _Known(target, place)
    for step, fingerprint in known.revision.steps.items():
        for attempt in known.history.attempts.get(fingerprint, ()):
            folder = AttemptFolder(fingerprint, attempt.number)
            log = place.live_log(folder) or known.ledger.store.read(folder.log) or b""
            outcome = attempt.result.outcome if attempt.result else "not ended"
            print(f"== {step}, attempt {attempt.number}: {outcome}")
            sys.stdout.write(log.decode(errors="replace"))
            # A workload that was killed or evicted does not know why.
            if attempt.result and attempt.result.message.encode() not in log:
                print(attempt.result.message)


def pull_output(
    target: str, folder: Path, output: str | None, version: int | None, place: Place, *, force: bool
) -> None:
    known = _Known(target, place)
    digest = known.made(output := known.output_name(output), version).digest
    folder.mkdir(parents=True, exist_ok=True)
    # Nothing is put in place until every file is verified.
    with tempfile.TemporaryDirectory(prefix=".pull-", dir=folder) as staging:
        artifact = Artifact(digest=digest, key=known.history.artifacts[digest].key)
        names = artifacts.copy(known.ledger.store, artifact, Path(staging))
        for name in names:
            if (
                not force
                and (folder / name).exists()
                and not filecmp.cmp(folder / name, Path(staging, name), False)
            ):
                raise InputError(f"{folder / name} exists and differs. Choose another folder, or add --force")
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(staging, name).replace(folder / name)
    print(f"Copied {output} v{known.history.version(known.key, output, digest)} of {known.key} to {folder}")


def show_lineage(
    target: str, form: str, output: str | None, version: int | None, place: Place, *, downstream: bool
) -> None:
    known = _Known(target, place)
    output = known.output_name(output)
    # Any version may have gone into something.
    versions = sorted(known.versions(output), reverse=True) if downstream and version is None else []
    roots = [known.made(output, number) for number in versions] or [known.made(output, version)]
    graph = trace(known.ledger, known.key, roots, downstream=downstream)
    print_graph(graph, [root.digest for root in roots], form, downstream=downstream)

"""What lineage knows of the resource that a command names."""

from pathlib import Path

from mathmill.api.errors import InputError, MathmillError
from mathmill.api.kinds import specs
from mathmill.api.resource import without_step
from mathmill.api.step import Artifact
from mathmill.api.validation import unknown
from mathmill.cli.places import Place
from mathmill.cli.text import parse_key
from mathmill.plan.steps import Made
from mathmill.store import artifacts


class Known:
    """A resource that has been run."""

    def __init__(self, target: str, place: Place, version_option: str = "--version") -> None:
        self._version_option = version_option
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
                f"{self.key}: {unknown('output', output, outputs, guess=without_step(output) == output)}"
            )
        return output or outputs[0]

    def versions(self, output: str) -> dict[int, str]:
        return dict(enumerate(self.history.versions.get((self.key, output), ()), start=1))

    def made(self, output: str, version: int | None) -> Made:
        versions = self.versions(output)
        digest = self.revision.outputs.get(output) if version is None else versions.get(version)
        if digest is None:
            choices = f". {self._version_option} may be 1 to {len(versions)}" if versions else ""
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

    def copy(self, digest: str, folder: Path) -> list[str]:
        artifact = Artifact(digest=digest, key=self.history.artifacts[digest].key)
        return artifacts.copy(self.ledger.store, artifact, folder)

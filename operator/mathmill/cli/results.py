"""`mathmill logs`, `pull` and `lineage`: the commands that read what lineage knows of a resource."""

import filecmp
import sys
import tempfile
from pathlib import Path

from mathmill.api.errors import InputError
from mathmill.cli.graphs import print_graph
from mathmill.cli.known import Known
from mathmill.cli.places import Place
from mathmill.lineage.graph import trace
from mathmill.store.attempts import AttemptFolder


def show_logs(target: str, place: Place) -> None:
    known = Known(target, place)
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
    known = Known(target, place)
    digest = known.made(output := known.output_name(output), version).digest
    folder.mkdir(parents=True, exist_ok=True)
    # Nothing is put in place until every file is verified.
    with tempfile.TemporaryDirectory(prefix=".pull-", dir=folder) as staging:
        names = known.copy(digest, Path(staging))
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
    known = Known(target, place)
    output = known.output_name(output)
    # Any version may have gone into something.
    versions = sorted(known.versions(output), reverse=True) if downstream and version is None else []
    roots = [known.made(output, number) for number in versions] or [known.made(output, version)]
    graph = trace(known.ledger, known.key, roots, downstream=downstream)
    print_graph(graph, [root.digest for root in roots], form, downstream=downstream)

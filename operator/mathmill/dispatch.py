"""The bookkeeping that every runner does around a workload: record plans, open attempts, and close them."""

import time
from collections.abc import Callable
from functools import partial

from pydantic import ValidationError

from mathmill.api.step import HEARTBEAT_SECONDS, Artifact, Heartbeat, StepDescription, StepInput, StepResult
from mathmill.lineage.ledger import Ledger
from mathmill.lineage.records import ArtifactLost, AttemptEnded, AttemptStarted, InputEdge, Planned
from mathmill.lineage.secrets import without_secrets
from mathmill.plan.decide import ResourcePlan
from mathmill.plan.history import Attempt, History
from mathmill.plan.provenance import provenance_of
from mathmill.plan.retries import Work
from mathmill.store import Store, artifacts
from mathmill.store.attempts import AttemptFolder, is_checkpoint_of, tidy
from mathmill.store.base import TooLargeError

SILENCE_SECONDS = 12 * HEARTBEAT_SECONDS
# Lineage keeps a workload's result, and runners hold it in memory.
MOST_REPORT_BYTES = 256 << 10

# Workloads inherit these, unless `compute.env` says otherwise.
WORKLOAD_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "DO_NOT_TRACK": "1",
    "PYTHONUNBUFFERED": "1",
    # glibc would hand each large tensor's memory back, and fault it in again for the next.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    # Huge pages, for fewer faults still.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


def plan_record(plan: ResourcePlan) -> Planned:
    key, spec = plan.resource.key, plan.resource.spec
    return Planned(
        kind=key.kind,
        name=key.name,
        spec=without_secrets(spec.stated()),
        intent=spec.intent(),
        steps=plan.fingerprints,
        outputs={name: product.made[0].digest for name, product in plan.outputs.items() if product.made},
    )


def begin_attempt(ledger: Ledger, work: Work, history: History, runner: str) -> AttemptFolder | None:
    """Opens an attempt and describes it in the store. None means that lineage has moved on: plan again."""
    change = opening(work, history, runner, partial(artifacts.is_whole, ledger.store))
    if not ledger.record(change) or isinstance(change, ArtifactLost):
        return None
    return describe(ledger.store, work, history)


def end_attempt(ledger: Ledger, folder: AttemptFolder, otherwise: StepResult) -> StepResult:
    """Closes an attempt whose workload is gone: with the result that it wrote, or else with `otherwise`."""
    result = validated_result(ledger.store, folder) or otherwise
    if ledger.record(AttemptEnded(fingerprint=folder.fingerprint, attempt=folder.attempt, result=result)):
        tidy(ledger.store, folder, accepted=result.outcome == "succeeded")
    return result


def opening(
    work: Work, history: History, runner: str, is_whole: Callable[[Artifact], bool]
) -> AttemptStarted | ArtifactLost:
    """The record that opens an attempt, or the one that says why it cannot be opened."""
    step = work.step
    for given in _inputs(work, history):
        if not is_whole(given.artifact):
            return ArtifactLost(digest=given.artifact.digest, key=given.artifact.key)
    as_given = {"settings": step.settings, "location": step.location, "compute": step.compute.stated()}
    return AttemptStarted(
        fingerprint=work.fingerprint,
        attempt=work.attempt,
        step_type=step.type.name,
        results_version=step.type.results_version,
        seed=step.seed,
        inputs=[
            InputEdge(role=role, digest=given.made[0].digest, made_by=given.made[0].by)
            for role, given in step.inputs
        ],
        kind=step.owner.kind,
        name=step.owner.name,
        step=step.name,
        budget=work.budget,
        runner=runner,
        **without_secrets(as_given),
    )


def describe(store: Store, work: Work, history: History) -> AttemptFolder:
    """Writes what the workload of an open attempt is told."""
    step, folder = work.step, AttemptFolder(work.fingerprint, work.attempt)
    description = StepDescription(
        fingerprint=work.fingerprint,
        attempt=work.attempt,
        workload=step.type.workload,
        follower=step.type.follower,
        launcher=step.type.launcher,
        owner=str(step.owner),
        settings=step.settings,
        seed=step.seed,
        inputs=_inputs(work, history),
        provenance=provenance_of(step, history) if step.type.needs_provenance else None,
        outputs=list(step.type.outputs),
        location=step.location,
        compute=step.compute,
    )
    store.write(folder.description, description.to_bytes())
    return folder


def read_heartbeat(store: Store, folder: AttemptFolder) -> Heartbeat | None:
    try:
        return Heartbeat.model_validate_json(store.read(folder.heartbeat, MOST_REPORT_BYTES) or b"")
    except (ValidationError, TooLargeError):
        return None


def is_silent(attempt: Attempt, heartbeat: Heartbeat | None) -> bool:
    """Whether another runner's attempt may be taken for dead."""
    return time.time() - max(attempt.started, heartbeat.time if heartbeat else 0) > SILENCE_SECONDS


def validated_result(store: Store, folder: AttemptFolder) -> StepResult | None:
    """What the workload wrote, if anything. A result that is not sound counts as a crash."""
    try:
        if (content := store.read(folder.result, MOST_REPORT_BYTES)) is None:
            return None
        result = StepResult.model_validate_json(content)
        described = store.read(folder.description, artifacts.MOST_LISTING_BYTES)
        description = StepDescription.model_validate_json(described or b"")
    except (ValidationError, TooLargeError):
        return StepResult(outcome="crashed", message="the workload wrote a result that cannot be read")
    expected = {
        name: f"{folder.outputs}/{name}" for name in description.outputs if result.outcome == "succeeded"
    }
    if result.outcome == "failed" and (rescued := result.outputs.get("checkpoint")):
        expected = {"checkpoint": rescued.key} if is_checkpoint_of(folder.fingerprint, rescued.key) else {}
    in_place = {name: artifact.key for name, artifact in result.outputs.items()} == expected
    if not (in_place and all(artifacts.is_whole(store, artifact) for artifact in result.outputs.values())):
        return StepResult(outcome="crashed", message="the workload's outputs are not whole, or not its own")
    return result


def _inputs(work: Work, history: History) -> list[StepInput]:
    digests = ((role, given.label, given.made[0].digest) for role, given in work.step.inputs)
    return [
        StepInput(role=role, label=label, artifact=Artifact(digest=digest, key=history.artifacts[digest].key))
        for role, label, digest in digests
    ]

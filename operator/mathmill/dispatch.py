"""The bookkeeping that every runner does around a workload: record plans, open attempts, and close them."""

from pydantic import ValidationError

from mathmill.api.step import Artifact, Heartbeat, StepDescription, StepInput, StepResult
from mathmill.lineage.ledger import Ledger
from mathmill.lineage.records import ArtifactLost, AttemptEnded, AttemptStarted, InputEdge, Planned
from mathmill.lineage.secrets import without_secrets
from mathmill.plan.decide import ResourcePlan
from mathmill.plan.history import History
from mathmill.plan.retries import Work
from mathmill.store import Store, artifacts
from mathmill.store.attempts import AttemptFolder, tidy

# Workloads inherit these, unless `compute.env` says otherwise.
WORKLOAD_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "DO_NOT_TRACK": "1",
    "PYTHONUNBUFFERED": "1",
    # glibc would hand each large tensor's memory back, and fault it in again for the next.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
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
    step, folder = work.step, AttemptFolder(work.fingerprint, work.attempt)
    inputs = []
    for role, given in step.inputs:
        digest = given.made[0].digest
        artifact = Artifact(digest=digest, key=history.artifacts[digest].key)
        if not artifacts.is_whole(ledger.store, artifact):
            ledger.record(ArtifactLost(digest=digest, key=artifact.key))
            return None
        inputs.append(StepInput(role=role, label=given.label, artifact=artifact))
    as_given = {"settings": step.settings, "location": step.location, "compute": step.compute.stated()}
    started = AttemptStarted(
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
    if not ledger.record(started):
        return None
    description = StepDescription(
        fingerprint=work.fingerprint,
        attempt=work.attempt,
        workload=step.type.workload,
        settings=step.settings,
        seed=step.seed,
        inputs=inputs,
        outputs=list(step.type.outputs),
        location=step.location,
        compute=step.compute,
    )
    ledger.store.write(folder.description, description.to_bytes())
    return folder


def end_attempt(ledger: Ledger, folder: AttemptFolder, otherwise: StepResult) -> StepResult:
    """Closes an attempt whose workload is gone: with the result that it wrote, or else with `otherwise`."""
    result = _validated_result(ledger.store, folder) or otherwise
    if ledger.record(AttemptEnded(fingerprint=folder.fingerprint, attempt=folder.attempt, result=result)):
        tidy(ledger.store, folder, accepted=result.outcome == "succeeded")
    return result


def read_heartbeat(store: Store, folder: AttemptFolder) -> Heartbeat | None:
    try:
        return Heartbeat.model_validate_json(store.read(folder.heartbeat) or b"")
    except ValidationError:
        return None


def _validated_result(store: Store, folder: AttemptFolder) -> StepResult | None:
    if (content := store.read(folder.result)) is None:
        return None
    try:
        result = StepResult.model_validate_json(content)
        description = StepDescription.model_validate_json(store.read(folder.description) or b"")
    except ValidationError:
        return StepResult(outcome="crashed", message="the workload wrote a result that cannot be read")
    expected = {
        name: f"{folder.outputs}/{name}" for name in description.outputs if result.outcome == "succeeded"
    }
    in_place = {name: artifact.key for name, artifact in result.outputs.items()} == expected
    if not (in_place and all(artifacts.is_whole(store, artifact) for artifact in result.outputs.values())):
        return StepResult(outcome="crashed", message="the workload's outputs are not whole, or not its own")
    return result

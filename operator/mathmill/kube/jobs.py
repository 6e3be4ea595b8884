"""An attempt's Job. Kubernetes never retries it: each retry is a new attempt, with a folder of its own."""

import posixpath
from pathlib import PurePosixPath

from mathmill.api.base import Json, content_hash
from mathmill.api.compute import StepCompute
from mathmill.api.source import claim_of
from mathmill.api.validation import Fault, InvalidManifestError, unknown
from mathmill.kube import names
from mathmill.kube.pods import environment, pod_spec
from mathmill.kube.settings import Profile, Settings
from mathmill.plan.retries import Work
from mathmill.plan.steps import Step
from mathmill.store.attempts import AttemptFolder

RENDEZVOUS_PORT = 29500
_INDEX = "batch.kubernetes.io/job-completion-index"


def job_for(work: Work, namespace: str, store: str, settings: Settings) -> Json:
    """Raises InvalidManifestError if the step asks for what this cluster does not allow it."""
    step, folder = work.step, AttemptFolder(work.fingerprint, work.attempt)
    _refuse_reserved(step, namespace, settings)
    _refuse_lost_folders(step.compute)
    profile, nodes, queue = _profile(step, namespace, settings), step.compute.nodes, step.compute.queue
    # Not named for a resource, since several may share it. The name is what prevents a second Job.
    name = f"{names.JOB_PREFIX}{step.type.name[:20]}-{work.fingerprint[:16]}-{work.attempt}"
    pod = pod_spec(step, folder, store, profile, settings)
    if nodes > 1:
        pod["subdomain"] = name
        pod["containers"][0]["env"] += _rendezvous(name, nodes)
    labels = names.WORKLOAD_LABELS | {
        names.KIND_LABEL: step.owner.kind,
        names.NAME_LABEL: step.owner.name[:63].rstrip("-."),
        names.STEP_LABEL: step.name,
    }
    attempt = {names.ATTEMPT_ANNOTATION: f"{work.fingerprint}/{work.attempt}"}
    template = content_hash([pod, profile.stated(), work.budget])[:16]
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": name,
            "labels": labels | ({names.QUEUE_LABEL: queue} if queue else {}),
            "annotations": attempt | {names.TEMPLATE_ANNOTATION: template},
        },
        "spec": {
            "suspend": queue is not None,
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "completionMode": "Indexed" if nodes > 1 else "NonIndexed",
            "completions": nodes,
            "parallelism": nodes,
            "ttlSecondsAfterFinished": settings.workloads.finished_job_seconds,
            "template": {
                "metadata": {"labels": profile.labels | labels, "annotations": profile.annotations | attempt},
                "spec": pod,
            },
        },
    }


def service_for(job_name: str, job_uid: str) -> Json:
    """Gives a group's pods their host names. It goes when the Job does."""
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job_name, "uid": job_uid}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": job_name, "labels": names.WORKLOAD_LABELS, "ownerReferences": [owner]},
        "spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": {"batch.kubernetes.io/controller-uid": job_uid},
        },
    }


def _rendezvous(name: str, nodes: int) -> list[Json]:
    """torchrun's own variables."""
    fixed = {
        "PET_NNODES": str(nodes),
        "PET_MASTER_ADDR": f"{name}-0.{name}",
        "PET_MASTER_PORT": str(RENDEZVOUS_PORT),
    }
    rank = {"fieldRef": {"fieldPath": f"metadata.annotations['{_INDEX}']"}}
    return [*environment(fixed), {"name": "PET_NODE_RANK", "valueFrom": rank}]


def _profile(step: Step, namespace: str, settings: Settings) -> Profile:
    if (name := step.compute.profile) is None:
        return Profile()
    defined = settings.workloads.profiles.items()
    offered = {key: one for key, one in defined if not one.namespaces or namespace in one.namespaces}
    if name not in offered:
        raise InvalidManifestError([Fault(("spec", "compute", "profile"), unknown("profile", name, offered))])
    return offered[name]


def _refuse_reserved(step: Step, namespace: str, settings: Settings) -> None:
    """Mathmill's own Secrets and volumes hold every namespace's data."""
    reserved = settings.reserved
    claims = [claim_of(step.location or ""), *(volume.claim_name for volume in step.compute.volumes)]
    tracking = step.compute.tracking.secret_ref
    secrets = [step.secret, tracking.name if tracking else None]
    used = [f"the Secret {secret}" for secret in secrets if secret in reserved.secrets]
    used += [f"the claim {claim}" for claim in claims if claim in reserved.claims]
    if used and namespace == reserved.namespace:
        raise InvalidManifestError([Fault(("spec",), f"{used[0]} is Mathmill's own, and no step may use it")])


def _refuse_lost_folders(compute: StepCompute) -> None:
    """What a tracker writes anywhere but on a claim goes with the pod."""
    tensorboard, wandb = compute.tracking.tensorboard, compute.tracking.wandb
    folders = {
        ("tensorboard", "folder"): tensorboard.folder if tensorboard else None,
        ("wandb", "offlineFolder"): wandb.offline_folder if wandb else None,
    }
    kept = [volume.mount_path for volume in compute.volumes if not volume.read_only]
    for field, folder in folders.items():
        if folder and not any(map(PurePosixPath(posixpath.normpath(folder)).is_relative_to, kept)):
            message = "must be under the mountPath of one of spec.compute.volumes that has readOnly: false"
            raise InvalidManifestError([Fault(("spec", "compute", "tracking", *field), message)])

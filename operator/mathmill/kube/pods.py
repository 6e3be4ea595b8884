"""The pod that runs a step. Unless a profile adds to it, it meets the `restricted` Pod Security Standard."""

import math
from collections.abc import Mapping

from mathmill.api.base import Json
from mathmill.api.compute import StepCompute
from mathmill.api.source import CLAIMS_VARIABLE, claim_of
from mathmill.dispatch import WORKLOAD_ENVIRONMENT
from mathmill.kube.names import STORE_SECRET
from mathmill.kube.settings import Profile, Settings
from mathmill.plan.steps import Step
from mathmill.store.attempts import AttemptFolder
from mathmill.store.s3 import STORE_VARIABLES

SCRATCH, CLAIMS = "/scratch", "/mnt/claims"


def pod_spec(step: Step, folder: AttemptFolder, store: str, profile: Profile, settings: Settings) -> Json:
    compute, workloads = step.compute, settings.workloads
    gpus = workloads.default_gpus if compute.gpus is None else compute.gpus
    volumes = _volumes(step)
    variables = WORKLOAD_ENVIRONMENT | {"HOME": SCRATCH, "TMPDIR": SCRATCH, CLAIMS_VARIABLE: CLAIMS}
    # Libraries ask for the user's name, which a bare uid lacks.
    variables |= {"USER": "mathmill"} | ({} if gpus else {"NVIDIA_VISIBLE_DEVICES": "void"})
    container = {
        "name": "step",
        "image": compute.image or (settings.images.cuda if gpus else settings.images.cpu),
        "imagePullPolicy": settings.images.pull_policy,
        "command": ["python", "-P", "-m", "mathmill_workloads.runtime.pod"],
        "args": [_literal(store), folder.fingerprint, str(folder.attempt), f"{SCRATCH}/step"],
        "env": environment(variables | profile.env | compute.env),
        "envFrom": _secrets(step, store),
        "resources": _resources(compute, gpus, profile, settings),
        "volumeMounts": [{"name": name} | mount for name, (mount, _) in volumes.items()],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"], "add": profile.capabilities},
        },
    }
    tolerations = [one.model_dump(exclude_none=True) for one in compute.tolerations] + profile.tolerations
    if gpus:
        tolerations.append({"key": workloads.gpu_resource, "operator": "Exists", "effect": "NoSchedule"})
    return {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": math.ceil(compute.grace_period_seconds),
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": workloads.run_as_user,
            "runAsGroup": workloads.run_as_user,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [{"name": name} | source for name, (_, source) in volumes.items()],
        "imagePullSecrets": [{"name": name} for name in settings.images.pull_secrets],
        "nodeSelector": compute.node_selector | profile.node_selector,
        "tolerations": tolerations,
        "priorityClassName": compute.priority_class,
        "runtimeClassName": profile.runtime_class_name,
        "hostNetwork": profile.host_network,
        "dnsPolicy": "ClusterFirstWithHostNet" if profile.host_network else "ClusterFirst",
    }


def environment(variables: Mapping[str, str]) -> list[Json]:
    return [{"name": name, "value": _literal(value)} for name, value in variables.items()]


def _literal(text: str) -> str:
    """The kubelet would replace $(NAME) with that variable, which may be a secret."""
    return text.replace("$", "$$")


def _secrets(step: Step, store: str) -> list[Json]:
    own: Json = {"secretRef": {"name": STORE_SECRET}}
    if step.secret:
        for_source: list[Json] = [{"secretRef": {"name": step.secret}}]
    else:  # What `mathmill push` uploaded is opened with the store's own keys.
        for_source = [own | {"prefix": "AWS_"}] * (step.location or "").startswith(f"{store}/")
    tracking = step.compute.tracking.secret_ref
    for_trackers = [{"secretRef": {"name": tracking.name}}] if tracking else []
    # The last wins, so no Secret of the user's replaces the store's keys.
    return [*for_trackers, *for_source, own | {"prefix": STORE_VARIABLES}]


def _resources(compute: StepCompute, gpus: int, profile: Profile, settings: Settings) -> Json:
    devices = profile.resources | ({settings.workloads.gpu_resource: str(gpus)} if gpus else {})
    # No CPU limit: throttling would stall a GPU for nothing.
    limits = devices | _stated({"memory": compute.memory})
    asked = _stated({"cpu": compute.cpu, "ephemeral-storage": compute.scratch})
    return {"requests": settings.workloads.default_requests | asked | limits, "limits": limits}


def _volumes(step: Step) -> dict[str, tuple[Json, Json]]:
    """Each one's mount and source, by name."""
    compute = step.compute
    volumes: dict[str, tuple[Json, Json]] = {
        "scratch": ({"mountPath": SCRATCH}, {"emptyDir": _stated({"sizeLimit": compute.scratch})}),
        "tmp": ({"mountPath": "/tmp"}, {"emptyDir": {}}),
        # As large as the pod's memory, where a runtime's own is 64 MiB.
        "shm": ({"mountPath": "/dev/shm"}, {"emptyDir": {"medium": "Memory"}}),
    }
    claims = [(one.claim_name, one.mount_path, one.read_only) for one in compute.volumes]
    if claim := claim_of(step.location or ""):
        claims.append((claim, f"{CLAIMS}/{claim}", True))
    for number, (name, path, read_only) in enumerate(claims):
        source = {"persistentVolumeClaim": {"claimName": name, "readOnly": read_only}}
        volumes[f"claim-{number}"] = {"mountPath": path, "readOnly": read_only}, source
    return volumes


def _stated(values: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}

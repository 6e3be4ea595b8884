import pytest

from mathmill.api.compute import StepCompute
from mathmill.api.resource import Key
from mathmill.api.validation import InvalidManifestError, parse_resource
from mathmill.kube.jobs import job_for
from mathmill.kube.names import STORE_SECRET
from mathmill.kube.settings import Settings
from mathmill.plan.retries import Work
from mathmill.plan.steps import Step, StepType
from support.manifests import grpo

SETTINGS = Settings(
    store="s3://bucket",
    images={"cpu": "cpu", "cuda": "cuda"},
    reserved={"namespace": "platform", "secrets": ["database"]},
)


def container(namespace="team", **compute):
    kind = StepType("train", "unused", (), runs_model=True)
    step = Step(Key("GRPORun", "a"), "train", kind, {}, 0, "", [], None, None, StepCompute(**compute), 0)
    work = Work(step, "f" * 64, "budget", 1, "ready")
    job = job_for(work, namespace, f"s3://bucket/{namespace}", SETTINGS)
    return job["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("tracking", "words"),
    [
        ({"mlflow": {"url": "https://me:password@host"}}, "no credentials"),
        ({"mlflow": {"url": "https://host/?token=password"}}, "no credentials"),
        ({"mlflow": {"url": "postgresql://host/mlflow"}}, "must start with http"),
        ({"wandb": {"project": "a", "url": "https://password@host"}}, "no credentials"),
        ({"tensorboard": {"folder": "s3://bucket/runs"}}, "must be a path"),
    ],
)
def test_a_bad_address_is_refused(tracking, words):
    with pytest.raises(InvalidManifestError, match=words):
        parse_resource(grpo(compute={"tracking": tracking}))


def test_the_secret_becomes_variables_unless_it_is_mathmills_own():
    tracking = {"secretRef": {"name": "database"}}
    given = container(tracking=tracking)["envFrom"]
    assert given[0] == tracking and given[-1]["secretRef"] == {"name": STORE_SECRET}
    with pytest.raises(InvalidManifestError, match="the Secret database is Mathmill's own"):
        container("platform", tracking=tracking)


@pytest.mark.parametrize("folder", ["runs", "/scratch/runs", "/data/runs", "/logs2", "/logs/../tmp"])
def test_a_folder_must_be_on_a_writable_claim(folder):
    volumes = [
        {"claimName": "data", "mountPath": "/data"},
        {"claimName": "logs", "mountPath": "/logs/", "readOnly": False},
    ]
    container(volumes=volumes, tracking={"tensorboard": {"folder": "/logs/runs"}})
    for lost in ({"tensorboard": {"folder": folder}}, {"wandb": {"project": "a", "offlineFolder": folder}}):
        with pytest.raises(InvalidManifestError, match="readOnly: false"):
            container(volumes=volumes, tracking=lost)

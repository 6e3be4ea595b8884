"""The images, and the parts of a cluster that the other tests rely on, seen from real pods."""

import json
import time
import uuid
from importlib.metadata import version

import pytest

RESTRICTED = {
    "runAsNonRoot": True,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@pytest.fixture(scope="module")
def namespace(cluster):
    name = f"bed-{uuid.uuid4().hex[:8]}"
    cluster.kubectl("create", "namespace", name)
    cluster.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
    cluster.kubectl("wait", "-n", name, "serviceaccount/default", "--for=create")
    yield name
    cluster.kubectl("delete", "namespace", name, "--wait=false")


@pytest.fixture
def python_in(cluster, namespace):
    """Runs Python code in a restricted pod that has a volume at /tmp, and returns what it printed."""

    def run(image, code, volume=None, **security):
        name = f"python-{uuid.uuid4().hex[:8]}"
        container = {
            "name": "python",
            "image": cluster.image(image),
            "command": ["python", "-c", code],
            "securityContext": RESTRICTED | security,
            "volumeMounts": [{"name": "scratch", "mountPath": "/tmp"}],
        }
        spec = {
            "restartPolicy": "Never",
            "securityContext": {"fsGroup": 65532},
            "containers": [container],
            "volumes": [{"name": "scratch", **(volume or {"emptyDir": {}})}],
        }
        create(cluster, namespace, "Pod", name, spec)
        deadline, where = time.monotonic() + 300, ["-n", namespace, f"pod/{name}"]
        while (phase := cluster.kubectl("get", *where, "-o=jsonpath={.status.phase}")) in (
            "Pending",
            "Running",
        ):
            assert time.monotonic() < deadline, cluster.kubectl("describe", *where)
            time.sleep(0.5)
        output = cluster.kubectl("logs", *where)
        assert phase == "Succeeded", output + cluster.kubectl("describe", *where)
        return output.strip()

    return run


def create(cluster, namespace, kind, name, spec):
    manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    cluster.kubectl("create", "-n", namespace, "-f", "-", stdin=json.dumps(manifest))


@pytest.mark.parametrize("image", ["operator", "workloads-cpu"])
def test_an_image_is_not_root_and_needs_no_compiling(python_in, image):
    code = """
import importlib.machinery, os, sys
print(os.getuid(), sys.prefix)
importlib.machinery.SourceFileLoader.source_to_code = lambda _, text, path: sys.exit(f"compiled {path}")
import mathmill.cli.main, mathmill.store, mathmill_workloads
"""
    assert python_in(image, code) == "65532 /opt/mathmill"


def test_the_operator_image_has_kopf_and_no_torch(python_in):
    assert (
        python_in("operator", "import importlib.util, kopf; print(importlib.util.find_spec('torch'))")
        == "None"
    )


def test_the_cpu_image_trains_as_any_user_on_the_torch_that_is_tested(python_in):
    code = """
import torch, transformers
weight = torch.nn.Parameter(torch.ones(1))
weight.sum().backward()
torch.optim.SGD([weight], lr=1).step()
print(weight.item(), torch.__version__.partition("+")[0])
"""
    assert python_in("workloads-cpu", code, runAsUser=12345) == f"0.0 {version('torch').partition('+')[0]}"


def test_the_cpu_image_leaves_out_what_only_a_gpu_loads(python_in):
    code = """
import pathlib, sysconfig
packages = pathlib.Path(sysconfig.get_path("platlib"))
print([*packages.glob("triton"), *packages.glob("nvidia/**/libcudnn_*")])
"""
    assert python_in("workloads-cpu", code) == "[]"


def test_a_pod_reaches_a_service_by_name(python_in):
    code = (
        "import socket; print(socket.create_connection(('kubernetes.default.svc', 443), 30).getpeername()[1])"
    )
    assert python_in("operator", code) == "443"


def test_a_claim_keeps_its_files_between_pods(cluster, namespace, python_in):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    create(cluster, namespace, "PersistentVolumeClaim", "files", claim)
    volume = {"persistentVolumeClaim": {"claimName": "files"}}
    python_in("operator", "open('/tmp/note', 'w').write('kept')", volume)
    assert python_in("operator", "print(open('/tmp/note').read())", volume) == "kept"

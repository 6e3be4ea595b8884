"""Starts a node and its control plane, and runs commands beside it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.control_plane import ControlPlane
from support.node import images, settings
from support.node.loading import CONTENT_STORE, load_images
from support.node.machine import SYSTEM_PATH, announce
from support.node.namespaces import FIRST_ID, NODE_ADDRESS, NODE_NAME, Namespaces, namespaces
from support.node.volumes import offer_volumes
from support.services import PREFIX, Server, answers, copy_packages


@dataclass
class Node:
    init_pid: int
    folder: str
    kubeconfig: str

    def call(self, command):
        """Runs a command as the caller, in the node's network, and returns its exit status."""
        environment = {
            **os.environ,
            "KUBECONFIG": self.kubeconfig,
            "KUBECACHEDIR": f"{self.folder}/kubectl",
            "MATHMILL_TEST_CLUSTER": "ours",
            "PATH": f"{Path(sys.executable).parent}:{PREFIX / 'bin'}:{os.environ['PATH']}",
        }
        # Ctrl-C reaches the command too, which may need the node while it winds up.
        on_interrupt = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            with Namespaces(self.init_pid).joined("net"):
                return subprocess.call(command, env=environment)
        finally:
            signal.signal(signal.SIGINT, on_interrupt)

    def load_images(self):
        with images.built():
            announce("Loading the images")
            load_images(self.folder)


@contextmanager
def running_node():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mathmill-node-")))
        announce(f"Starting a node; its logs are in {folder}")
        inside = stack.enter_context(namespaces())
        with inside.joined("net"), inside.joined("pid"):
            plane = ControlPlane(folder, NODE_ADDRESS, start_new_session=True)
            stack.enter_context(plane.running())
            offer_volumes(plane)
            for server in _node_servers(plane, inside):
                stack.enter_context(server)
        node = Node(inside.init_pid, str(folder), str(plane.kubeconfig))
        node.load_images()
        with inside.joined("net"):
            plane.kubectl("wait", f"node/{NODE_NAME}", "--for=create", "--timeout=60s")
            plane.kubectl("wait", f"node/{NODE_NAME}", "--for=condition=Ready", "--timeout=60s")
        yield node


def _node_servers(plane, inside):
    folder = plane.folder
    kubelet_kubeconfig = plane.kubeconfig_as("kubelet", f"/O=system:nodes/CN=system:node:{NODE_NAME}")
    proxy_kubeconfig = plane.kubeconfig_as("kube-proxy", "/CN=system:kube-proxy")
    (folder / "cni").mkdir()
    (folder / "cni" / "pods.conflist").write_text(json.dumps(settings.pod_network()))
    (folder / "containerd.toml").write_text(settings.containerd(folder))
    (folder / "kubelet.json").write_text(json.dumps(settings.kubelet(folder, plane.authority.certificate)))
    (folder / "Corefile").write_text(settings.coredns(plane.kubeconfig))
    # The node's root may not be able to enter the checkout.
    copy_packages(folder / "programs", "kubernetes-node", "coredns")
    (folder / CONTENT_STORE / "blobs" / "sha256").mkdir(parents=True)
    for path in [folder, *folder.glob("*.key"), *folder.glob("volumes/*"), *folder.glob("containerd/**")]:
        os.chown(path, FIRST_ID, FIRST_ID)

    def server(name, *arguments, **options):
        command = inside.as_node_root(name, *arguments)
        environment = {"PATH": f"{folder}/programs/bin:{SYSTEM_PATH}"}
        return Server(command, folder, name=name, env=environment, start_new_session=True, **options)

    return [
        server(
            "containerd", f"--config={folder}/containerd.toml", is_ready=(folder / "containerd.sock").exists
        ),
        server(
            "kubelet",
            f"--config={folder}/kubelet.json",
            f"--kubeconfig={kubelet_kubeconfig}",
            f"--root-dir={folder}/kubelet",
            f"--node-ip={NODE_ADDRESS}",
            is_ready=lambda: answers("http://127.0.0.1:10248/healthz"),
        ),
        server("coredns", f"-conf={folder}/Corefile"),
        server(
            "kube-proxy",
            *settings.kube_proxy(proxy_kubeconfig),
            is_ready=lambda: answers("http://127.0.0.1:10256/livez"),
        ),
    ]

"""What the node needs from the machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CNI_PLUGINS = Path("/usr/lib/cni")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
DEBIAN_PACKAGE_OF = {
    "containerd": "containerd",
    "ip": "iproute2",
    "mmdebstrap": "mmdebstrap",
    "nft": "nftables",
    "pgrep": "procps",
    # conda-forge's runc loads a library from the checkout, which the node's root may not be able to enter.
    "runc": "runc",
    # Buildah does not start without it.
    "/usr/lib/podman/netavark": "netavark",
    str(CNI_PLUGINS / "bridge"): "containernetworking-plugins",
}


def announce(step):
    print(f"==> {step}", file=sys.stderr, flush=True)


def prepare():
    missing = [
        package for name, package in DEBIAN_PACKAGE_OF.items() if not shutil.which(name, path=SYSTEM_PATH)
    ]
    if os.geteuid() != 0 or (missing and not shutil.which("apt-get")):
        packages = f", and Debian's packages {' '.join(missing)}" if missing else ""
        sys.exit(
            f"A node needs root{packages}.\n"
            "To use a cluster of yours instead: make test-cluster CLUSTER=<kubeconfig> REGISTRY=<host/path>"
        )
    if missing:
        announce(f"Installing with apt: {' '.join(missing)}")
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        # An unrelated source may be out of reach; the install says if that matters.
        subprocess.run([*apt, "update"], check=False)
        subprocess.run(
            [*apt, "install", "--no-install-recommends", *missing], check=True, stdout=subprocess.DEVNULL
        )


def debian_mirror():
    """The mirror that apt uses, in a list that is empty if it uses none."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return subprocess.check_output(query, text=True).split()[:1] if shutil.which("apt-get") else []


def pip_settings():
    """Those of the machine's settings that say how to reach its index."""
    listing = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    pairs = (line.split("=", 1) for line in listing.splitlines())
    # The environment's settings are listed first, and win.
    settings = {key.rpartition(".")[2]: value.strip("'") for key, value in reversed(list(pairs))}
    return {key: settings[key] for key in ("index-url", "trusted-host", "proxy", "cert") if key in settings}


def uv_settings(of_pip):
    """The same for uv, which reads none of pip's. It finds certificates where the system keeps them."""
    lines = {
        "index-url": 'index-url = "{}"',
        "trusted-host": 'allow-insecure-host = ["{}"]',
        "proxy": 'http-proxy = "{0}"\nhttps-proxy = "{0}"',
    }
    return "\n".join(line.format(of_pip[key]) for key, line in lines.items() if key in of_pip)

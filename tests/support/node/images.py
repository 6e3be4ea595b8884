"""Builds the images that the node runs, with Buildah and no registry, into an OCI layout."""

import fcntl
import hashlib
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path

from support.node import machine
from support.services import PREFIX, install

CHECKOUT = PREFIX.parent
VERSION = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
CACHE = PREFIX / "images"
LAYOUT = CACHE / "layout"
# Debian 12's are much slower on a layer of several GB.
TOOLS, TOOL_PACKAGES = CACHE / "tools", ["buildah 1.43.*", "skopeo 1.22.*"]
LOG = CACHE / "build.log"
# Stands before each image's name on the node, or the kubelet would supply a registry's.
HOST = "localhost"
OURS = ["operator", "workloads-cpu"]
RECIPES = Path(__file__).parent / "stand_ins"
# Debian 12 has an older Python than the default base, so it comes from conda-forge.
PYTHON_RELEASE = (CHECKOUT / ".python-version").read_text().strip()
BASE_PYTHON = f"python {PYTHON_RELEASE}.* *_cp{PYTHON_RELEASE.replace('.', '')}"
# Each stand-in's build context is a conda-forge package.
INSTALLED_AT = Path("/opt/packages")
STAND_INS = {"pause": None, "postgres": "postgresql 17.*", "minio": "minio-server"}
# Whatever a build mounts or starts goes when it ends.
CONTAINED = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
BUILDAH = [
    *CONTAINED,
    f"{TOOLS}/bin/buildah",
    f"--root={CACHE}/storage",
    f"--runroot={CACHE}/run",
    "--storage-driver=overlay",
]
POLICY = TOOLS / "etc/containers/policy.json"
BUILD_FLAGS = [
    "--isolation=chroot",
    "--pull-never",
    f"--signature-policy={POLICY}",
    # Buildah would ask for higher limits than the caller's, which a container's root may not have.
    "--ulimit=nofile={}:{}".format(*resource.getrlimit(resource.RLIMIT_NOFILE)),
    "--ulimit=nproc={}:{}".format(*resource.getrlimit(resource.RLIMIT_NPROC)),
]


def stand_in(name):
    return f"mathmill-test/{name}:test"


@contextmanager
def built():
    """Brings LAYOUT up to date, and keeps other builds from changing it during the block."""
    with _locked():
        _build_base()
        for name, package in STAND_INS.items():
            _build_stand_in(name, package)
        for name in OURS:
            machine.announce(f"Building mathmill/{name}")
            _logged(_make_command("images", f"IMAGES={name}"))
            _export(f"mathmill/{name}:{VERSION}")
        yield


def make(*arguments):
    """Runs make with this cache's Buildah and base image, and returns its exit status."""
    with _locked():
        _build_base()
        return subprocess.call(_make_command(*arguments))


@contextmanager
def _locked():
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        LOG.write_text("")
        if not POLICY.exists():
            install(TOOL_PACKAGES, TOOLS)
        yield


def _build_base():
    def fill(root):
        options = ["--variant=apt", "--include=passwd", "--dpkgopt=force-unsafe-io", "bookworm"]
        _logged([*CONTAINED, "mmdebstrap", *options, root, *machine.debian_mirror()])
        shutil.rmtree(root / "dev")
        install([BASE_PYTHON], root / "usr/local", Path("/usr/local"))

    _build_if_changed("base", BASE_PYTHON, fill)


def _build_stand_in(name, package):
    _build_if_changed(name, package, lambda context: package and install([package], context, INSTALLED_AT))
    _export(stand_in(name))


def _build_if_changed(name, package, fill_context):
    recipe, stamp = RECIPES / f"{name}.Containerfile", CACHE / f"{name}.built"
    inputs = hashlib.sha256(f"{recipe.read_text()}{package}{BASE_PYTHON}".encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == inputs:
        return
    machine.announce(f"Building {stand_in(name)}")
    with tempfile.TemporaryDirectory(dir=CACHE) as context:
        fill_context(Path(context))
        Path(context).chmod(0o755)
        options = ["--file", recipe, "--tag", stand_in(name), f"--build-arg=PREFIX={INSTALLED_AT}"]
        _logged([*BUILDAH, "build", *BUILD_FLAGS, *options, context])
    stamp.write_text(inputs)


def _make_command(*arguments):
    # The way to the machine's index is mounted, so that it stays out of the images.
    settings, mounts = machine.pip_settings(), {CACHE / "pip.conf": "/etc/pip.conf"}
    if "cert" in settings:
        mounts[settings["cert"]] = settings["cert"] = "/etc/ssl/certs/ca-certificates.crt"
    lines = ["[global]", *(f"{key} = {value}" for key, value in settings.items())]
    (CACHE / "pip.conf").write_text("\n".join(lines))
    (CACHE / "uv.toml").write_text(machine.uv_settings(settings))
    mounts[CACHE / "uv.toml"] = "/etc/uv/uv.toml"
    flags = [*BUILD_FLAGS, *(f"--volume={source}:{target}:ro" for source, target in mounts.items())]
    tool = [f"CONTAINER_TOOL={shlex.join(BUILDAH)}", f"BUILD_FLAGS={shlex.join(flags)}"]
    tool += [f"PUSH_FLAGS=--signature-policy={POLICY}", f"BASE={stand_in('base')}"]
    return ["make", "-C", CHECKOUT, *tool, *arguments]


def _export(image):
    # Buildah's own push compresses every layer again, even those that the layout has.
    source = f"containers-storage:[overlay@{CACHE}/storage+{CACHE}/run]localhost/{image}"
    copy = [TOOLS / "bin/skopeo", f"--policy={POLICY}", "copy", "--dest-oci-accept-uncompressed-layers"]
    _logged([*CONTAINED, *copy, source, f"oci:{LAYOUT}:{image}"])


def _logged(command):
    with LOG.open("a") as log:
        if subprocess.call(command, stdout=log, stderr=log) != 0:
            sys.exit(f"{LOG.read_text()[-4000:]}\nThe build failed. All of its output is in {LOG}")

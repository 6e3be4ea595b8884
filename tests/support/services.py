"""Real Postgres and MinIO servers on loopback. Run this file to install them from conda-forge."""

import asyncio
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

PREFIX = Path(__file__).parents[2] / ".services"
PACKAGES = ["postgresql 17.*", "minio-server"]


def install():
    from rattler import VirtualPackage, install, solve

    async def solve_and_install():
        records = await solve(["conda-forge"], PACKAGES, virtual_packages=VirtualPackage.detect())
        await install(records, PREFIX, show_progress=False)

    asyncio.run(solve_and_install())


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name):
    path = PREFIX / "bin" / name
    assert path.exists(), f"{name} is not installed: run `make test`"
    return path


@contextmanager
def serving(command, is_ready, folder, **options):
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder, **options)
    try:
        deadline = time.monotonic() + 60
        while not is_ready():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        server.send_signal(signal.SIGINT)
        server.wait(30)


@contextmanager
def postgres():
    """Yields a server's URL."""
    with tempfile.TemporaryDirectory() as name:
        folder, port, user, programs = Path(name), free_port(), {}, program("initdb").parent
        if os.geteuid() == 0:
            # Postgres refuses root, and `nobody` may not be able to enter the checkout.
            user = {"user": "nobody"}
            shutil.chown(folder, "nobody")
            programs = shutil.copytree(PREFIX, folder / "prefix", symlinks=True, ignore=_not_postgres) / "bin"
        data = ["-D", folder / "data"]
        setup = [
            programs / "initdb",
            *data,
            "-U",
            "mathmill",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C",
            "-N",
        ]
        subprocess.run(setup, check=True, stdout=subprocess.DEVNULL, cwd=folder, **user)
        address = ["-h", "127.0.0.1", "-p", str(port)]

        def is_ready():
            return subprocess.run([programs / "pg_isready", "-q", *address]).returncode == 0

        with serving([programs / "postgres", *data, *address, "-k", "", "-F"], is_ready, folder, **user):
            yield f"postgresql://mathmill@127.0.0.1:{port}"


def _not_postgres(_, names):
    return {"minio", "include", "conda-meta", "doc", "man"}.intersection(names)


@contextmanager
def minio():
    """Yields a server's settings, named as the usual AWS variables are after their prefix."""
    with tempfile.TemporaryDirectory() as name:
        folder, address, password = Path(name), f"127.0.0.1:{free_port()}", secrets.token_hex(16)
        environment = {
            "HOME": name,
            "MINIO_ROOT_USER": "mathmill",
            "MINIO_ROOT_PASSWORD": password,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }

        def is_ready():
            try:
                return (
                    urllib.request.urlopen(f"http://{address}/minio/health/cluster", timeout=5).status == 200
                )
            except OSError:
                return False

        command = [program("minio"), "server", "data", "--address", address, "--certs-dir", "certs"]
        with serving(command, is_ready, folder, env=environment):
            yield {
                "ENDPOINT_URL": f"http://{address}",
                "ACCESS_KEY_ID": "mathmill",
                "SECRET_ACCESS_KEY": password,
            }


if __name__ == "__main__":
    install()

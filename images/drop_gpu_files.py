"""Deletes those of NVIDIA's files that torch is not linked to. It opens the others only for a GPU."""

import ctypes
import sysconfig
from pathlib import Path

packages = Path(sysconfig.get_path("platlib"))
for library in ("libtorch_global_deps.so", "libtorch_python.so"):
    ctypes.CDLL(packages / "torch" / "lib" / library)
loaded = {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
for path in (packages / "nvidia").rglob("*"):
    if path.is_file() and path.resolve() not in loaded:
        path.unlink()

"""Deletes those of NVIDIA's files that importing torch does not load. A CPU needs no others."""

import sysconfig
from pathlib import Path

import torch  # noqa: F401

loaded = {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
for path in Path(sysconfig.get_path("platlib"), "nvidia").rglob("*"):
    if path.is_file() and path.resolve() not in loaded:
        path.unlink()

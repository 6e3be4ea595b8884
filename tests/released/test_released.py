"""What a released Mathmill stored must open, whole, in this one; and upgrading must rerun nothing."""

import json
import tarfile
from pathlib import Path

import pytest

from mathmill.api.base import schema_in
from mathmill.api.kinds import specs
from support.command import Command
from support.manifests import grpo, ref

RELEASES = sorted(folder for folder in Path(__file__).parent.glob("[0-9]*"))


def defaults(schema, prefix):
    found = {}
    for field in schema.model_fields.values():
        if inner := schema_in(field.annotation):
            found |= defaults(inner, f"{prefix}.{field.alias}")
        elif not field.is_required():
            found[f"{prefix}.{field.alias}"] = field.default
    return found


def all_defaults():
    found = {name: value for kind, spec in specs().items() for name, value in defaults(spec, kind).items()}
    return {name: value for name, value in found.items() if ".compute." not in name}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def project(release, tmp_path):
    with tarfile.open(release / "project.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Command(tmp_path)


def test_released_defaults_stay(release):
    released, current = json.loads((release / "defaults.json").read_text()), all_defaults()
    assert {name: current[name] for name in released} == released


@pytest.mark.parametrize("keep_database", [True, False])
def test_everything_is_reused_and_can_be_read(project, keep_database):
    if not keep_database:
        (project.home / "lineage.db").unlink()
    assert project("run", "project.yaml").count("reused") == 4
    assert len(json.loads(project("lineage", "EvalRun/after", "-o", "json"))["edges"]) == 7
    project("pull", "EvalRun/after", "out")
    assert "pass@8" in json.loads((project.folder / "out/report.json").read_text())["benchmarks"]["sums"]


def test_training_goes_on_from_its_checkpoint(project):
    branch = project.write(grpo("longer", steps=8, resumeFrom=ref("GRPORun/tuned")), name="branch.yaml")
    project("run", "project.yaml", branch)
    assert [
        line.split()[3] for line in project("logs", "GRPORun/longer").splitlines() if " step " in line
    ] == ["7/8", "8/8"]

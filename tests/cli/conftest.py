import shutil

import pytest

from support import tiny
from support.command import Command
from support.manifests import dataset, evaluation, grpo, model


def with_tiny_files(folder):
    tiny.save(folder / "model")
    tiny.write_problems(folder / "sums.jsonl")
    return Command(folder)


@pytest.fixture
def mathmill(tmp_path):
    command = with_tiny_files(tmp_path)
    yield command
    command.close()


@pytest.fixture(scope="session")
def finished_once(tmp_path_factory):
    command = with_tiny_files(tmp_path_factory.mktemp("finished"))
    command("run", command.write(model(uri="model"), dataset(uri="sums.jsonl"), grpo(steps=60), evaluation()))
    return command


@pytest.fixture
def finished(finished_once, tmp_path):
    """A copy of a project that has run to its end. That it works also shows that a home can be moved."""
    return Command(shutil.copytree(finished_once.folder, tmp_path / "moved 100%41? [家]"))

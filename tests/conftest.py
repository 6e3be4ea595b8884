import os
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from mathmill.lineage.database import Database
from mathmill.lineage.ledger import Ledger
from mathmill.store import open_store
from support import services
from support.steps import Steps
from support.world import World

os.environ["DO_NOT_TRACK"] = "1"  # As in a step, for the workloads that run in this process.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    folder = Path(os.environ.get("MATHMILL_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"the real data is not in {folder}; set MATHMILL_DATA")
    return folder.resolve()


@pytest.fixture
def steps(tmp_path):
    return Steps(tmp_path)


@pytest.fixture(scope="session")
def minio_server():
    with services.minio() as variables:
        yield variables


@pytest.fixture(scope="session")
def postgres_server():
    with services.postgres() as url:
        yield url


@pytest.fixture
def bucket(minio_server, monkeypatch):
    """A new bucket's name. The store's variables and the sources' both point at its server."""
    from mathmill.store.s3_client import s3_client

    for name, value in minio_server.items():
        monkeypatch.setenv(f"MATHMILL_S3_{name}", value)
        monkeypatch.setenv(f"AWS_{name}", value)
    name = uuid.uuid4().hex
    s3_client().make_bucket(name)
    return name


@pytest.fixture
def postgres_url(postgres_server):
    """A new, empty database."""
    import psycopg

    name = "test_" + uuid.uuid4().hex
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture
def runs(steps):
    from support.runs import Runs

    return Runs(steps)


@pytest.fixture(scope="session")
def tutor(tmp_path_factory):
    from support.tutor import teach

    return teach(tmp_path_factory.mktemp("tutor"))


@pytest.fixture
def world(tmp_path):
    return World(Ledger(Database(f"sqlite:///{tmp_path}/lineage.db"), "team", open_store(f"{tmp_path}/team")))


def pytest_make_parametrize_id(val, argname):
    """A gzip holds the time, and both test processes must give each test the same name."""
    return argname if isinstance(val, bytes) else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")

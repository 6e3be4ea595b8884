import pytest

from mathmill.api.generation import Programs
from mathmill_workloads.sandbox import Sandbox


@pytest.fixture(scope="package")
def sandbox():
    with Sandbox(Programs(seconds=20), workers=2) as shared:
        yield shared

import pytest

from mathmill.api.proofs import Isabelle
from mathmill_workloads.proofs import ProofChecker
from support.isabelle import isabelle

__all__ = ["isabelle"]


@pytest.fixture
def checker(isabelle, tmp_path):
    with ProofChecker(Isabelle(), tmp_path) as checker:
        checker.start()
        yield checker

"""These tests need vLLM, and fail without it. See docs/vllm.md.

`tests` is on the path, so a folder named `vllm` here would be taken for vLLM itself.
"""

import os

import pytest

collect_ignore_glob = [] if "MATHMILL_TEST_VLLM" in os.environ else ["*"]


@pytest.fixture
def runs(runs):
    from support.engines import SHAPE

    runs.model = runs.store_model(**SHAPE)
    return runs

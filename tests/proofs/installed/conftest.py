"""These tests need Isabelle on PATH: MATHMILL_TEST_ISABELLE=1 pytest tests/proofs/installed"""

import os

collect_ignore_glob = [] if "MATHMILL_TEST_ISABELLE" in os.environ else ["*"]

import pytest

from mathmill_workloads.answers import grade_answers
from mathmill_workloads.grading import Grader


@pytest.fixture(scope="module")
def grader():
    with Grader(workers=1, timeout=30) as shared:
        yield shared


@pytest.fixture
def grade(grader):
    def graded(problem, response, answer_format="lenient"):
        (verdict,) = grade_answers(grader, [problem], [response], answer_format)
        assert verdict.error is None
        return verdict

    return graded

import json
from collections import Counter
from typing import get_args

import pyarrow
import pyarrow.parquet
import pytest

from mathmill.api.kinds.dataset import Preset
from mathmill_workloads.imports.presets import PRESETS
from mathmill_workloads.problems import Problem, problem_of
from support.presets import FILES, decontaminator_of, stored_rows

TASK = {"text": "Add.", "code": "def f(a):\r\n\treturn a", "test_list": ["assert f(x) == 1"]}


@pytest.fixture
def read(importer):
    return lambda uri, **settings: list(map(problem_of, importer.problems(importer.dataset(uri, **settings))))


def test_every_preset_has_a_layout_and_a_real_file():
    assert set(get_args(Preset)) == set(PRESETS) == set(FILES)


@pytest.mark.parametrize(
    ("preset", "language", "types", "subjects"),
    [
        ("gsm8k", "en", {"math": 1319}, 0),
        ("math", "en", {"math": 5000}, 7),
        ("cmath", "zh", {"math": 1098}, 0),
        ("ocw", "en", {"math": 272}, 0),
        ("sat", "en", {"choice": 32}, 0),
        ("mmlu", "en", {"choice": 3018}, 18),
        ("mgsm", "zh", {"math": 250}, 0),
        ("gaokao-mathcloze", "zh", {"math": 118}, 0),
        ("gaokao-mathqa", "zh", {"choice": 351}, 0),
        ("bbh", "en", {"math": 500, "choice": 500, "text": 500}, 6),
        ("humaneval", "en", {"code": 164}, 0),
        ("mbpp", "en", {"code": 500}, 0),
        ("minif2f", "en", {"proof": 244}, 8),
        ("svamp", "en", {"math": 1000}, 5),
        ("asdiv", "en", {"math": 2156, "text": 59}, 25),
        ("mawps", "en", {"math": 2065}, 4),
    ],
)
def test_what_each_real_file_holds(data_dir, preset, language, types, subjects):
    problems = list(map(problem_of, stored_rows(data_dir, preset)))
    assert Counter(problem.answer_type for problem in problems) == types
    assert {problem.language for problem in problems} == {language}
    assert len({problem.subject for problem in problems} - {None}) == subjects


def test_a_row_that_an_earlier_release_stored():
    row = {"question": "几个?", "answer": "2", "solution": "s", "level": "3", "subject": "Algebra"}
    assert problem_of(row) == Problem("几个?", "2", "math", "zh", "3", "Algebra")


@pytest.mark.parametrize("name", ["bbh/snarks.json", "bbh_snarks.json", "snarks/test-00000-of-00001.json"])
def test_bbh_as_its_authors_publish_it(importer, read, name):
    rows = [{"input": "Which?\nOptions:\n(A) x\n(B) y", "target": "(B)"}, {"input": "( [", "target": "] )"}]
    problems = read(importer.write(name, json.dumps({"canary": "c", "examples": rows})), preset="bbh")
    expected = [("B", "choice", "snarks"), ("] )", "text", "snarks")]
    assert [(one.answer, one.answer_type, one.subject) for one in problems] == expected


@pytest.mark.parametrize(
    ("preset", "row", "expected"),
    [
        (
            "mmlu",
            {"question": "q", "subject": "law", "choices": ["1", "0"], "answer": 0},
            Problem("q\nA. 1\nB. 0", "A", "choice", subject="law"),
        ),
        ("mgsm", {"question": "q", "answer": None, "answer_number": 2125}, Problem("q", "2125")),
        (
            "humaneval",
            {"prompt": "def f():\n", "canonical_solution": "    pass\n", "test": "t\n", "entry_point": "f"},
            Problem(
                "def f():",
                "```python\ndef f():\n    pass\n```",
                "code",
                starter="def f():\n",
                tests="t\n\n\ncheck(f)",
            ),
        ),
        (
            "mbpp",
            TASK | {"task_id": 11, "test_setup_code": "x = 1"},
            Problem(
                "Add.\nYour code should pass these tests:\nassert f(x) == 1",
                "```python\ndef f(a):\n\treturn a\n```",
                "code",
                tests="x = 1\nassert f(x) == 1",
            ),
        ),
    ],
)
def test_the_hubs_parquet_files(importer, read, preset, row, expected):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), importer.folder / "test.parquet")
    assert read("test.parquet", preset=preset) == [expected]


def test_mbpps_test_split_is_for_problems_and_the_rest_for_solutions(importer, read):
    name = importer.jsonl(*(TASK | {"task_id": task, "text": str(task)} for task in (10, 11, 510, 511)))
    assert [one.question.split()[0] for one in read(name, preset="mbpp")] == ["11", "510"]
    solutions = importer.solutions(importer.dataset(name, preset="mbpp", type="solutions"))
    assert [one["question"].split()[0] for one in solutions] == ["10", "511"]
    assert solutions[0]["solution"].endswith("```")
    training = importer.jsonl(TASK | {"task_id": 601})
    assert "task_id from 11 to 510" in importer.refusal(importer.dataset(training, preset="mbpp"))


def test_a_theorem_keeps_its_statement_and_header(data_dir):
    for problem in map(problem_of, stored_rows(data_dir, "minif2f")):
        assert problem.question.endswith(problem.starter) and "Informal proof:" in problem.question
        assert "theory" in problem.header and "begin" in problem.header


@pytest.mark.parametrize("preset", sorted(PRESETS))
def test_a_file_of_another_shape_is_refused_by_column(importer, preset):
    assert "column" in importer.refusal(importer.dataset(importer.jsonl({"other": 1}), preset=preset))


def test_a_users_options_make_a_choice_where_the_answer_is_their_letters(importer, read):
    rows = [{"question": "q", "picks": ["x", "7"], "answer": one} for one in ("B", "(A)", "A, B", "7", "E")]
    problems = read(importer.jsonl(*rows), fields={"options": "picks"})
    assert [one.answer_type for one in problems] == ["choice"] * 3 + ["math"] * 2


@pytest.mark.parametrize("preset", sorted(FILES.keys() - {"gsm8k", "math", "cmath"}))
def test_decontamination_finds_a_presets_problems_and_spares_ordinary_text(data_dir, preset):
    rows = stored_rows(data_dir, preset)[:200]
    decontaminator = decontaminator_of(rows)
    assert all(decontaminator.find(f"Try this. {row['question']} Good luck!") for row in rows)
    ordinary = (
        "Which of the following is true? A. yes B. no. Your code should pass these tests: "
        "def size(string): return len(string). theory Demo imports Complex_Main begin"
    )
    assert decontaminator.find(ordinary) is None

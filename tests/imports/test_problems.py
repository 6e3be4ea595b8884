import json
import re
from pathlib import Path

import pytest


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def numbered(count):
    return [{"question": f"q{number}", "answer": str(number)} for number in range(count)]


def test_fields_map_columns(importer):
    name = importer.write("a.csv", "input,target,answer\nq,1,2\n")
    result = importer.dataset(name, fields={"question": "input", "answer": "target"})
    assert importer.problems(result) == [{"question": "q", "answer": "1"}]


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [("a.jsonl", '{"input": "q", "target": 1}'), ("a.csv", "Sums, week 3\n\ninput;target\nq, r, s;1\n")],
)
def test_a_wrong_column_lists_the_files_columns(importer, name, content, skip):
    message = importer.refusal(importer.dataset(importer.write(name, content), skipIncomplete=skip))
    assert "no column 'question' and no column 'answer'. The columns are 'input', 'target'" in message
    assert "spec.fields.question and spec.fields.answer" in message


def test_an_incomplete_row_fails_unless_skipping_is_asked_for(importer):
    rows = [{"question": "a", "answer": 0}, {"question": " ", "answer": 1}, {"question": "c"}]
    message = importer.refusal(importer.dataset(importer.write("a.jsonl", jsonl(rows))))
    assert "line 2: column 'question' has no question" in message and "spec.skipIncomplete" in message
    result = importer.dataset(importer.write("b.jsonl", jsonl(rows[::-1])), skipIncomplete=True)
    assert importer.problems(result) == [{"question": "a", "answer": "0"}]
    assert re.search(r": 2, first .*b\.jsonl, line 1", result.warnings[0])


def test_the_gsm8k_preset(importer):
    name = importer.write("a.jsonl", jsonl([{"question": "q", "answer": "Add.\n#### 1,234,000"}]))
    expected = {"question": "q", "answer": "1234000", "solution": "Add."}
    assert importer.problems(importer.dataset(name, preset="gsm8k")) == [expected]
    plain = importer.write("b.jsonl", jsonl(numbered(1)))
    assert "line 1: column 'answer' has no ####" in importer.refusal(importer.dataset(plain, preset="gsm8k"))


def test_the_math_preset_prefers_an_answer_column_to_the_last_box(importer):
    solution = r"Not \boxed{1} but \boxed{\frac{1}{2}}."
    row = {"problem": "q", "solution": solution, "level": "Level 3", "type": "Algebra"}
    name = importer.write("a.jsonl", jsonl([row, row | {"answer": "1/2"}]))
    parts = {"question": "q", "solution": solution, "level": "3", "subject": "Algebra"}
    problems = importer.problems(importer.dataset(name, preset="math"))
    assert problems == [parts | {"answer": r"\frac{1}{2}"}, parts | {"answer": "1/2"}]


@pytest.mark.parametrize(
    ("name", "preset", "rows", "skipped", "first_answer"),
    [
        ("gsm8k_train", "gsm8k", 7473, 0, "72"),
        ("gsm8k_test", "gsm8k", 1319, 0, "18"),
        ("math_test", "math", 5000, 0, "2"),
        ("math_train", "math", 7470, 4, "0"),
        ("math500", "math", 500, 0, r"\left( 3, \frac{\pi}{2} \right)"),
        ("cmath_test", "cmath", 1098, 0, "18"),
    ],
)
def test_published_sets_read_as_they_are(importer, data_dir, name, preset, rows, skipped, first_answer):
    result = importer.dataset(data_dir / "benchmarks" / f"{name}.jsonl.gz", preset=preset)
    answers = [problem["answer"] for problem in importer.problems(result)]
    assert result.metrics == {"rows": rows, "skipped": skipped}
    assert len(result.warnings) == bool(skipped)
    assert answers[0] == first_answer
    assert preset != "gsm8k" or all(re.fullmatch(r"-?\d+", answer) for answer in answers)


def test_an_unseeded_slice_keeps_file_order_and_stops_reading(importer):
    importer.write("data/1.jsonl", jsonl(numbered(3)) + "broken")
    importer.write("data/2.jsonl", "broken")
    assert importer.problems(importer.dataset("data", select={"skip": 1, "take": 2})) == numbered(3)[1:]


def test_seeded_slices_never_overlap_and_ignore_file_order(importer):
    rows = [*numbered(20), {"question": "q3 ", "answer": "other"}, *numbered(5)]
    forwards, backwards = importer.write("a.jsonl", jsonl(rows)), importer.write("b.jsonl", jsonl(rows[::-1]))

    def select(name, **fields):
        return importer.problems(importer.dataset(name, select=fields))

    whole = select(forwards, seed=0)
    assert sorted(whole, key=lambda problem: int(problem["answer"])) == numbered(20) != whole
    assert select(backwards, seed=0, take=8) + select(backwards, seed=0, skip=8) == whole
    assert select(forwards, seed=1) != whole


def test_a_slice_beyond_the_rows(importer):
    name = importer.write("a.jsonl", jsonl(numbered(3)))
    (warning,) = importer.dataset(name, select={"skip": 1, "take": 5}).warnings
    assert "holds 3 problems, so spec.select.take: 5 gave only 2" in warning
    assert "spec.select.skip: 3 leaves none" in importer.refusal(importer.dataset(name, select={"skip": 3}))


def test_mixing_training_and_test_files_warns(importer):
    for split in ("train", "test"):
        importer.write(f"data/{split}-00000.jsonl", jsonl(numbered(1)))
    assert "mixes training and test files" in importer.dataset("data").warnings[0]


def test_a_full_disk_is_reported_as_such_and_loses_nothing(importer, monkeypatch):
    content = jsonl(numbered(3))
    resolved = importer.resolve("Dataset", importer.write("a.jsonl", content))
    really_open = Path.open

    def open_on_full_disk(path, *arguments, **options):
        return really_open(
            Path("/dev/full") if path.name == "problems.jsonl" else path, *arguments, **options
        )

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_on_full_disk)
        result = importer.read("Dataset", resolved)
    assert (result.outcome, result.outputs) == ("diskFull", {})
    assert "is full" in result.message
    assert importer.problems(importer.read("Dataset", resolved)) == numbered(3)

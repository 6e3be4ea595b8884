import csv
import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest

from mathmill.api.validation import InvalidManifestError, parse_resource
from mathmill_workloads.imports.labels import question_key
from support.manifests import dataset, manifest, ref

STEPS = {"question": "q", "steps": ["a", "b", "c"]}
STORED = {"question": "q", "steps": ["a\n", "b\n", "c"], "labels": [], "correct": None}


@pytest.fixture
def run(importer):
    return lambda *rows, **settings: importer.dataset(importer.jsonl(*rows), type="labels", **settings)


def published(data_dir, name):
    path = data_dir / "grading" / f"{name}.jsonl.gz"
    return path, [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def first_error(row):
    assert False not in row["labels"][:-1]
    assert False in row["labels"] or len(row["labels"]) == len(row["steps"])
    return row["labels"].index(False) if False in row["labels"] else -1


@pytest.mark.parametrize(
    ("name", "count"), [("processbench_gsm8k", 400), ("processbench_math", 1000), ("mr_gsm8k_steps", 1418)]
)
def test_the_preset_reads_each_published_file_whole(importer, data_dir, name, count):
    path, originals = published(data_dir, name)
    result = importer.dataset(path, type="labels", preset="processbench")
    rows = importer.labels(result)
    assert (len(rows), result.warnings) == (count, [])
    for row, original in zip(rows, originals, strict=True):
        assert (first_error(row), row["correct"]) == (original["label"], original["final_answer_correct"])
        assert [step.rstrip("\n") for step in row["steps"]] == [
            step.rstrip("\n") for step in original["steps"]
        ]


def test_big_bench_mistake_has_null_for_no_error_which_is_read_with_a_warning(importer, data_dir):
    path, originals = published(data_dir, "bigbench_mistake_arithmetic")
    fields = {"question": "input", "firstError": "mistake_index"}
    result = importer.dataset(path, type="labels", fields=fields)
    expected = [-1 if row["mistake_index"] is None else row["mistake_index"] for row in originals]
    assert list(map(first_error, importer.labels(result))) == expected
    assert "first error is empty: 62" in result.warnings[0]


def test_the_stepwise_format_of_trl_gives_one_result_from_every_format(importer):
    row = {"prompt": "Why?", "completions": ['a, "b"', "  c\n\n", "答"], "labels": [True, False, True]}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), importer.folder / "trl.parquet")
    names = [importer.jsonl(row), "trl.parquet"]
    for number, write in enumerate((json.dumps, repr)):
        text = io.StringIO()
        cells = [row["prompt"], write(row["completions"]), write(row["labels"])]
        csv.writer(text, delimiter=";").writerows([["My labels"], map(str.upper, row), cells])
        names.append(importer.write(f"{number}.csv", text.getvalue()))
    steps = ['a, "b"\n', "  c\n\n", "答"]
    for name in names:
        result = importer.dataset(name, type="labels", fields={"question": "prompt", "steps": "completions"})
        assert importer.labels(result) == [
            {"question": "Why?", "steps": steps, "labels": row["labels"], "correct": None}
        ]


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ({"labels": [1, 0, 1.0]}, {"labels": [True, False, True]}),
        ({"labels": ["+", "-"]}, {"labels": [True, False]}),
        ({"labels": ["GOOD", " Bad", "TRUE"]}, {"labels": [True, False, True]}),
        ({"labels": [1, -1, None]}, {"labels": [True, False]}),
        ({"first_error": 0}, {"labels": [False]}),
        ({"firstError": "2.0", "correct": 0}, {"labels": [True, True, False], "correct": False}),
        ({"firstError": -1, "correct": "Yes"}, {"labels": [True] * 3, "correct": True}),
        ({"firstError": None, "correct": False}, {"correct": False}),
        ({"firstError": 1, "labels": [1, 0, 1]}, {"labels": [True, False, True]}),
        ({"correct": True, "labels": ""}, {"correct": True}),
        ({"correct": -1, "cutOff": True}, {"correct": False, "cutOff": True}),
        ({"steps": None, "solution": "x\ny", "correct": False}, {"steps": ["x\ny"], "correct": False}),
    ],
)
def test_ways_to_label_and_an_output_imports_as_itself(importer, run, given, stored):
    assert importer.labels(run(STEPS | given)) == importer.labels(run(STORED | stored)) == [STORED | stored]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([{"labels": [1, 0]}, {"labels": [-1]}], "line 2: column 'labels' holds -1, so 0 may mean neutral"),
        ([{"firstError": None}, {"firstError": -1}], "may mean no error, or not known"),
        ([{"labels": [0.7]}], "line 1: column 'labels' holds '0.7', which is neither good nor bad"),
        ([{"correct": "neutral"}], "column 'correct' holds 'neutral'"),
        ([{"labels": 0}], "set spec.fields.firstError or spec.fields.correct instead"),
        ([{"labels": [1, None, 0]}], "no label for step 1"),
        ([{"labels": [1, 1, 1, 1]}], "4 labels for 3 steps"),
        ([{"firstError": 3}], "holds 3, but must be the first wrong step, from 0 to 2"),
        ([{"firstError": -2}], "holds -2"),
        ([{"firstError": True}], "holds true"),
        ([{"firstError": 0, "labels": [1]}], "disagrees"),
        ([{"steps": "a\nb", "correct": True}], "must hold a list"),
        ([{"steps": [], "solution": "a", "firstError": 0}], "labels for steps, but no steps"),
        ([{"steps": ["a", " "], "correct": True}], "step 1, counting from 0, is empty"),
        ([{"labels": []}], "has no label"),
        ([{"rating": 1}], "no column 'labels' or 'firstError' or 'correct'"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_by_name(importer, run, given, words):
    assert words in importer.refusal(run(*(STEPS | row for row in given)))


def test_files_may_mark_differently(importer):
    importer.jsonl(STEPS | {"labels": [0]})
    importer.jsonl(STEPS | {"labels": [-1]})
    assert importer.labels(importer.dataset(".", type="labels")) == [STORED | {"labels": [False]}] * 2


def test_a_named_column_must_exist_and_overrules_our_own_names(importer, run):
    row = STEPS | {"labels": ["algebra"], "wrong": 0}
    assert importer.labels(run(row, fields={"firstError": "wrong"})) == [STORED | {"labels": [False]}]
    refusal = importer.refusal(run(STEPS | {"labels": [1]}, fields={"correct": "ok"}))
    assert "Set spec.fields.correct" in refusal


def test_incomplete_rows_can_be_left_out_but_wrong_ones_cannot(importer, run):
    good = STEPS | {"correct": True}
    result = run(good | {"question": ""}, good | {"steps": []}, STEPS, good, skipIncomplete=True)
    assert (importer.labels(result), result.metrics["skipped"]) == ([STORED | {"correct": True}], 3)
    assert "holds 9" in importer.refusal(run(good, STEPS | {"firstError": 9}, skipIncomplete=True))


def test_a_seeded_slice_keeps_a_questions_solutions_together_and_apart_from_problems(importer):
    rows = [{"question": f"q{n % 10}", "solution": n, "correct": n % 3 == 0, "answer": 1} for n in range(30)]
    file = importer.jsonl(*rows)
    taken = importer.labels(importer.dataset(file, type="labels", select={"seed": 1, "take": 4}))
    rest = importer.problems(importer.dataset(file, select={"seed": 1, "skip": 4}))
    assert (len(taken), len(rest)) == (12, 6)
    assert len({row["question"] for row in taken + rest}) == 10


def test_a_benchmarks_question_in_a_step_removes_the_row(importer, run, steps):
    leak = "Marguerite bought seventeen purple umbrellas and gave four to her cousin Ferdinand today."
    exam = importer.dataset(importer.jsonl({"question": leak, "answer": 1}))
    good = STEPS | {"correct": True}
    labelled = run(good | {"steps": ["a", leak]}, good, good | {"question": leak})
    result = steps.run(
        "mathmill_workloads.corpus.clean_rows:run",
        {"type": "labels", "names": ["exam"]},
        ["dataset", "removed"],
        [("dataset", labelled.outputs["dataset"]), ("benchmark", exam.outputs["dataset"])],
    )
    assert importer.labels(result) == [STORED | {"correct": True}]


def typed(kind, **spec):
    return manifest("Dataset", "marked", type=kind, source={"uri": "s3://data/a.jsonl"}, **spec)


def test_labels_are_planned_with_a_preset_a_seed_and_decontamination(world):
    spec = {"preset": "processbench", "select": {"seed": 0}, "decontaminate": [ref("Dataset/exam")]}
    world.apply(dataset("exam"), typed("labels", **spec)).settle()
    assert list(world.status("Dataset/marked").outputs) == ["dataset", "removed"]


@pytest.mark.parametrize(("kind", "preset"), [("labels", "gsm8k"), ("problems", "processbench")])
def test_a_preset_must_suit_the_type(kind, preset):
    with pytest.raises(InvalidManifestError, match="processbench is only for type: labels"):
        parse_resource(typed(kind, preset=preset))


def test_a_question_is_the_same_in_any_case_width_and_spacing():
    assert (
        question_key("What is\n１２ + X？") == question_key(" what is 12+x?") != question_key("What is 12-x?")
    )
    assert question_key("小明有 3 个") == question_key("小明有３个")

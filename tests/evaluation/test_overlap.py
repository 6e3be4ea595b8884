"""Finding a benchmark's problems in what a model was trained on."""

import gzip
import json
import uuid

import pyarrow
import pyarrow.parquet
import pytest

from mathmill.api.source import ResolvedSource, SourceFile
from mathmill.api.step import Provenance, TrainingData
from mathmill.store import artifacts
from mathmill_workloads.evaluation.overlap import trained_on
from mathmill_workloads.problems import Problem

STORY = "Joan found 70 seashells on the beach. She gave Sam 27. How many has she left?"


@pytest.fixture
def store(steps, tmp_path):
    def stored(name, rows):
        (folder := tmp_path / uuid.uuid4().hex).mkdir()
        if name.endswith(".parquet"):
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / name)
        else:
            (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return artifacts.publish(steps.store, f"given/{folder.name}", folder)

    return stored


@pytest.fixture
def check(steps):
    def checked(benchmarks, sources=None, **data):
        provenance = Provenance(
            trained_on=[TrainingData(label="Dataset/train", **data)], benchmark_sources=sources or {}
        )
        context = steps.context("unused", {}, [], provenance=provenance)
        problems = {name: [Problem(one, "1") for one in questions] for name, questions in benchmarks.items()}
        return trained_on(context, problems), list(context.warnings.values())

    return checked


@pytest.mark.parametrize(
    ("question", "row", "is_found"),
    [
        (STORY, {"question": STORY.upper().replace(".", " .\n")}, True),
        (STORY, {"messages": [{"role": "user", "content": f"Solve: {STORY} Box it."}]}, True),
        (STORY, {"question": STORY.replace("27", "2.7")}, False),
        ("小明有３个苹果，还剩几个？", {"question": "题目：小明有3个苹果, 还剩几个?"}, True),
        ("$1 + 2$?", {"question": "1+2"}, True),
        ("A 5-day trip of 1,250 miles", {"question": "a 5 day trip of 1250 miles"}, True),
        ("1+2?", {"question": "1-2?"}, False),
        ("1+2?", {"question": "1+2+3?"}, False),
        ("(1+2)*3", {"question": "1+2*3"}, False),
        ("What is 5?", {"question": "What is 5!?"}, False),
    ],
)
def test_only_the_same_question_is_found(check, store, question, row, is_found):
    counts, warnings = check({"test": [question, "9?"]}, type="solutions", artifact=store("s.jsonl", [row]))
    assert counts == ({"test": {"Dataset/train": 1}} if is_found else {})
    assert ["test (1 of 2 in Dataset/train)" in warning for warning in warnings] == [True] * is_found


def test_lost_data_is_said_to_be_unchecked(check, store, steps):
    steps.store.delete((damaged := store("problems.jsonl", [{"question": STORY}])).key + "/problems.jsonl")
    for artifact in (None, damaged):
        counts, (warning,) = check({"test": [STORY]}, type="problems", artifact=artifact)
        assert not counts and "Dataset/train" in warning and "not checked" in warning


@pytest.mark.parametrize(
    ("name", "text", "is_whole", "words"),
    [
        ("test.jsonl", f"Q: {STORY}", False, "1 of 1 in Dataset/train"),
        ("test.jsonl", "only its solution", True, "imported from test's own file"),
        ("test.jsonl", "another slice", False, None),
        ("train.jsonl", "another file of the repository", True, None),
    ],
)
def test_documents_from_the_benchmarks_own_file(check, store, name, text, is_whole, words):
    def source(name):
        resolved = ResolvedSource(uri="hf://datasets/a/b/", files=[SourceFile(name=name, pin="commit:1")])
        return store("source.json", [resolved.stated()])

    _, warnings = check(
        {"test": [STORY]},
        {"test": source("test.jsonl")},
        type="documents",
        artifact=store("part.parquet", [{"text": text}]),
        source=source(name),
        is_whole_source=is_whole,
    )
    assert [words in warning for warning in warnings] == ([True] if words else [])


def test_real_solutions_hold_mawps_and_not_gsm8k(check, store, data_dir):
    def column(file, name):
        with gzip.open(data_dir / f"{file}.jsonl.gz") as lines:
            return [json.loads(line)[name] for line in lines]

    benchmarks = {
        "multiarith": column("benchmarks/mawps_multiarith", "input"),
        "gsm8k": column("benchmarks/gsm8k_test", "question"),
    }
    rows = [{"question": question} for question in column("sft/cot_en_reft", "question")]
    counts, _ = check(benchmarks, type="solutions", artifact=store("solutions.jsonl", rows))
    assert list(counts) == ["multiarith"] and counts["multiarith"]["Dataset/train"] > 500

import gzip
import json
import os
import re
import subprocess
import sys
from unittest import mock

import pyarrow.parquet
import pytest

from mathmill.api.validation import InvalidManifestError, parse_resource
from mathmill_workloads.corpus import shards
from support.manifests import dataset, manifest, ref

LEAK = "Marguerite bought seventeen purple umbrellas and gave four to her cousin Ferdinand. How many remain?"
CLEAN = "A cyclist rides uphill for an hour."
MAWPS = ("addsub", "multiarith", "singleeq", "singleop")


def typed(kind, name="train", **spec):
    return manifest("Dataset", name, type=kind, source={"uri": f"s3://data/{name}.jsonl"}, **spec)


def cleaned(steps, kind, imported, benchmarks):
    inputs = [("dataset", imported), *(("benchmark", one) for one in benchmarks.values())]
    return steps.run(
        f"mathmill_workloads.corpus.clean_{'documents' if kind == 'documents' else 'rows'}:run",
        {"type": kind, "names": list(benchmarks)},
        ["dataset", "removed"],
        [(role, result.outputs["dataset"]) for role, result in inputs],
    )


def table(steps, result, output):
    return pyarrow.parquet.read_table(steps.path(result, output)).to_pylist()


@pytest.fixture
def exam(importer):
    rows = [{"question": question, "answer": 1} for question in ("Name the ninth Fibonacci number.", LEAK)]
    return {"exam": importer.dataset(importer.jsonl(*rows))}


def test_the_step_is_planned_only_when_asked_for_and_leaves_the_import_alone(world):
    world.apply(dataset("exam"), typed("solutions")).settle()
    imported = world.digest("Dataset/train")
    assert list(world.status("Dataset/train").outputs) == ["dataset"]
    world.apply(typed("solutions", decontaminate=[ref("Dataset/exam")]))
    assert world.settle() == ["Dataset/train:decontaminate"]
    assert list(world.status("Dataset/train").outputs) == ["dataset", "removed"]
    assert world.digest("Dataset/train") != imported
    world.apply(typed("documents", "other", decontaminate=[ref("Dataset/train")]))
    assert "needs type: problems, but Dataset/train has solutions" in world.status("Dataset/other").message


def test_a_crawl_is_refused():
    with pytest.raises(InvalidManifestError, match="decontaminate is not for type: crawl"):
        parse_resource(typed("crawl", decontaminate=[ref("Dataset/exam")]))


@pytest.mark.parametrize(
    ("kind", "leak"),
    [
        ("problems", {"question": LEAK.upper(), "answer": 1}),
        ("solutions", {"question": "q", "solution": f"Recall: {LEAK}"}),
        ("solutions", {"messages": [{"role": role, "content": LEAK} for role in ("user", "assistant")]}),
    ],
)
def test_matching_rows_go_and_are_recorded(importer, steps, exam, kind, leak):
    clean = {"question": CLEAN, "solution": "s", "answer": 1}
    imported = importer.dataset(importer.jsonl(clean, leak), type=kind)
    result, name = cleaned(steps, kind, imported, exam), f"{kind}.jsonl"
    assert importer.problems(result, name) == importer.problems(imported, name)[:1]
    (removed,) = table(steps, result, "removed")
    assert (removed["row"], removed["benchmark"], removed["item"], removed["question"]) == (
        1,
        "exam",
        1,
        LEAK,
    )
    assert result.metrics == {"rows": 1, "removed": 1}


def test_removing_everything_or_nothing(importer, steps, exam):
    assert "leaves nothing: all 2 problems" in importer.refusal(
        cleaned(steps, "problems", exam["exam"], exam)
    )
    imported = importer.dataset(importer.jsonl({"question": CLEAN, "answer": 1}))
    result = cleaned(steps, "problems", imported, exam)
    assert result.outputs["dataset"].digest == imported.outputs["dataset"].digest
    assert table(steps, result, "removed") == []


# As a runner does, before Daft is imported. It also undoes the variables that the engine sets.
@mock.patch.dict(os.environ, DO_NOT_TRACK="1")
def test_documents_stay_shards_without_the_empty_ones(importer, steps, exam, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_CHARACTERS", 100)
    texts = [LEAK, CLEAN, f"Homework. {LEAK}", CLEAN]
    name = importer.jsonl(*({"url": f"u{at}", "text": text} for at, text in enumerate(texts)))
    source, location = importer.resolve("Dataset", name)
    imported = steps.run(
        "mathmill_workloads.imports.documents:run",
        {"type": "documents"},
        ["dataset"],
        [("source", source.outputs["source"])],
        location=location,
    )
    result = cleaned(steps, "documents", imported, exam)
    assert table(steps, result, "dataset") == [{"url": url, "text": CLEAN} for url in ("u1", "u3")]
    assert [(row["url"], row["item"]) for row in table(steps, result, "removed")] == [("u0", 1), ("u2", 1)]
    assert sorted(file.stem for file in steps.path(result, "dataset").glob("_urls/*")) == ["000001", "000002"]


def test_rows_need_no_corpus_extra():
    code = "import sys, mathmill_workloads.corpus.clean_rows; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"daft", "fasttext", "resiliparse", "xxhash"} & set(loaded.split())


def test_no_mawps_or_asdiv_problem_is_left_in_reft(importer, steps, data_dir):
    def bare(text):
        return re.sub(r"[^a-z0-9]", "", text.lower())

    fields = {f"mawps_{name}": {"question": "input", "answer": "target"} for name in MAWPS}
    benchmarks, known = {}, set()
    for name, columns in (fields | {"asdiv": {"context": "body"}}).items():
        file = data_dir / "benchmarks" / f"{name}.jsonl.gz"
        benchmarks[name] = importer.dataset(file, fields=columns)
        rows = map(json.loads, gzip.decompress(file.read_bytes()).splitlines())
        known |= {bare(row.get("input") or row["body"] + row["question"]) for row in rows}
    reft = data_dir / "sft" / "cot_en_reft.jsonl.gz"
    imported = importer.dataset(reft, type="solutions", fields={"solution": "answer_cot"})
    left = importer.solutions(cleaned(steps, "solutions", imported, benchmarks))
    assert sum(bare(row["question"]) in known for row in importer.solutions(imported)) > 2000
    assert left and not any(bare(row["question"]) in known for row in left)

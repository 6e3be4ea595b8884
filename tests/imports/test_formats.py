import bz2
import gzip
import io
import json
import lzma
import tracemalloc
import zipfile
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest

from mathmill_workloads.imports.tables.row import MAX_ROW_CHARACTERS

CLEAN = [
    {"question": 'Say "é", then\nadd 7 and 7.', "answer": "14"},
    {"question": "Halve 7.", "answer": "3.5"},
]
ROWS = [row | {"answer": float(row["answer"])} for row in CLEAN]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
QUOTED = '"Say ""é"", then\nadd 7 and 7."'
CSV = f"question,answer\n{QUOTED},14.0\nHalve 7.,3.50\n"
HEAD = "question,answer\na,1\n"
GOOD = '{"question": "a", "answer": 1}'


def parquet(table):
    sink = io.BytesIO()
    pyarrow.parquet.write_table(table, sink)
    return sink.getvalue()


def zipped(members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


PARQUET = parquet(pyarrow.Table.from_pylist(ROWS))
ZSTD = pyarrow.compress(JSONL, "zstd", asbytes=True)
VARIANTS = {
    "plain.ndjson": JSONL,
    "bom-crlf-blanks.jsonl": b"\xef\xbb\xbf" + JSONL.replace(b"\n", b"\r\n\r\n"),
    "keys.jsonl": JSONL.replace(b'"question"', b'"Question "'),
    "array.jsonl": json.dumps(ROWS),
    "lines.json": JSONL,
    "array.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "tags": ["a"], "data": ROWS, "about": {"by": "me"}}),
    "plain.parquet": PARQUET,
    "packed.parquet.gz": gzip.compress(PARQUET),
    "a.jsonl.gz": gzip.compress(JSONL),
    "a.jsonl.bz2": bz2.compress(JSONL),
    "a.jsonl.xz": lzma.compress(JSONL),
    "a.jsonl.zst": ZSTD,
    "unpacked.jsonl.gz": JSONL,
    "a.zip": zipped({"a.csv": CSV, "__MACOSX/._a.csv": "", "README.txt": ""}),
    "PLAIN.CSV": CSV,
    "excel.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "tabs.tsv": f"question\tanswer\n{QUOTED}\t14\nHalve 7.\t3.5",
    "semicolons.csv": f"question;answer\n{QUOTED};14,0\nHalve 7.;3,5\n",
    "stated.csv": f"sep=:\nquestion:answer\n{QUOTED}:14\nHalve 7.:3.5\n",
    "spaces.csv": f" Question , ANSWER\n{QUOTED}, 14\nHalve 7. , 3.5 \n",
    "title.csv": "Sums, week 3\n\n" + CSV + ",\n\n",
    "empty-columns.csv": f",question,answer,,\n0,{QUOTED},14,,\n,,,,\n1,Halve 7.,3.5,,\n",
    "trailing-commas.csv": f"question,answer,notes\n{QUOTED},14,,\nHalve 7.,3.5,easy,\n",
    "typographic.csv": CSV.replace("14.0", "１４"),
    "joined.csv": f"question,answer\n{QUOTED},14\n\ufeffquestion,answer\nHalve 7.,3.5\n",
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_clean_files_digest(importer, name):
    clean = importer.dataset(importer.write("clean.jsonl", JSONL))
    variant = importer.dataset(importer.write(name, VARIANTS[name]))
    assert importer.problems(variant) == CLEAN
    assert variant.outputs["dataset"].digest == clean.outputs["dataset"].digest


LONG = "x" * (MAX_ROW_CHARACTERS + 1)
BROKEN = {
    "cut.jsonl": (f'{GOOD}\n{{"question": "b"\n{GOOD}', "line 2, character 17: not valid JSON"),
    "latex.jsonl": (r'{"question": "\sqrt 4", "answer": 2}', "Write each backslash twice"),
    "list.jsonl": (f"{GOOD}\n[1, 2]", "line 2: a row must be an object"),
    "deep.jsonl": ('{"question": ' + "[" * 100_000, "line 1: not valid JSON (it is nested too deeply"),
    "twice.jsonl": ('{"question": "a", "answer": 1, "answer": 2}', "2 columns are called 'answer'"),
    "nested.jsonl": ('{"question": "a", "answer": [1, 2]}', "line 1: column 'answer' holds a list"),
    "surrogate.jsonl": (
        r'{"question": "\ud83d", "answer": 1}',
        "column 'question' holds half of a character",
    ),
    "long.jsonl": (f'{GOOD}\n{{"question": "{LONG}"}}', "line 2: the row is longer than the limit"),
    "long.json": (f'[{GOOD},\n{{"question": "{LONG * 5}"}}]', "line 2 (row 2): the row is longer"),
    "long.csv": (HEAD + '"' + ("x" * 99 + "\n") * 20_000, "line 3: the row is longer"),
    "long.parquet": (parquet(pyarrow.table({"question": [LONG], "answer": [1]})), "row 1: the row is longer"),
    "comma.json": (f"[\n{GOOD}\n{GOOD}\n]", "line 3: not valid JSON (Expecting ',')"),
    "cut.json": (f"[{GOOD}", "it ends early"),
    "splits.json": (f'{{"train": [{GOOD}], "test": [{GOOD}]}}', "several lists of rows: train, test"),
    "wide.csv": (HEAD + "Add 1, 2,3\n", "line 3: the row has 3 cells, but the header has 2"),
    "shifted.csv": ("question,answer,notes\nAdd 1, 2,3,\nb,1,\n", "line 2: the row has 4 cells"),
    "quote.csv": (HEAD + '"b,2\nc,3\n', "line 3: a quote is not closed"),
    "quotes.csv": (HEAD + '"b,2\n"c",3\n', "line 3: a quote is not closed"),
    "short.csv": (HEAD + '"two\nlines",2\nb\n', "line 5: column 'answer' has no answer"),
    "thousands.csv": ("question;answer\na;1,234\n", "line 2: in a file with semicolons, 1,234 may be"),
    "latin.csv": (
        (HEAD + "é,2\n").encode("cp1252"),
        "line 3: this is not UTF-8 text (it holds the byte 0xe9)",
    ),
    "utf16.csv": (CSV.encode("utf-16-le"), "line 1: this is not UTF-8"),
    "empty.csv": ("", "holds no row"),
    "cut.jsonl.gz": (gzip.compress(JSONL)[:-12], "damaged or cut short"),
    "cut.jsonl.zst": (ZSTD[:-5], "damaged or cut short"),
    "cut.parquet": (PARQUET[:-20], "damaged or cut short"),
    "pointer.parquet": ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    "page.csv": ("<!DOCTYPE html><html>", "is a web page"),
    "sheet.xlsx": (zipped({"[Content_Types].xml": ""}), 'Save it as "CSV UTF-8"'),
    "two.zip": (zipped({"a.csv": CSV, "b.csv": CSV}), "must hold one data file"),
    "unnamed.txt": (CSV, "Set spec.format"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_with_its_place(importer, name):
    content, expected = BROKEN[name]
    message = importer.refusal(importer.dataset(importer.write(name, content)))
    assert expected in message
    assert str(importer.folder / name) in message
    assert "\n" not in message and len(message) < 500


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("14.0", "14"),
        ("-0.0", "0"),
        ("100", "100"),
        ("1e-07", "0.0000001"),
        ("1.5E+21", "1500000000000000000000"),
        ("0.30000000000000004", "0.3"),
        ("0.3333333333333333", "0.3333333333333333"),
    ],
)
def test_a_number_reads_the_same_from_every_format(importer, written, expected):
    files = {
        "a.jsonl": f'{{"question": "q", "answer": {written}}}',
        "a.csv": f"question,answer\nq,{written}",
        "a.parquet": parquet(pyarrow.table({"question": ["q"], "answer": [float(written)]})),
    }
    for name, content in files.items():
        assert importer.problems(importer.dataset(importer.write(name, content)))[0]["answer"] == expected


def test_big_integers_are_exact_and_text_stays_text(importer):
    answers = ["9" * 5000, "9007199254740993", '"007"', '"1,2"', '"2e+1"', '"1/2"', '"2²"']
    lines = "".join(f'{{"question": "q", "answer": {answer}}}\n' for answer in answers)
    cells = "question,answer\n" + "".join(f"q,{answer}\n" for answer in answers)
    for name, content in {"a.jsonl": lines, "a.csv": cells}.items():
        problems = importer.problems(importer.dataset(importer.write(name, content)))
        assert [problem["answer"] for problem in problems] == [answer.strip('"') for answer in answers]


@pytest.mark.parametrize("column", [pyarrow.array([0.1], "float32"), pyarrow.array([Decimal("0.100")])])
def test_other_parquet_number_types(importer, column):
    name = importer.write("a.parquet", parquet(pyarrow.table({"question": ["q"], "answer": column})))
    assert importer.problems(importer.dataset(name))[0]["answer"] == "0.1"


def test_an_assumed_decimal_comma_is_shown_and_the_field_settles_it(importer):
    (warning,) = importer.dataset(importer.write("a.csv", "question;answer\na;1,2\n")).warnings
    assert "1,2 as 1.2" in warning and "line 2" in warning
    name = importer.write("b.csv", "question;answer\na;1,2\nb;1.234\nc;1.234,5\n")
    for setting, expected in {True: ["1.2", "1234", "1234.5"], False: ["1,2", "1.234", "1.234,5"]}.items():
        result = importer.dataset(name, decimalComma=setting)
        assert [problem["answer"] for problem in importer.problems(result)] == expected
        assert not result.warnings


def test_the_format_can_be_stated(importer):
    assert importer.problems(importer.dataset(importer.write("a.txt", CSV), format="csv")) == CLEAN


def test_a_large_json_document_is_streamed(importer):
    row = json.dumps({"question": "x" * 20_000, "answer": 1})
    resolved = importer.resolve(
        "Dataset", importer.write("a.json", f'{{"data": [{",".join([row] * 2000)}]}}')
    )
    importer.dataset(importer.write("warm-up.jsonl", JSONL))
    tracemalloc.start()
    result = importer.read("Dataset", resolved)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.metrics["rows"] == 2000
    assert peak < 30e6, "the file is 40 MB"

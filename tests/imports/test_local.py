import subprocess
import sys

import pytest

from mathmill.api.errors import InputError
from mathmill.store.artifacts import file_hash
from mathmill_workloads.sources.listing import list_path
from mathmill_workloads.sources.local import pin_local

DATA = ["d/a.csv", "d/b[1].jsonl.gz", "d/deep/c.csv", "d/README.md", "d/.hidden.csv", "d/dataset_info.json"]


def pinned_names(importer, kind, uri):
    root, source = pin_local(kind, importer.folder, uri, file_hash)
    return [(root / file.name).relative_to(importer.folder).as_posix() for file in source.files]


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("d", DATA[:3]),
        ("d/", DATA[:3]),
        ("d/*", DATA[:2]),
        ("d/**", DATA[:3]),
        ("d/b[1].jsonl.gz", ["d/b[1].jsonl.gz"]),
        ("d/[ac].csv", ["d/a.csv"]),
        ("**/*.csv", ["d/a.csv", "d/deep/c.csv"]),
        ("*/deep/?.csv", ["d/deep/c.csv"]),
        ("d/*.md", ["d/README.md"]),
    ],
)
def test_a_path_means_the_same_files_here_and_in_a_remote_listing(importer, uri, expected):
    for name in DATA:
        importer.write(name, name)
    assert pinned_names(importer, "Dataset", uri) == expected
    listing = list_path(uri, DATA)
    assert [listing.root + name for name in listing.wanted("Dataset", uri)] == expected


def test_home_is_expanded_and_a_moved_source_pins_the_same(importer, monkeypatch):
    monkeypatch.setenv("HOME", str(importer.folder / "home"))
    names = [importer.write("home/a.csv", "same"), importer.write("moved/a.csv", "same")]
    assert pinned_names(importer, "Dataset", "~/a.csv") == names[:1]
    first, second = (importer.resolve("Dataset", name)[0].outputs["source"].digest for name in names)
    assert first == second


def test_only_what_a_model_needs_is_pinned(importer):
    needed = ["additional_chat_templates/tools.jinja", "config.json", "model.safetensors", "tokenizer.json"]
    others = ["README.md", "optimizer.pt", "training_args.bin", "pytorch_model.bin", "onnx/model.onnx"]
    for name in [*needed, *others, "consolidated.safetensors", "checkpoint-1/config.json"]:
        importer.write(f"m/{name}", name)
    assert pinned_names(importer, "Model", "m") == [f"m/{name}" for name in needed]


@pytest.mark.parametrize(
    ("kind", "uri", "expected"),
    [
        ("Dataset", "nothing.csv", "no file matches .*nothing.csv"),
        ("Dataset", "docs/*.csv", "no file matches"),
        ("Dataset", "docs", "holds no JSON Lines, JSON, Parquet or CSV file, only a.md"),
        ("Dataset", "links", "gone.csv cannot be read"),
        ("Model", "docs", "holds no transformers model, only a.md"),
        ("Model", "run", "Add a subfolder to spec.source.uri: final"),
        ("Model", "run/final/config.json", "is one file"),
    ],
)
def test_a_path_with_nothing_to_import(importer, kind, uri, expected):
    importer.write("docs/a.md", "")
    importer.write("run/final/config.json", "{}")
    importer.write("links/a.csv", "")
    (importer.folder / "links/gone.csv").symlink_to("nowhere")
    with pytest.raises(InputError, match=expected):
        pin_local(kind, importer.folder, uri, file_hash)


def test_a_file_that_changes_after_pinning_is_refused(importer):
    resolved = importer.resolve("Dataset", importer.write("a.csv", "question,answer\na,1\n"))
    importer.write("a.csv", "question,answer\na,2\n")
    assert "a.csv changed while it was being imported" in importer.refusal(importer.read("Dataset", resolved))


def test_a_volume_needs_a_cluster(importer):
    assert "needs a cluster" in importer.refusal(importer.dataset("pvc://data/a.csv"))


def test_pinning_and_plain_imports_load_no_heavy_library():
    modules = ", ".join(f"mathmill_workloads.{name}" for name in ("imports.dataset", "imports.model"))
    script = (
        "import sys, mathmill_workloads.sources.local; print(*sys.modules)\n"
        f"import {modules}; print(*sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    for loaded in output.splitlines():
        assert not {"pyarrow", "torch", "transformers", "huggingface_hub", "minio"} & set(loaded.split())

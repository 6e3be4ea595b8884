import io

import pytest

from mathmill.store.s3_client import s3_client

CSV = b"question,answer\na,1\n"


@pytest.fixture
def put(bucket):
    return lambda key, content: s3_client().put_object(bucket, key, io.BytesIO(content), len(content))


@pytest.mark.parametrize(
    ("path", "rows"), [("d/a #1.csv", 1), ("d", 3), ("d/", 3), ("d/?.csv", 1), ("**/*.csv", 4), ("", 4)]
)
def test_an_object_a_prefix_or_a_glob(importer, bucket, put, path, rows):
    for key in ("d/a #1.csv", "d/b.csv", "d/deep/c.csv", "d-other/e.csv", "d/notes.txt"):
        put(key, CSV)
    assert len(importer.problems(importer.dataset(f"s3://{bucket}/{path}"))) == rows


def test_a_model(importer, bucket, put, model_files):
    for name, content in model_files.items():
        put(f"m/{name}", content)
    folder = importer.steps.path(importer.model(f"s3://{bucket}/m"), "model")
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == model_files


def test_an_object_that_changes_or_goes_after_pinning_is_refused(importer, bucket, put):
    put("a.csv", CSV)
    resolved = importer.resolve("Dataset", f"s3://{bucket}/a.csv")
    put("a.csv", CSV + b"b,2\n")
    assert "a.csv has changed or gone" in importer.refusal(importer.read("Dataset", resolved))
    s3_client().remove_object(bucket, "a.csv")
    assert "spec.revision" in importer.refusal(importer.read("Dataset", resolved))


def test_wrong_places_and_credentials(importer, bucket, put, monkeypatch):
    put("a.csv", CSV)
    assert "no file matches" in importer.refusal(importer.dataset(f"s3://{bucket}/b.csv"))
    assert "NoSuchBucket" in importer.refusal(importer.dataset("s3://no-such-bucket/a.csv"))
    assert "bucket name" in importer.refusal(importer.dataset("s3://x/a.csv"))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    message = importer.refusal(importer.dataset(f"s3://{bucket}/a.csv"))
    assert "AWS_SECRET_ACCESS_KEY" in message and "not-the-secret" not in message

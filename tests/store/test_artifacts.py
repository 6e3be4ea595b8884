import hashlib
import random

import pytest

from mathmill.api.errors import MathmillError, TransientError
from mathmill.store import artifacts, open_store, s3
from mathmill.store.attempts import AttemptFolder, tidy, whole_checkpoints
from support import services

FILES = {"empty": b"", "inner/名 字+%.txt": b"text", "big": random.Random(0).randbytes(11 << 20)}


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(s3, "PART_BYTES", 5 << 20)
    is_s3 = request.param == "s3"
    return open_store(f"s3://{request.getfixturevalue('bucket')}/team" if is_s3 else str(tmp_path / "team"))


@pytest.fixture
def publish(store, tmp_path):
    def publish(key, files=FILES):
        for name, content in files.items():
            (tmp_path / "new" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "new" / name).write_bytes(content)
        try:
            return artifacts.publish(store, key, tmp_path / "new")
        finally:
            for name in files:
                (tmp_path / "new" / name).unlink(missing_ok=True)

    return publish


@pytest.mark.parametrize("fetch", [artifacts.copy, artifacts.expose])
def test_files_come_back_as_they_went(store, publish, tmp_path, fetch):
    artifact = publish("a/one")
    names = fetch(store, artifact, tmp_path / "out")
    assert {name: (tmp_path / "out" / name).read_bytes() for name in names} == FILES
    assert store.sizes("a/one") == {name: len(content) for name, content in FILES.items()}


def test_the_digest_is_the_hash_of_a_listing_of_content_alone(publish):
    listing = (
        b'{"files":{"a":{"sha256":"%s","size":1}},"format":1}' % hashlib.sha256(b"x").hexdigest().encode()
    )
    assert (
        publish("one", {"a": b"x"}).digest
        == publish("two", {"a": b"x"}).digest
        == f"sha256:{hashlib.sha256(listing).hexdigest()}"
    )


def test_a_half_written_artifact_does_not_exist(store, publish, monkeypatch):
    upload = store.upload

    def failing_upload(key, file):
        if key.endswith("big"):
            raise OSError("interrupted")
        upload(key, file)

    monkeypatch.setattr(store, "upload", failing_upload)
    with pytest.raises(OSError, match="interrupted"):
        publish("one")
    assert artifacts.find(store, "one") is None


@pytest.mark.parametrize(
    ("key", "content", "is_whole", "message"),
    [
        ("one/a", b"y", True, "one/a has changed since it was stored"),
        ("one/a", None, False, "one/a is missing"),
        ("one.listing.json", b"{}", False, "listing of .*one is missing or has changed"),
    ],
)
def test_readers_verify_what_they_fetch(store, publish, tmp_path, key, content, is_whole, message):
    artifact = publish("one", {"a": b"x"})
    store.delete(key) if content is None else store.write(key, content)
    assert artifacts.is_whole(store, artifact) == is_whole
    with pytest.raises(artifacts.DamagedArtifactError, match=message):
        artifacts.expose(store, artifact, tmp_path / "out")


def test_a_folder_is_not_a_prefix_of_its_neighbours_name(store):
    for key in ("a/1/file", "a/10/file"):
        store.write(key, b"x")
    store.delete("a/1")
    assert (store.sizes("a"), store.sizes("a/1"), store.read("a/1/file")) == ({"10/file": 1}, {}, None)


@pytest.mark.parametrize("key", ["../other/file", "/file", "a/../../file", ""])
def test_a_key_cannot_leave_its_namespace(store, key):
    with pytest.raises(MathmillError, match="not a valid name"):
        store.write(key, b"x")


@pytest.mark.parametrize("earlier", [9, 100], ids=["resumed from", "passed over as damaged"])
def test_tidying_keeps_only_the_latest_checkpoint_until_a_result_is_accepted(store, publish, earlier):
    first, second = AttemptFolder("f", 1), AttemptFolder("f", 2)
    for key in (f"{first.checkpoints}/{earlier}", f"{second.checkpoints}/10", f"{second.outputs}/model"):
        publish(key, {"a": b"x"})
    store.write(f"{second.checkpoints}/11/a", b"no listing follows")
    tidy(store, second, accepted=False)
    assert set(store.sizes("steps/f")) == {"2/checkpoints/10/a", "2/checkpoints/10.listing.json"}
    assert whole_checkpoints(store, "f") == [f"{second.checkpoints}/10"]
    tidy(store, AttemptFolder("f", 3), accepted=True)
    assert store.sizes("steps/f") == {}


def test_s3_failures_are_never_taken_for_absence(bucket, monkeypatch):
    with pytest.raises(MathmillError, match="NoSuchBucket"):
        open_store(f"s3://{bucket}-not/team").read("key")
    monkeypatch.setenv("MATHMILL_S3_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(MathmillError, match="SignatureDoesNotMatch"):
        open_store(f"s3://{bucket}/team").read("key")
    monkeypatch.setenv("MATHMILL_S3_ENDPOINT_URL", f"http://127.0.0.1:{services.free_port()}")
    with pytest.raises(TransientError, match="cannot be reached"):
        open_store(f"s3://{bucket}/team").read("key")

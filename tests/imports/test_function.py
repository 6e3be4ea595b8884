import json

import pytest

from mathmill.api.validation import InvalidManifestError, parse_resource
from mathmill.cli.pushing import _upload, pushed_uri
from mathmill.plan.planning import LocalSource
from mathmill.store import open_store
from mathmill.store.artifacts import file_hash
from mathmill_workloads.sources.local import pin_local
from support.manifests import manifest

REWARD = "def reward(correct):\n    return correct\n"


@pytest.fixture
def run(importer, steps):
    def run(files, uri=".", **settings):
        for name, content in files.items():
            importer.write(name, content)
        resolved, location = importer.resolve("RewardFunction", uri)
        inputs = [("source", resolved.outputs["source"])]
        workload = "mathmill_workloads.imports.function:run"
        return steps.run(workload, settings, ["function"], inputs, location=location)

    return run


def digest(result):
    assert result.outcome == "succeeded", result.message
    return result.outputs["function"].digest


def test_the_code_is_stored_and_never_run(run, steps, tmp_path):
    files = {"main.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n{REWARD}", "lib/help.py": "", "notes.md": "!"}
    folder = steps.path(run(files), "function")
    stored = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}
    assert stored == {"main.py", "lib/help.py", "function.json"}
    assert json.loads((folder / "function.json").read_text()) == {"file": "main.py", "function": "reward"}
    assert not (tmp_path / "ran").exists()


def test_the_digest_follows_the_code_and_the_name(run):
    files = {"reward.py": REWARD + "other = reward\n", "helper.py": ""}
    first = digest(run(files))
    assert digest(run(files, function="reward:reward")) == first
    assert len({first, digest(run(files, function="other")), digest(run({"helper.py": "x = 1"}))}) == 3


@pytest.mark.parametrize(
    "code",
    [
        "from math import sqrt as reward",
        "try:\n    reward = len\nfinally:\n    pass",
        "\ufeff# 奖励\r\ndef reward():\r\n    return 1\r\n",
    ],
)
def test_any_binding_at_the_top_level_counts(run, code):
    assert run({"a.py": code}, "a.py").outcome == "succeeded"


@pytest.mark.parametrize(
    ("files", "settings", "words"),
    [
        ({"a.py": REWARD, "b.py": "x = 1\ndef f(:"}, {}, "b.py, line 2: not valid Python"),
        ({"a.py": REWARD + "return 1"}, {}, "a.py, line 3: not valid Python ('return' outside function)"),
        ({"a.py": REWARD.encode("utf-16")}, {}, "not valid Python"),
        ({"a.py": "def score():\n    reward = 1\nprint(reward)"}, {}, "top level. It defines score"),
        ({"a.py": REWARD, "b/c.py": REWARD}, {}, "Choose from a:reward, b.c:reward"),
        ({"a.py": REWARD}, {"function": "b:reward"}, "has no module b, only a"),
        ({"a.txt": REWARD}, {"uri": "a.txt"}, "a.txt is not a .py file"),
    ],
)
def test_faults_are_named(run, importer, files, settings, words):
    assert words in importer.refusal(run(files, **settings))


def test_a_call_is_not_a_name():
    with pytest.raises(InvalidManifestError, match=r"spec\.function"):
        parse_resource(manifest("RewardFunction", "f", source={"uri": "a.py"}, function="reward()"))


@pytest.mark.parametrize("names", [["a.py"], ["lib/a.py"], ["a.py", "lib/b.py"]])
def test_pushed_code_imports_from_the_bucket_as_it_does_here(run, importer, bucket, names):
    local = run({names[0]: REWARD} | dict.fromkeys(names[1:], ""))
    root, resolved = pin_local("RewardFunction", importer.folder, ".", file_hash)
    store, source = open_store(f"s3://{bucket}/team"), LocalSource(str(root), resolved)
    _upload(store, source, "RewardFunction/f")
    assert digest(run({}, pushed_uri(store, source))) == digest(local)

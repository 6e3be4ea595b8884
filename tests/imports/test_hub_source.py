import hashlib
import json
import re
from urllib.parse import unquote

import pytest
from huggingface_hub import constants

FIRST, SECOND = "1" * 40, "2" * 40
ACCEPTED, OTHER = "hf_accepted", "hf_other"
API = re.compile(r"/api/(?:models/)?(.+?)(?:/revision/(.+)|(/auth-check))?")
FILE = re.compile(r"/(.+)/resolve/([^/]+)/(.+)")


class MockHub:
    """Answers with the hub's status codes and error headers."""

    def __init__(self):
        self.repositories = {}
        self.branches = {"main": FIRST, "refs/pr/1": SECOND}
        self.gated = False
        self.failure = None
        self.downloads = []

    def __call__(self, request):
        path = unquote(request.path.partition("?")[0])
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        api = API.fullmatch(path)
        repository, revision, content = (api or FILE.fullmatch(path)).groups()
        commit = self.branches.get(revision or "main", revision)
        if self.failure:
            return self.failure
        if token not in ("", ACCEPTED, OTHER):
            return 401, {"X-Error-Message": "Invalid credentials in Authorization header"}, b""
        if repository not in self.repositories:
            anonymous = 401, {"X-Error-Message": "Invalid username or password."}, b""
            return (404, {"X-Error-Code": "RepoNotFound"}, b"") if token else anonymous
        if self.gated and content and token != ACCEPTED:
            return 403 if token else 401, {"X-Error-Code": "GatedRepo"}, b""
        if (files := self.repositories[repository].get(commit)) is None:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if api:
            siblings = [{"rfilename": name} for name in files]
            info = {"id": repository, "sha": commit, "gated": self.gated and "auto", "siblings": siblings}
            return 200, {}, json.dumps(info).encode()
        self.downloads.append(content)
        return (
            200,
            {"X-Repo-Commit": commit, "ETag": hashlib.sha256(files[content]).hexdigest()},
            files[content],
        )


@pytest.fixture
def hub(serve, monkeypatch, tmp_path, model_files):
    hub = MockHub()
    hub.repositories["org/model"] = {FIRST: model_files | {"README.md": b"", "pytorch_model.bin": b""}}
    # HF_ENDPOINT and its fellows are read once, on import.
    endpoint = serve(hub)
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("HF_TOKEN", "")
    return hub


def test_a_model_comes_from_its_pinned_commit_through_the_cache(importer, hub, model_files):
    resolved = importer.resolve("Model", "hf://org/model")
    assert {file["pin"] for file in importer.pinned(resolved)["files"]} == {f"commit:{FIRST}"}
    assert importer.pinned(importer.resolve("Model", f"hf://org/model@{FIRST}")) == importer.pinned(resolved)
    hub.branches["main"] = SECOND
    folder = importer.steps.path(importer.read("Model", resolved), "model")
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == model_files
    assert set(hub.downloads) == set(model_files)
    hub.downloads.clear()
    assert importer.read("Model", resolved).outcome == "succeeded" and not hub.downloads


def test_a_subfolder_at_a_revision(importer, hub, model_files):
    hub.repositories["org/model"][SECOND] = {f"final/{name}": file for name, file in model_files.items()}
    assert importer.model("hf://org/model@refs/pr/1/final").metrics == {"parameters": 6}


def test_a_data_sets_files_by_glob(importer, hub):
    files = {
        f"main/{name}.csv": f"question,answer\n{name},1\n".encode()
        for name in ("train-0", "train-1", "test-0")
    }
    hub.repositories["datasets/org/sums"] = {FIRST: files}
    problems = importer.problems(importer.dataset("hf://datasets/org/sums@main/main/train-*"))
    assert [problem["question"] for problem in problems] == ["train-0", "train-1"]
    assert "starts with hf://datasets/" in importer.refusal(importer.dataset("hf://org/sums/main"))


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        ("", "is gated, and no token was given. Set HF_TOKEN"),
        ("hf_expired", "token is invalid or has expired"),
        ("hf_pasted…", "token is invalid or has expired"),
        (OTHER, "has not been granted access. With that account, accept its licence at http"),
    ],
)
def test_each_reason_for_a_closed_gate_has_its_own_message(
    importer, hub, monkeypatch, caplog, token, expected
):
    hub.gated = True
    monkeypatch.setenv("HF_TOKEN", ACCEPTED)
    resolved = importer.resolve("Model", "hf://org/model")
    monkeypatch.setenv("HF_TOKEN", token)
    for result in (importer.resolve("Model", "hf://org/model")[0], importer.read("Model", resolved)):
        assert expected in importer.refusal(result)
        assert "hf_" not in result.message + caplog.text
    monkeypatch.setenv("HF_TOKEN", ACCEPTED)
    assert importer.read("Model", resolved).outcome == "succeeded"


@pytest.mark.parametrize("token", ["", OTHER])
@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("hf://org/typo", "hf://org/typo does not exist, or is private"),
        ("hf://org/model@v9", "has no revision v9"),
        ("hf://org/model/nowhere", "no file matches"),
        ("hf://org/two words", "not a valid repository name"),
        ("hf://gpt2", "names no repository"),
    ],
)
def test_a_wrong_address(importer, hub, monkeypatch, token, uri, expected):
    monkeypatch.setenv("HF_TOKEN", token)
    assert expected in importer.refusal(importer.model(uri))


def test_an_outage_is_worth_another_try_and_a_narrow_token_is_not(importer, hub):
    resolved = importer.resolve("Model", "hf://org/model")
    hub.failure = 503, {}, b""
    result = importer.model("hf://org/model")
    assert result.outcome == "crashed" and "status 503" in result.message
    hub.failure = 403, {"X-Error-Message": "Please enable access to public gated repositories"}, b""
    assert "enable access to public gated" in importer.refusal(importer.read("Model", resolved))

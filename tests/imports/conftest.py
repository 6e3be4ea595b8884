import json
import socket
import uuid
from contextlib import ExitStack

import pytest

from mathmill.api.source import ResolveSettings, Source
from mathmill.store.artifacts import file_hash
from mathmill_workloads.sources.local import pin_local
from support.web import serving


class Importer:
    """Runs an import's two steps as a runner does."""

    def __init__(self, steps, folder):
        self.steps = steps
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def resolve(self, kind, uri):
        """The first step's result, and the location to give the second."""
        source = Source(uri=str(uri))
        if source.is_local:
            root, pinned = pin_local(kind, self.folder, source.uri, file_hash)
            settings, location = ResolveSettings(kind=kind, local=pinned), str(root)
        else:
            settings, location = ResolveSettings(kind=kind, remote=source), uri
        return self.steps.run(
            "mathmill_workloads.sources.resolve:run", settings.stated(), ["source"]
        ), location

    def read(self, kind, resolved, **settings):
        result, location = resolved
        if result.outcome != "succeeded":
            return result
        output = kind.lower()
        settings = {"type": "problems"} | settings if kind == "Dataset" else settings
        inputs = [("source", result.outputs["source"])]
        return self.steps.run(
            f"mathmill_workloads.imports.{output}:run", settings, [output], inputs, location=location
        )

    def dataset(self, uri, **settings):
        return self.read("Dataset", self.resolve("Dataset", uri), **settings)

    def model(self, uri, **settings):
        return self.read("Model", self.resolve("Model", uri), **settings)

    def jsonl(self, *rows):
        return self.write(f"{uuid.uuid4().hex}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    def problems(self, result, name="problems.jsonl"):
        with (self.steps.path(result, "dataset") / name).open(encoding="utf-8") as lines:
            return [json.loads(line) for line in lines]

    def solutions(self, result):
        return self.problems(result, "solutions.jsonl")

    def labels(self, result):
        return self.problems(result, "labels.jsonl")

    def pinned(self, resolved):
        return json.loads((self.steps.path(resolved[0], "source") / "source.json").read_bytes())

    @staticmethod
    def refusal(result):
        assert result.outcome == "rejected", result
        return result.message


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """A client that misses its mock fails the test, instead of reaching the real service."""
    look_up = socket.getaddrinfo

    def checked(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost"):
            pytest.fail(f"tried to reach {host}")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", checked)


@pytest.fixture
def importer(steps, tmp_path):
    folder = tmp_path / "project [1]"
    folder.mkdir()
    return Importer(steps, folder)


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(serving(*arguments))


@pytest.fixture
def model_files():
    """The least that an import accepts as a model, as bytes by name."""
    import numpy
    from safetensors.numpy import save

    return {
        "config.json": b'{"model_type": "llama"}',
        "tokenizer.json": b"{}",
        "model.safetensors": save({"weight": numpy.ones((2, 3), "float32")}),
    }

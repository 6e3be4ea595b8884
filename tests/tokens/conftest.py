import gzip
import json
import os
import shutil
import uuid
from unittest import mock

import pytest

from mathmill.plan.tokens import DOCUMENTS, SOLUTIONS, TOKENIZER
from mathmill_workloads.corpus.shards import Page, page_files, part_name, table_of
from mathmill_workloads.imports.solutions import SOLUTIONS_FILE
from mathmill_workloads.sources import hub
from mathmill_workloads.tokens.samples import Samples

SMALL = ("config.json", "tokenizer.json", "special_tokens_map.json")


class Tokenising:
    def __init__(self, steps):
        self.steps = steps

    def stored(self, files):
        (folder := self.steps.folder / uuid.uuid4().hex).mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return self.steps.artifact(folder)

    def extract(self, model, for_chat=True):
        inputs = [("model", self.steps.artifact(model))]
        return self.steps.run(TOKENIZER.workload, {"forChat": for_chat}, TOKENIZER.outputs, inputs)

    def tokenizer(self, model, for_chat=True):
        result = self.extract(model, for_chat)
        assert result.outcome == "succeeded", result.message
        return result.outputs["tokenizer"]

    def parts(self, *parts):
        tables = [table_of([Page("", text) for text in texts]) for texts in parts]
        names = [part_name(number) for number in range(len(parts))]
        return self.stored({name: page_files(n, tables[n])[name] for n, name in enumerate(names)})

    def documents(self, tokenizer, source, settings=None, **fields):
        inputs = [("tokenizer", tokenizer), ("documents", source)]
        with mock.patch.dict(os.environ):  # The engine sets variables for its whole process.
            return self.steps.run(DOCUMENTS.workload, settings or {}, DOCUMENTS.outputs, inputs, **fields)

    def solutions(self, tokenizer, rows, prompt=None):
        dataset = self.stored({SOLUTIONS_FILE: "".join(json.dumps(row) + "\n" for row in rows).encode()})
        inputs = [("tokenizer", tokenizer), ("solutions", dataset)]
        return self.steps.run(SOLUTIONS.workload, {"prompt": prompt}, SOLUTIONS.outputs, inputs)

    def samples(self, model, rows, prompt=None):
        return Samples(self.steps.path(self.solutions(self.tokenizer(model), rows, prompt), "samples"))


@pytest.fixture
def tokenising(steps):
    return Tokenising(steps)


@pytest.fixture(scope="session")
def real_rows(data_dir):
    def read(name):
        with gzip.open(data_dir / f"{name}.jsonl.gz") as lines:
            return [json.loads(line) for line in lines]

    return read


@pytest.fixture(scope="session")
def downloaded():
    names = {"base": "HuggingFaceTB/SmolLM2-135M", "instruct": "HuggingFaceTB/SmolLM2-135M-Instruct"}
    folders = {}
    for kind, name in names.items():
        source = hub.resolve("Model", f"hf://{name}")
        for file in (one for one in source.files if one.name.endswith(SMALL)):
            folders[kind] = hub.download(source.uri + file.name, file.pin).parent
    return folders


@pytest.fixture
def smol(downloaded, tmp_path):
    """Gives a copy of SmolLM2's small files, which may be edited."""
    unwanted = shutil.ignore_patterns("*.safetensors", "onnx", "runs")
    return lambda kind: shutil.copytree(downloaded[kind], tmp_path / uuid.uuid4().hex, ignore=unwanted)

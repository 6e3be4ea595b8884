"""Manifests as dictionaries."""

import yaml

GRPO = {
    "prompt": "{question}",
    "reward": {"rule": {"answerFormat": "lastNumber"}},
    "steps": 6,
    "questionsPerStep": 4,
    "groupSize": 16,
    "sampling": {"maxTokens": 4},
    "optimizer": {"learningRate": 0.01},
}
EVALUATION = {
    "prompt": "{question}",
    "answerFormat": "lastNumber",
    "samples": 8,
    "sampling": {"maxTokens": 4},
}


def manifest(kind, name, **spec):
    return {"apiVersion": "mathmill.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def ref(target, **more):
    kind, name = target.split("/")
    return {"kind": kind, "name": name, **more}


def model(name="base", uri="hf://org/base", **spec):
    return manifest("Model", name, source={"uri": uri}, **spec)


def dataset(name="sums", uri="s3://data/sums.jsonl", **spec):
    return manifest("Dataset", name, type="problems", source={"uri": uri}, **spec)


def grpo(name="tuned", **spec):
    return manifest(
        "GRPORun", name, **GRPO | {"model": ref("Model/base"), "problems": [ref("Dataset/sums")]} | spec
    )


def evaluation(name="after", **spec):
    references = {"model": ref("GRPORun/tuned"), "benchmarks": [ref("Dataset/sums")]}
    return manifest("EvalRun", name, **EVALUATION | references | spec)


def write(file, *manifests):
    file.write_text(yaml.safe_dump_all(manifests, sort_keys=False))
    return file

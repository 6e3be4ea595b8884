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
# At the rate above a run may collapse once it has learnt, as rounding on each processor decides.
STEADY = {"steps": 30, "optimizer": {"learningRate": 0.003}}
# Five sequences, and an odd number of samples in most batches, so that two ranks never get equal shares.
PRETRAINING = {"contextLength": 16, "batchTokens": 80, "optimizer": {"learningRate": 0.01, "warmupSteps": 1}}
FINE_TUNING = {"steps": 6, "contextLength": 64, "batchTokens": 90, "optimizer": {"learningRate": 0.01}}
# Each step multiplies the weights by -99, until they overflow.
DIVERGING = {"optimizer": {"learningRate": 100, "warmupSteps": 0, "weightDecay": 1, "schedule": "constant"}}
REWARD_MODEL = {
    "prompt": "{question}",
    "answerFormat": "lastNumber",
    "sampling": {"maxTokens": 4},
    "labelling": {"samples": 48},
    "heldOut": 0.25,
    "batchSize": 64,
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


def policy_run(method, name="tuned", **spec):
    return grpo(name, method=method, **spec) | {"kind": "PolicyRun"}


def reward_model(name="judge", **spec):
    sampled = {"policy": ref("Model/base"), "problems": [ref("Dataset/sums")]}
    first = {} if "previous" in spec else REWARD_MODEL | {"model": ref("Model/base")} | sampled
    return manifest("RewardModelRun", name, **first | spec)


def iterative(name="tuned", **spec):
    reward = {"model": ref("RewardModelRun/judge"), "rule": {"answerFormat": "lastNumber", "weight": 0}}
    return grpo(name, **{"reward": reward, "iterations": 2} | spec)


def documents(name, uri):
    return manifest("Dataset", name, type="documents", source={"uri": uri})


def solutions(name="worked", uri="s3://data/worked.jsonl"):
    return manifest("Dataset", name, type="solutions", source={"uri": uri})


def pretraining(name="continued", **spec):
    length = {} if "stages" in spec else {"mix": [ref("Dataset/text")], "tokens": 480}
    return manifest("PretrainRun", name, **PRETRAINING | {"model": ref("Model/base")} | length | spec)


def fine_tuning(name="instructed", **spec):
    references = {"model": ref("Model/base"), "solutions": [ref("Dataset/worked")]}
    return manifest("SFTRun", name, **FINE_TUNING | references | spec)


def evaluation(name="after", **spec):
    references = {"model": ref("GRPORun/tuned"), "benchmarks": [ref("Dataset/sums")]}
    return manifest("EvalRun", name, **EVALUATION | references | spec)


def write(file, *manifests):
    file.write_text(yaml.safe_dump_all(manifests, sort_keys=False))
    return file

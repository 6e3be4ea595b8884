"""The API server, with the generated definitions, refuses what `mathmill run` refuses."""

import json
from pathlib import Path

import pytest
import yaml

from mathmill.api.validation import InvalidManifestError, parse_resource
from mathmill.kube.definitions import definitions
from support.crawls import crawl, first_round, next_round
from support.manifests import (
    dataset,
    evaluation,
    fine_tuning,
    grpo,
    iterative,
    manifest,
    model,
    policy_run,
    pretraining,
    ref,
    reward_model,
)

CRDS = Path(__file__).parents[2] / "crds"


@pytest.fixture
def try_to_apply(platform, operator):
    def apply(text):
        return platform.plane.kubectl("apply", "--dry-run=server", "-f", "-", stdin=text, check=False)

    return apply


def test_the_files_are_current():
    assert {file.name: file.read_text() for file in CRDS.iterdir()} == definitions(), "run `make generate`"


def test_every_field_is_explained(platform, operator):
    def undescribed(schema, path):
        for name, inner in schema.get("properties", {}).items():
            yield from [f"{path}.{name}"] * ("description" not in inner)
            yield from undescribed(
                inner.get("items") or inner.get("additionalProperties") or inner, f"{path}.{name}"
            )

    for text in definitions().values():
        root = yaml.safe_load(text)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
        assert [*undescribed(root["spec"], "spec"), *undescribed(root["status"], "status")] == []
    explained = platform.plane.kubectl("explain", "grporun.spec.groupSize")
    assert "G, the outputs sampled for each question. Default: 64." in explained


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (grpo(groupsize=4), 'unknown field "spec.groupsize"'),
        (grpo(groupSize=1), "spec.groupSize"),
        (grpo(clipRange=0), "spec.clipRange"),
        (grpo(optimizer={"warmupSteps": 7}), "optimizer.warmupSteps is more than steps"),
        (grpo(prompt="Solve it"), "must hold {question}"),
        (grpo(prompt="{question} \boxed"), "write each backslash twice"),
        (grpo(problems=[]), "spec.problems"),
        (grpo(compute={"memory": "8 GB"}), "spec.compute.memory"),
        (grpo(compute={"cpu": "many"}), "spec.compute.cpu"),
        (evaluation(sampling={"temperature": 0}), "sampling.temperature must be above 0"),
        (evaluation(benchmarks=[ref("Dataset/a"), ref("Dataset/a")]), "names the same Dataset twice"),
        (manifest("CorpusIteration", "bare", crawl=ref("Dataset/a")), "needs crawl, tokenizer and positives"),
        (first_round(positives={"paths": ["*.edu/math"]}), "spec.positives.paths[0]"),
        (crawl("s3://a/b", preset="math"), "only for type: problems"),
        (crawl("s3://a/b", decontaminate=[ref("Dataset/a")]), "not for type: crawl"),
        (pretraining(stages=[{"tokens": 80, "mix": [ref("Dataset/a")]}], tokens=80), "or else stages"),
        (pretraining(mix=[ref("Dataset/a", weight=0)]), "needs a weight above 0"),
        (pretraining(batchTokens=15), "batchTokens is less than contextLength"),
        (pretraining(optimizer={}), "warmupSteps is more than the run's steps"),
        (pretraining(tokens=481, optimizer={"warmupSteps": 8}), "warmupSteps is more than the run's steps"),
        (fine_tuning(epochs=1), "takes steps or epochs"),
        (fine_tuning(batchTokens=63), "batchTokens is less than contextLength"),
        (fine_tuning(compute={"zero": 4}), "spec.compute.zero"),
        (fine_tuning(compute={"tracking": {"mlflow": {"url": "https://me:pw@host"}}}), "credentials"),
        (evaluation(follow=True), "a PretrainRun or an SFTRun"),
        (evaluation(follow=True, model=ref("SFTRun/a", output="model-step-2")), "no digest or output"),
        (grpo(reward={"rule": {"weight": 0}}), "needs a model or a function"),
        (grpo(iterations=1), "iterations need reward.model"),
        (grpo(supervision="process"), "process needs reward.model"),
        (policy_run("onlineRft", sampler=ref("Model/a")), "sampler is only for method: rft or dpo"),
        (policy_run("dpo", klCoefficient=0.04), "klCoefficient is only for method: ppo"),
        (policy_run("rft", reward={"function": ref("RewardFunction/a")}), "only for method: ppo"),
        (policy_run("dpo", groupSize=1), "groupSize of 2 or more"),
        (reward_model(previous=ref("RewardModelRun/a"), model=ref("Model/a")), "either model or previous"),
        (reward_model(previous=ref("RewardModelRun/a")), "needs labels, or a policy"),
        (reward_model(problems=[]), "policy and problems go together"),
        (dataset() | {"spec": dataset()["spec"] | {"preset": "processbench"}}, "only for type: labels"),
        (manifest("RewardFunction", "a", function="f()", source={"uri": "s3://a/b"}), "spec.function"),
        (model(uri="ftp://host/model"), "must start with hf://"),
        (model(uri="https://me:password@host/model"), "must not hold credentials"),
        (manifest("Dataset", "untyped", source={"uri": "s3://a/b"}), "spec.type: Required"),
    ],
)
def test_both_refuse(try_to_apply, bad, words):
    with pytest.raises(InvalidManifestError):
        parse_resource(bad)
    assert words in try_to_apply(json.dumps(bad))


@pytest.mark.parametrize(
    "good",
    [
        pretraining(tokens=481, optimizer={"warmupSteps": 7}, mix=[ref("CorpusIteration/a", weight=2)]),
        pretraining(stages=[{"tokens": 500 * 10**9, "mix": [ref("Dataset/a", weight=0.5)]}], optimizer={}),
        fine_tuning(model=ref("PretrainRun/a", output="model-step-20"), keep={"every": 2}),
        iterative(model=ref("GRPORun/a", output="model-1"), heldOut={"problems": [ref("Dataset/a")]}),
        grpo(reward={"function": ref("RewardFunction/a", weight=0.5), "rule": {"weight": 0}}),
        policy_run("ppo", groupSize=1, klCoefficient=0, reward={"model": ref("RewardModelRun/a")}),
        reward_model(previous=ref("GRPORun/a", output="reward-model-1"), policy=ref("PolicyRun/a")),
    ],
)
def test_both_accept_training_runs(platform, operator, good):
    parse_resource(good)
    platform.plane.kubectl("apply", "--dry-run=server", "--filename=-", stdin=json.dumps(good))


def test_the_api_server_checks_references_and_points_to_push(try_to_apply):
    assert 'spec.model.kind: Unsupported value: "Dataset"' in try_to_apply(
        json.dumps(grpo(model=ref("Dataset/a")))
    )
    assert "`mathmill push` uploads local files" in try_to_apply(json.dumps(dataset(uri="sums.csv")))


@pytest.mark.parametrize(
    "good",
    [
        grpo(
            revision=2,
            compute={"cpu": 0.5, "memory": 1000000, "env": {"N": 1}, "steps": {"train": {"cpu": 2}}},
        ),
        grpo(optimizer={"warmupSteps": 6}, prompt="{question}\n\t\\boxed{}"),
        evaluation(samples=1, sampling={"temperature": 0}),
        evaluation(sampling={"temperature": 1}),
        first_round(),
        next_round(strict=False),
        crawl("s3://a/b", select={"take": 1}),
        model(uri="hf://org/name@v1"),
        dataset(uri="https://host/a@b.csv"),
    ],
)
def test_both_accept_and_read_alike(platform, operator, good):
    stored = platform.plane.kubectl(
        "create", "--dry-run=server", "-o", "json", "-f", "-", stdin=json.dumps(good)
    )
    assert parse_resource(good | {"spec": json.loads(stored)["spec"]}) == parse_resource(good)


def test_a_new_resource_is_not_taken_for_ready(team, operator):
    with operator.outage():
        assert team.apply(model()).get("Model/base")["status"] == {"observedGeneration": -1}

import json
from dataclasses import replace

import pytest
import torch
import yaml
from transformers import AutoConfig, AutoModelForCausalLM

from mathmill.api.policies import Lora
from mathmill.plan.estimates import activations
from mathmill.plan.estimates.inputs import Files, Inputs
from mathmill.plan.estimates.needs import Site, needs_of
from mathmill.plan.estimates.shapes import FAMILIES, shape_of
from mathmill.plan.estimates.sizes import GIB, parse_size, shown_size
from mathmill_workloads.models import architectures, backbone, fused_head, fused_layers
from mathmill_workloads.models.lora import add_adapters
from support.manifests import dataset, documents, manifest, model, ref, solutions

SEVEN_B = {
    "model_type": "llama",
    "vocab_size": 102400,
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 30,
    "num_attention_heads": 32,
    "torch_dtype": "bfloat16",
}
PARAMETERS = 6_910_365_696
BASE, SUMS = ref("Model/base"), [ref("Dataset/sums")]
INPUTS = model(), dataset(select={"take": 1000}), documents("text", "s3://data/text"), solutions()
# What the families' default configs lack.
CHANGES = {
    "deepseek_v2": {"num_experts_per_tok": 6, "first_k_dense_replace": 1, "q_lora_rank": None},
    "deepseek_v3": {"first_k_dense_replace": 1},
    "qwen3_moe": {"decoder_sparse_step": 2},
}


def on_no_device(family, **settings):
    config = AutoConfig.for_model(family, num_hidden_layers=2, **settings)
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(config), shape_of(json.loads(config.to_json_string()))


def run(kind="GRPORun", name="run", **spec):
    inputs = {
        "PretrainRun": {"mix": [ref("Dataset/text")], "tokens": 10**11},
        "SFTRun": {"solutions": [ref("Dataset/worked")]},
        "EvalRun": {"benchmarks": SUMS},
        "RewardModelRun": {"policy": BASE, "problems": SUMS},
    }
    return manifest(kind, name, **{"model": BASE} | inputs.get(kind, {"problems": SUMS}) | spec)


@pytest.fixture
def needs(world):
    def estimate(*manifests, config=SEVEN_B, gpu=80, sizes=None, **site):
        plans = world.apply(*INPUTS, *manifests).decide().plans
        assert not [plan.faults for plan in plans.values() if plan.faults]
        inputs = Inputs(world.ledger.history(), lambda _: config and Files(sizes or {}, config))
        names = {one["metadata"]["name"] for one in manifests}
        return needs_of([plans[key] for key in plans if key.name in names], inputs, Site(gpu * GIB, **site))

    return estimate


def bytes_a_parameter(need):
    return {name: round(size / PARAMETERS, 1) for name, size in need.memory.parts.items()}


@pytest.mark.parametrize("family", FAMILIES)
def test_parameters_and_paths_agree_with_transformers(family):
    network, shape = on_no_device(family, **CHANGES.get(family, {}))
    assert shape.parameters == pytest.approx(network.num_parameters(), rel=1e-3)
    for longest in (1000, 10_000):
        assert shape.is_fast(longest) == (architectures.obstacle_to_fast_path(network, longest) is None)
    assert shape.family.is_fused == bool(architectures.llama_parts(network, "MLP"))
    assert shape.family.keeps_scores == (network.config._attn_implementation == "eager")


@pytest.mark.parametrize(
    ("family", "modules"), [("qwen2", []), ("llama", ["q_proj", "down_proj"]), ("mixtral", [])]
)
def test_adapters_are_counted_as_they_are_made(family, modules):
    (network, shape), lora = on_no_device(family), Lora(rank=8, modules=modules)
    add_adapters(network, lora, seed=0)
    assert shape.adapter_parameters(lora) == network.num_parameters(only_trainable=True)


@pytest.mark.parametrize("config", [{}, {"model_type": "llama"}, SEVEN_B | {"hidden_size": "wide"}])
def test_a_config_without_sizes_has_no_shape(config):
    assert shape_of(config) is None


def test_the_defaults_are_the_workloads(needs):
    assert {name for name, one in FAMILIES.items() if one.is_fast} == architectures.FAST_ARCHITECTURES
    for name in (name for name in vars(activations) if name.endswith(("TOKENS", "SHARE", "LOGITS"))):
        assert getattr(activations, name) == (vars(backbone) | vars(fused_head))[name]
    setup, config = needs(run()).known[0].setup, AutoConfig.for_model(**SEVEN_B)
    tokens = 80 * GIB * backbone.ACTIVATION_SHARE / fused_layers.activation_bytes(config, torch.bfloat16)
    assert activations.micro_batch_tokens(setup.job, setup.compute, 80 * GIB) == int(tokens)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, {"weights": 4, "gradients": 4, "optimiser": 8, "reference": 4}),
        ({"klCoefficient": 0}, {"weights": 4, "reference": None}),
        ({"lora": {}}, {"weights": 2, "optimiser": 0, "reference": None}),
        (
            {"compute": {"gpus": 2, "nodes": 2, "sampler": {"backend": "builtin"}}},
            {"weights": 2, "gradients": 1, "optimiser": 3, "reference": 2},
        ),
        ({"compute": {"gpus": 6, "sampler": {"gpus": 2}}}, {"optimiser": 3, "sampler copy": None}),
        ({"compute": {"gpus": 8, "sampler": {"tensorParallel": 2, "memoryShare": 0.5}}}, {"sampler copy": 1}),
        ({"compute": {"offload": True}}, {"weights": 2, "gradients": None, "optimiser": None}),
        (
            {"compute": {"gpus": 4, "zero": 3, "sampler": {"backend": "builtin"}}},
            {"weights": 0.5, "sampler copy": 2},
        ),
        ({"lora": {}, "compute": {"gpus": 4, "zero": 3}}, {"weights": 0.5, "reference": 2}),
    ],
)
def test_the_parts_follow_the_settings(needs, spec, expected):
    found = bytes_a_parameter(*needs(run(**spec)).known)
    assert {name: found.get(name) for name in expected} == expected


def test_every_step_that_runs_a_model_is_estimated_once(needs, world):
    found = needs(
        run("PretrainRun", "continued", keep={"every": 2000}),
        run("SFTRun", "tuned", model=ref("PretrainRun/continued")),
        run("RewardModelRun", "judge", model=ref("SFTRun/tuned")),
        run(name="iterated", reward={"model": ref("RewardModelRun/judge")}, iterations=2),
        *(run("PolicyRun", one.lower(), method=one) for one in ("rft", "onlineRft", "dpo", "ppo")),
        run("EvalRun", "scores", model=ref("GRPORun/iterated")),
    )
    steps = [step for plan in world.decide().plans.values() for step in plan.steps if step.type.runs_model]
    assert sum(len(need.steps) for need in found.known) == len(steps)
    by_title = {need.title: need for need in found.known}
    assert bytes_a_parameter(by_title["GRPORun/iterated train-0"])["reward model"] == 1.9
    assert bytes_a_parameter(by_title["PolicyRun/ppo train"])["value model"] == 15
    assert bytes_a_parameter(by_title["EvalRun/scores evaluate"])["weights"] == 2
    assert "reference" not in by_title["PolicyRun/rft train"].memory.parts
    kept = by_title["PretrainRun/continued train-2000 to train"]
    assert (len(kept.steps), kept.disk.kept) == (5, pytest.approx(16 * PARAMETERS, rel=1e-3))


def test_finished_and_suspended_steps_need_nothing(needs, world):
    assert not needs(run(suspend=True)).known
    world.apply(run()).settle()
    assert not needs(run()).known


def test_an_unknown_family_is_sized_by_its_weights(needs):
    (need,) = needs(run(), config=SEVEN_B | {"model_type": "new"}, sizes={"model.safetensors": 10**9}).known
    assert need.setup.job.model.parameters == 10**9 / 2


def test_an_unknown_model_is_named_through_the_runs_between(needs):
    found = needs(run(), run("EvalRun", "scores", model=ref("GRPORun/run")), config=None)
    assert [error.label for _, error in found.unknown] == ["Model/base"] * 2


def with_advice(given, line):
    """The manifest, once a user has typed in what a line says."""
    edited = json.loads(json.dumps(given))
    for path, value in yaml.safe_load("{" + line.rpartition("  (")[0] + "}").items():
        *parents, name = path.split(".")
        place = edited
        for parent in parents:
            place = place.setdefault(parent, {})
        place[name] = value
    return edited


@pytest.mark.parametrize(
    ("given", "gpu", "first"),
    [
        (run("SFTRun", compute={"gpus": 4}), 68, "spec.compute.microBatchTokens: 4096"),
        (
            run("PretrainRun", contextLength=32768, compute={"gpus": 8}),
            80,
            "activationCheckpointing: true  (",
        ),
        (run("PolicyRun", method="ppo", compute={"gpus": 8}), 80, "spec.compute.zero: 3  ("),
        (run(), 80, "spec.compute.gpus: 4"),
        (run(compute={"steps": {"train": {"gpus": 1}}}), 48, "spec.compute.steps.train.gpus: 8"),
        (
            run(compute={"gpus": 8, "sampler": {"gpus": 2, "memoryShare": 0.1}}),
            80,
            '"gpus": 2, "memoryShare": 0.3',
        ),
        (run("EvalRun"), 16, 'spec.compute.gpus: 2, spec.compute.sampler: {"tensorParallel": 2}'),
        (run("PolicyRun", method="dpo", compute={"gpus": 1}), 40, "spec.compute.steps.train.gpus"),
    ],
)
def test_advice_fits_once_it_is_typed_in(needs, given, gpu, first):
    (warning,) = needs(given, gpu=gpu).warnings()
    _, *lines = warning.splitlines()
    assert first in lines[0]
    for line in lines:
        assert not list(needs(with_advice(given, line), gpu=gpu).warnings())


def test_adapters_are_the_last_resort(needs):
    (warning,) = needs(run(compute={"gpus": 1})).warnings()
    first_fields = [line.split(":")[0].strip() for line in warning.splitlines()[1:]]
    assert first_fields == ["spec.compute.gpus", "spec.compute.offload", "spec.lora"]


def test_what_nothing_can_fit_says_so(needs):
    (warning,) = needs(run(), gpu=4).warnings()
    assert "No setting is enough" in warning


def test_a_pod_is_told_the_scratch_and_memory_to_ask_for(needs):
    compute = {"gpus": 8, "scratch": "50Gi", "memory": "100Gi"}
    advised = dict(
        one.rpartition("spec.compute.")[2].split(": ") for one in needs(run(compute=compute)).warnings()
    )
    assert advised.keys() == {"scratch", "memory"}
    assert not list(needs(run(compute=compute | advised)).warnings())


def test_this_machine_is_told_of_its_disks(needs):
    found = needs(run(compute={"gpus": 0, "scratch": "1Gi"}), is_cluster=False)
    assert not list(found.warnings())
    scratch, store = replace(found, site=found.site._replace(free_scratch=GIB, free_store=GIB)).warnings()
    assert "MATHMILL_HOME" in scratch and "MATHMILL_STORE" in store


@pytest.mark.parametrize(
    ("text", "size"), [("80Gi", 80 * GIB), ("24 GB", 24e9), ("1.5gib", 1.5 * GIB), ("7", 7)]
)
def test_sizes_are_read_and_never_shown_smaller(text, size):
    assert parse_size(text) == size <= parse_size(shown_size(size))

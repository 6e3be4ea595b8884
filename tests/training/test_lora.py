"""LoRA, with peft as the oracle."""

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModelForCausalLM

from mathmill.api.policies import Lora
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.folder import ModelFolder
from support import tiny

LORA = {"lora": {"rank": 4, "alpha": 6}}
EXAMPLES = [Example((2, 3, 4), (5, 6, 1)), Example((2, 3, 4), (5, 2, 2, 7, 1)), Example((8,), (1,))]
SHAPES = {
    "gpt2": {"num_key_value_heads": None},
    "qwen2_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
    | {"shared_expert_intermediate_size": 16},
}


def with_peft(base, folder, **settings):
    return PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(base), folder / "adapter", **settings
    )


@pytest.mark.parametrize(
    ("architecture", "modules"),
    [("llama", []), ("llama", ["v_proj", "mlp.up_proj"]), ("gpt2", []), ("qwen2_moe", []), ("bloom", [])],
)
def test_log_probs_and_gradients_match_peft(tmp_path, architecture, modules):
    tiny.save(tmp_path, architecture, initializer_range=0.2, **SHAPES.get(architecture, {}))
    model, adaptation = tiny.opened(tmp_path).load_to_adapt(tiny.CPU, 99, Lora(rank=3, modules=modules), 0)
    trained = {name: one.data for name, one in model.network.named_parameters() if one.requires_grad}
    for weight in trained.values():
        weight += 0.02 * torch.randn_like(weight)
    adaptation.save(trained, tmp_path)
    oracle = with_peft(tmp_path, tmp_path, is_trainable=True)

    ours, expected = model.log_probs(EXAMPLES, 0.7), torch.cat(tiny.padded_log_probs(oracle, EXAMPLES, 0.7))
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    for log_probs in (ours, expected):
        (log_probs @ torch.linspace(-1, 1, len(ours))).backward()
    gradients = {
        f"base_model.model.{name.replace('lora.', 'lora_')}.default.weight": gradient
        for name, gradient in tiny.gradients(model.network).items()
    }
    torch.testing.assert_close(gradients, tiny.gradients(oracle), atol=1e-3, rtol=1e-3)
    assert not modules or len(gradients) == 2 * 2 * len(modules)


@pytest.mark.parametrize("modules", [[], ["q_proj"]])
def test_no_gradient_of_a_frozen_weight_is_computed(tmp_path, modules):
    folder, made = tiny.opened(tiny.save(tmp_path)), set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            result = operation(*arguments, **options or {})
            if isinstance(result, torch.Tensor) and not operation.is_view:
                made.add(result.shape)
            return result

    def shapes_of_weights_in_backward(model):
        loss = model.log_probs(EXAMPLES[:1]).sum()
        made.clear()
        with Watch():
            loss.backward()
        return made & {one.shape for name, one in model.network.named_parameters() if "lora" not in name}

    assert len(shapes_of_weights_in_backward(folder.load_to_train(tiny.CPU, 99))) == 6
    adapted, _ = folder.load_to_adapt(tiny.CPU, 99, Lora(rank=3, modules=modules), 0)
    assert not shapes_of_weights_in_backward(adapted)


@pytest.mark.parametrize(
    ("architecture", "precision", "gpus"),
    [
        ("llama", "fp32", 0),
        ("llama", "bf16", 0),
        ("gpt2", "fp32", 0),
        pytest.param("llama", "auto", 1, marks=pytest.mark.gpu),
    ],
)
def test_it_learns_with_one_model_and_gives_what_peft_merges(
    runs, monkeypatch, architecture, precision, gpus
):
    base = tiny.save(
        runs.steps.folder / "base", architecture, initializer_range=0.2, **SHAPES.get(architecture, {})
    )
    runs.model = runs.steps.artifact(base)
    monkeypatch.delattr(ModelFolder, "load")
    result = runs.train(LORA | {"steps": 20, "groupSize": 32, "precision": precision}, compute={"gpus": gpus})
    rows, folder = runs.rows(result, "metrics"), runs.steps.path(result, "model")
    assert rows[0]["reward"] < 0.1
    assert rows[-1]["reward"] > 0.5
    assert rows[0]["kl"] == 0 < rows[-1]["kl"]
    assert max(row["samplerGap"] for row in rows) < (1e-4 if precision == "fp32" else 0.05)
    merged, oracle, tokens = (
        AutoModelForCausalLM.from_pretrained(folder),
        with_peft(base, folder),
        torch.arange(9)[None],
    )
    torch.testing.assert_close(merged(tokens).logits, oracle(tokens).logits, atol=1e-4, rtol=0)
    # So close that a base rounded to bf16 would show.
    torch.testing.assert_close(merged.state_dict(), oracle.merge_and_unload().state_dict(), atol=1e-6, rtol=0)
    assert runs.weights(result).keys() == load_file(base / "model.safetensors").keys()


def test_checkpoints_hold_only_adapters_and_resume_to_the_same_weights(runs):
    settings = LORA | {"steps": 4, "groupSize": 32, "updatesPerRound": 2}
    unbroken = runs.train(settings)
    assert any(row["gradientNorm"] for row in runs.rows(unbroken, "metrics")[:2])
    for file in ("weights", "optimizer"):
        names = load_file(runs.steps.path(unbroken, "checkpoint") / f"{file}.safetensors")
        assert {".lora." in name for name in names} == {True}
    assert runs.train(settings, fingerprint="f", stop_after_step=2).outcome == "stopped"
    resumed = runs.train(settings, fingerprint="f", attempt=2, compute={"activationCheckpointing": True})
    assert resumed.outputs["model"].digest == unbroken.outputs["model"].digest
    for other in ({}, {"lora": {"rank": 5}}):
        refused = runs.train(other, [("checkpoint", unbroken.outputs["checkpoint"])])
        assert "spec.lora must be as it was" in refused.message


def test_the_seed_decides_how_adapters_start(tmp_path):
    folder = tiny.opened(tiny.save(tmp_path))
    first, again, other = (
        folder.load_to_adapt(tiny.CPU, 9, Lora(), seed)[0].network.model.layers[0].mlp.up_proj.lora
        for seed in (1, 1, 2)
    )
    assert torch.equal(first.A, again.A)
    assert not torch.equal(first.A, other.A)
    assert not first.B.any()


def test_a_later_run_leaves_the_adapter_behind(runs):
    runs.model = runs.train(LORA | {"steps": 1}).outputs["model"]
    assert not (runs.steps.path(runs.train({"steps": 1}), "model") / "adapter").exists()


@pytest.mark.parametrize("name", ["proj", "lm_head", "embed_tokens"])
def test_a_name_that_is_no_layer_to_adapt_is_refused(runs, name):
    result = runs.train({"lora": {"modules": ["q_proj", name]}})
    assert result.outcome == "rejected"
    assert f"spec.lora.modules has {name}," in result.message
    assert result.message.endswith("down_proj, gate_proj, k_proj, o_proj, q_proj, up_proj, v_proj")

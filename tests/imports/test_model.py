import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save
from tokenizers import Tokenizer, models
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, PreTrainedTokenizerFast

TOKENS = torch.tensor([[0, 1, 2]])
OWN_CODE = """
from transformers import LlamaConfig, LlamaForCausalLM

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A model with tied embeddings, and its folder."""
    folder = tmp_path_factory.mktemp("tiny")
    sizes = {"vocab_size": 4, "hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    model = AutoModelForCausalLM.from_config(
        LlamaConfig(**sizes, num_hidden_layers=1, tie_word_embeddings=True)
    )
    model.save_pretrained(folder)
    words = Tokenizer(models.WordLevel({"a": 0, "b": 1, "c": 2, "?": 3}, "?"))
    templates = {"default": "{{ messages[0].content }}", "tools": "b"}
    PreTrainedTokenizerFast(tokenizer_object=words, chat_template=templates).save_pretrained(folder)
    return model, folder


@pytest.fixture
def folder(importer, tiny):
    return shutil.copytree(tiny[1], importer.folder / "model")


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def replace_weights(folder, shards, index=None):
    (folder / "model.safetensors").unlink()
    for name, tensors in shards.items():
        if name.endswith(".bin"):
            torch.save(tensors, folder / name)
        else:
            (folder / name).write_bytes(save({key: tensor.clone() for key, tensor in tensors.items()}))
    if index:
        weight_map = {tensor: name for name, tensors in shards.items() for tensor in tensors}
        (folder / index).write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))


def in_shards(folder, model, whole):
    stem, suffix = whole.split(".")
    tensors = model.state_dict()
    layers = {name: tensors.pop(name) for name in list(tensors) if "layers" in name}
    names = [f"{stem}-0000{number}-of-00002.{suffix}" for number in (1, 2)]
    replace_weights(folder, dict(zip(names, [tensors, layers], strict=True)), f"{whole}.index.json")
    return [folder / name for name in names]


def assert_loads_as(model, imported, **options):
    loaded = AutoModelForCausalLM.from_pretrained(imported, **options)
    assert torch.equal(loaded(TOKENS).logits, model(TOKENS).logits)
    assert loaded.lm_head.weight is loaded.model.embed_tokens.weight
    return loaded


def test_a_saved_model_is_imported_as_it_is_and_the_users_files_stay(importer, tiny, folder):
    (folder / "train.py").write_text("")
    before = contents(folder)
    result = importer.model("model")
    imported = importer.steps.path(result, "model")
    assert contents(imported) == contents(tiny[1]) and contents(folder) == before
    assert not any(file.is_symlink() for file in imported.rglob("*"))
    assert result.metrics == {"parameters": tiny[0].num_parameters()}
    assert_loads_as(tiny[0], imported)
    assert set(AutoTokenizer.from_pretrained(imported).chat_template) == {"default", "tools"}


def test_the_format_before_zip_files_is_refused_with_the_way_out(importer, tiny, folder):
    (folder / "model.safetensors").unlink()
    torch.save(tiny[0].state_dict(), folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    result = importer.model("model")
    assert result.outcome == "rejected"
    assert "format from before PyTorch 1.6" in result.message and "save it as safetensors" in result.message


@pytest.mark.parametrize("layout", ["single", "sharded", "tie not in config"])
def test_pickled_weights_become_safetensors(importer, tiny, folder, layout):
    model = tiny[0]
    if layout == "sharded":
        in_shards(folder, model, "pytorch_model.bin")
    else:
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    if layout == "tie not in config":
        edit(folder / "config.json", tie_word_embeddings=False)
    first, second = importer.model("model"), importer.model("model")
    imported = importer.steps.path(first, "model")
    assert first.outputs["model"].digest == second.outputs["model"].digest
    assert not list(imported.glob("pytorch_model*"))
    assert_loads_as(model, imported, tie_word_embeddings=True)
    assert layout == "tie not in config" or first.metrics == {"parameters": model.num_parameters()}


def test_a_pickle_that_would_run_code_is_refused_unrun(importer, folder):
    marker = importer.folder / "ran"

    class Touches:
        def __reduce__(self):
            return Path.touch, (marker,)

    replace_weights(folder, {"pytorch_model.bin": {"weight": Touches()}})
    message = importer.refusal(importer.model("model", trustRemoteCode=True))
    assert "pytorch_model.bin holds more than weights" in message and not marker.exists()


def test_pickles_that_are_not_weights(importer, folder):
    replace_weights(folder, {"pytorch_model.bin": {"model": {"weight": torch.ones(1)}, "epoch": 3}})
    assert "not a plain mapping" in importer.refusal(importer.model("model"))
    importer.write("model/pytorch_model.bin", (folder / "pytorch_model.bin").read_bytes()[:-30])
    assert "pytorch_model.bin is cut short" in importer.refusal(importer.model("model"))


def test_shards_must_be_whole(importer, tiny, folder):
    first, second = in_shards(folder, tiny[0], "model.safetensors")
    assert_loads_as(tiny[0], importer.steps.path(importer.model("model"), "model"))
    shutil.copyfile(first, second)
    assert f"{second.name} lacks tensors" in importer.refusal(importer.model("model"))
    second.unlink()
    assert f"shards that are missing: {second.name}" in importer.refusal(importer.model("model"))
    (folder / "model.safetensors.index.json").unlink()
    assert "model.safetensors.index.json is missing" in importer.refusal(importer.model("model"))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"config.json": None}, "config.json is missing"),
        ({"config.json": '{\n"a": 1,\n}'}, "config.json, line 2: not valid JSON"),
        ({"config.json": "{}"}, "has no model_type"),
        ({"config.json": '{"model_type": "lama"}'}, "does not know the model_type 'lama'"),
        ({"model.safetensors": None}, "has no weights"),
        ({"model.safetensors": "version https://git-lfs.github.com/spec/v1\n"}, "is a Git LFS pointer"),
        ({"model.safetensors": save({"weight": torch.ones(9)})[:-4]}, "model.safetensors is cut short"),
        ({"tokenizer.json": None}, "has no tokenizer"),
        ({"model.safetensors": None, "config.json": None, "adapter_config.json": "{}"}, "only an adapter"),
    ],
)
def test_an_incomplete_model(importer, folder, changes, expected):
    for name, content in changes.items():
        (folder / name).unlink() if content is None else importer.write(f"model/{name}", content)
    message = importer.refusal(importer.model("model"))
    assert expected in message and str(folder) in message


def test_an_adapter_beside_whole_weights_warns(importer, folder):
    importer.write("model/adapter_config.json", "{}")
    assert "adapter, which was left out" in importer.model("model").warnings[0]


def test_own_code_needs_trust_and_then_comes_only_from_the_folder(importer, tiny, folder, monkeypatch):
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(importer.folder / "modules")
    )
    monkeypatch.syspath_prepend(importer.folder / "modules")
    auto_map = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "org/other--own.OwnModel"}
    edit(folder / "config.json", model_type="own", auto_map=auto_map)
    importer.write("model/own.py", OWN_CODE)
    assert "spec.trustRemoteCode" in importer.refusal(importer.model("model"))
    imported = importer.steps.path(importer.model("model", trustRemoteCode=True), "model")
    assert "org/other" not in (imported / "config.json").read_text()
    assert type(assert_loads_as(tiny[0], imported, trust_remote_code=True)).__name__ == "OwnModel"


def test_code_in_another_repository_is_refused_even_with_trust(importer, folder):
    edit(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["org/other--words.Words", None]})
    message = importer.refusal(importer.model("model", trustRemoteCode=True))
    assert "needs words.py from the repository org/other, which is not pinned" in message


def test_an_unknown_tokenizer_class_needs_trust(importer, folder):
    edit(folder / "tokenizer_config.json", tokenizer_class="Words", auto_map=["words.Words", None])
    assert "tokenizer 'Words'" in importer.refusal(importer.model("model"))


def test_a_known_model_loses_its_code_and_every_pointer_to_code(importer, tiny, folder):
    importer.write("model/own.py", OWN_CODE)
    edit(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Words", None]})
    edit(folder / "config.json", auto_map={"AutoConfig": "own.OwnConfig"}, attn_implementation="org/kernel")
    imported = importer.steps.path(importer.model("model"), "model")
    assert set(contents(imported)) == set(contents(tiny[1]))
    for name in ("config.json", "tokenizer_config.json"):
        assert json.loads((imported / name).read_text()) == json.loads((tiny[1] / name).read_text())

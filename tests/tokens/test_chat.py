import json

import pytest
from tokenizers import Tokenizer
from transformers import AutoTokenizer, GenerationConfig

from mathmill.store.folder import FolderStore
from mathmill_workloads.tokens.chat import add_template
from support import tiny

LETTERS = tiny.ALPHABET + "UserAitan:Ċ"
ROW = {"question": "1+2?", "solution": "3"}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def saved_after_training(model, tokenizer, target, steps):
    folder = tiny.opened(model)
    folder.save(folder.load(tiny.CPU, 10), target)
    add_template(steps.folder / "store" / tokenizer.key, target)
    return target


@pytest.fixture
def model(tmp_path):
    folder = tiny.save(tmp_path / "model")
    tiny.tokenizer(LETTERS).save_pretrained(folder)
    return folder


def test_a_trained_model_has_the_same_tokenizer_and_no_weights_are_read(
    tokenising, steps, model, monkeypatch
):
    (model / "generation_config.json").unlink()
    read, keys = FolderStore.read, []
    monkeypatch.setattr(
        FolderStore, "read", lambda store, key, *rest: keys.append(key) or read(store, key, *rest)
    )
    for_chat, plain = tokenising.tokenizer(model), tokenising.tokenizer(model, False)
    assert not [key for key in keys if "safetensors" in key]
    trained = saved_after_training(model, for_chat, steps.folder / "trained", steps)
    assert tokenising.tokenizer(trained).digest == for_chat.digest
    assert tokenising.tokenizer(trained, False).digest == plain.digest


@pytest.mark.parametrize("uses_bos", [False, True])
def test_a_base_model_is_saved_with_the_prompts_that_it_was_trained_on(tokenising, steps, model, uses_bos):
    tiny.edit_json(model / "tokenizer_config.json", add_bos_token=uses_bos)
    tokens, trained = tokenising.samples(model, [ROW])[0]
    saved = saved_after_training(model, tokenising.tokenizer(model), steps.folder / "trained", steps)
    oracle = AutoTokenizer.from_pretrained(saved)
    assert oracle.decode(tokens) == "<s>" * uses_bos + "User: 1+2?\n\nAssistant: 3</s>"
    assert oracle.decode(tokens[trained]) == " 3</s>"
    prompt = oracle.apply_chat_template([{"role": "user", "content": "1+2?"}], add_generation_prompt=True)
    assert prompt["input_ids"] == tokens[~trained].tolist()
    assert tiny.opened(saved).tokenizer.encode_prompts(["{question}"], ["1+2?"]) == [tuple(tokens[~trained])]


def test_an_eos_that_only_the_config_declares_ends_turns(tokenising, model):
    tiny.edit_json(model / "tokenizer_config.json", eos_token=None)
    assert tokenising.samples(model, [ROW])[0].tokens[-1] == tiny.EOS


def test_a_tokenizer_of_vocabulary_and_merges_is_converted(tokenising, model):
    expected = tokenising.samples(model, [ROW])[0].tokens
    Tokenizer.from_file(str(model / "tokenizer.json")).model.save(str(model))
    (model / "tokenizer.json").unlink()
    tiny.edit_json(model / "tokenizer_config.json", tokenizer_class="GPT2Tokenizer")
    assert tokenising.samples(model, [ROW])[0].tokens.tolist() == expected.tolist()
    assert tokenising.tokenizer(model).digest == tokenising.tokenizer(model).digest


def test_a_model_with_a_template_changes_only_if_it_would_not_stop(tokenising, steps, smol):
    model = smol("instruct")
    tokenizer, before = steps.folder / "store" / tokenising.tokenizer(model).key, contents(model)
    add_template(tokenizer, model)
    assert contents(model) == before

    tiny.edit_json(model / "generation_config.json", eos_token_id=0)
    add_template(tokenizer, model)
    assert GenerationConfig.from_pretrained(model).eos_token_id == [0, 2]
    assert json.loads((model / "generation_config.json").read_text())["pad_token_id"] == 2


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{% for one in messages %}{{ one.content }} {% endfor %}", "could not learn to stop"),
        ("{{ raise_exception('no') }}", "Test/model refuses a question and its answer: no"),
    ],
)
def test_an_unusable_template_is_refused(tokenising, model, template, message):
    (model / "chat_template.jinja").write_text(template)
    result = tokenising.extract(model)
    assert result.outcome == "rejected"
    assert message in result.message

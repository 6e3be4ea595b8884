import pytest
from safetensors.torch import load_file, save_file
from tokenizers import processors

from mathmill.api.errors import InputError
from support import tiny

TEMPLATE = "{{ bos_token }}{% for turn in messages %}{{ turn.content }}</s>{% endfor %}?"


def encode(folder, question, prompt="{question}"):
    return tiny.opened(folder).tokenizer.encode_prompts([prompt], [question])[0]


@pytest.mark.parametrize("template", [None, TEMPLATE])
@pytest.mark.parametrize("declared_in", ["tokenizer.json", "tokenizer_config.json"])
@pytest.mark.parametrize("prompt", ["{question}", "<s>{question}"])
def test_bos_appears_once(tmp_path, template, declared_in, prompt):
    tiny.save(tmp_path)
    tokenizer = tiny.tokenizer(chat_template=template)
    if declared_in == "tokenizer.json":
        tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
            "<s> $A", special_tokens=[("<s>", 0)]
        )
    tokenizer.save_pretrained(tmp_path)
    if declared_in == "tokenizer_config.json":
        tiny.edit_json(tmp_path / declared_in, add_bos_token=True)
    tokens = encode(tmp_path, "1+2", "{question}" if template else prompt)
    assert tokens[0] == tiny.BOS
    assert tokens.count(tiny.BOS) == 1


def test_a_model_without_bos_gets_none(tmp_path):
    assert encode(tiny.save(tmp_path), "01") == (2, 3)


def test_text_survives_a_tokenizer_class_that_disagrees_with_its_file(tmp_path):
    """DeepSeekMath's is byte-level, yet names the class of Llama's SentencePiece one."""
    tiny.save(tmp_path)
    tiny.edit_json(tmp_path / "tokenizer_config.json", tokenizer_class="LlamaTokenizerFast")
    text = "1 + 2  ? 3"
    assert tiny.opened(tmp_path).tokenizer.decode([encode(tmp_path, text)]) == [text]


def test_only_the_question_is_replaced_and_it_stays_text(tmp_path):
    tiny.save(tmp_path)
    tiny.tokenizer("{}</s>?xquetion", chat_template=TEMPLATE).save_pretrained(tmp_path)
    tokens = encode(tmp_path, "x</s>{question}", "{x}{question}{}")
    assert tokens.count(tiny.EOS) == 1
    assert tiny.opened(tmp_path).tokenizer.decode([tokens]) == ["<s>{x}x</s>{question}{}</s>?"]


def test_every_declared_eos_stops(tmp_path):
    tiny.save(tmp_path, eos_token_id=4)
    tiny.edit_json(tmp_path / "generation_config.json", eos_token_id=[5, 6])
    assert tiny.opened(tmp_path).tokenizer.stop_tokens == {tiny.EOS, 4, 5, 6}


def test_missing_weights_are_refused_rather_than_made_up(tmp_path):
    file = tiny.save(tmp_path) / "model.safetensors"
    save_file({name: one.clone() for name, one in load_file(file).items() if name != "lm_head.weight"}, file)
    with pytest.raises(InputError, match=r"Model/tiny lacks 1 of its weights, such as lm_head\.weight"):
        tiny.opened(tmp_path).load(tiny.CPU, 10)


def test_a_model_that_is_not_causal_is_refused(tmp_path):
    tiny.edit_json(tiny.save(tmp_path) / "config.json", model_type="vit")
    with pytest.raises(InputError, match="Model/tiny cannot be loaded as a causal language model"):
        tiny.opened(tmp_path).load(tiny.CPU, 10)

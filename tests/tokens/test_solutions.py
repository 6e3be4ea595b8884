import re
import subprocess
import sys
from itertools import groupby

import pytest
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

from support import tiny

PROMPT = "{question}\nPut the answer in \\boxed{}."
MARKED_CHATML = (
    "{% for m in messages %}{% if loop.first and m.role != 'system' %}{{ '<|im_start|>system\nYou are a "
    "helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n' }}{% endif %}"
    "{{ '<|im_start|>' + m.role + '\n' }}{% if m.role == 'assistant' %}{% generation %}"
    "{{ m.content + '<|im_end|>' }}{% endgeneration %}{% else %}{{ m.content + '<|im_end|>' }}{% endif %}"
    "{{ '\n' }}{% endfor %}"
)
TRIMMING = (
    "<s>{% for m in messages %}{{ '[' + m.role + ']\n\n' + m.content | trim }}</s>{% endfor %}"
    "{% if add_generation_prompt %}{{ '[assistant]\n\n' }}{% endif %}"
)
TOOL_USE = (
    "So:\n```python\nprint(2)\n```\n```output\n2\n```\nMore.\n```python\nx\n```\n```output\n\n```\n\nIt is 2."
)


def conversation(**turns):
    return {"messages": [{"role": role.rstrip("_"), "content": text} for role, text in turns.items()]}


LONG = conversation(
    system="Be brief.", user="1+1?", assistant="Ask.", tool="2", assistant_="二。", user_="Bye"
)


def stretches(oracle, sample, *, are_trained):
    """The text of each run of tokens, decoded where it stands so that its leading space counts."""
    found, end = [], 0
    for is_trained, run in groupby(sample.trained):
        start, end = end, end + len(list(run))
        if is_trained == are_trained:
            found.append(oracle.decode(sample.tokens[:end])[len(oracle.decode(sample.tokens[:start])) :])
    return found


def sentence_piece(tmp_path, template, style="first"):
    backend = Tokenizer(models.BPE())
    if style == "normalizer":
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=style, split=False)
    backend.decoder = decoders.Metaspace()
    trainer = trainers.BpeTrainer(
        special_tokens=["<s>", "</s>"],
        initial_alphabet=[*map(chr, range(33, 127)), *"\n二。"],
        vocab_size=140,
    )
    backend.train_from_iterator(TOOL_USE.split(" ") * 2, trainer)
    (folder := tmp_path / "model").mkdir()
    (folder / "config.json").write_text('{"model_type": "llama", "eos_token_id": 1}')
    special = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "</s>"}
    oracle = PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=template, **special)
    oracle.save_pretrained(folder)
    return folder, oracle


def test_real_solutions_match_transformers_own_mask(tokenising, smol, real_rows):
    pairs = [(row["question"], row["answer_cot"].strip()) for row in real_rows("sft/pot_en_reft")[:150]]
    pairs += [
        (row["problem"], row["answer_analysis"][0].strip()) for row in real_rows("sft/cot_zh_tal_scq5k")[:150]
    ]
    rows = [{"question": question, "solution": solution} for question, solution in pairs]
    samples = tokenising.samples(model := smol("instruct"), [*rows, LONG], PROMPT)
    chats = [conversation(user=PROMPT.replace("{question}", one), assistant=other) for one, other in pairs]
    expected = PreTrainedTokenizerFast.from_pretrained(model).apply_chat_template(
        [chat["messages"] for chat in [*chats, LONG]],
        chat_template=MARKED_CHATML,
        return_assistant_tokens_mask=True,
    )
    assert len(samples) == len(rows) + 1
    for index, (tokens, mask) in enumerate(
        zip(expected["input_ids"], expected["assistant_masks"], strict=True)
    ):
        end = len(mask) - mask[::-1].index(1)
        assert (samples[index].tokens.tolist(), samples[index].trained.tolist()) == (tokens[:end], mask[:end])
        assert (samples.lengths[index], samples.trained_counts[index]) == (end, sum(mask))


def test_real_tool_output_is_not_trained(tokenising, smol, real_rows):
    rows = [{"messages": row["messages"]} for row in real_rows("sft/tir_tora_examples")]
    samples = tokenising.samples(model := smol("base"), [*rows, LONG])
    oracle = PreTrainedTokenizerFast.from_pretrained(model)
    for index, row in enumerate(rows):
        question, answer = (message["content"] for message in row["messages"])
        outputs = [rest[: rest.index("\n```\n") + 5] for rest in answer.split("```output")[1:]]
        assert oracle.decode(samples[index].tokens) == f"User: {question}\n\nAssistant: {answer}<|endoftext|>"
        assert stretches(oracle, samples[index], are_trained=False)[1:] == outputs
    assert stretches(oracle, samples[-1], are_trained=False) == [
        "System: Be brief.\n\nUser: 1+1?\n\nAssistant:",
        "Tool: 2\n\nAssistant:",
    ]


@pytest.mark.parametrize("style", ["first", "always", "normalizer"])
def test_trimming_and_leading_spaces(tokenising, tmp_path, style):
    model, oracle = sentence_piece(tmp_path, TRIMMING, style)
    samples = tokenising.samples(model, [{"question": " 2? ", "solution": f"\n {TOOL_USE} \n"}, LONG])
    assert stretches(oracle, samples[0], are_trained=True) == [
        "So:\n```python\nprint(2)\n```\n```output",
        "More.\n```python\nx\n```\n```output",
        "\nIt is 2.</s>",
    ]
    assert stretches(oracle, samples[0], are_trained=False)[1:] == ["\n2\n```\n", "\n\n```\n"]
    (prompt,) = tiny.opened(model).tokenizer.encode_prompts(["{question}"], [" 2? "])
    assert tuple(samples[0].tokens[: samples[0].trained.argmax()]) == prompt
    assert samples[1].tokens.tolist() == oracle.apply_chat_template(LONG["messages"][:-1])["input_ids"]


def test_words_that_follow_a_closing_fence_on_its_line_are_trained(tokenising, tmp_path):
    model, oracle = sentence_piece(tmp_path, TRIMMING)
    samples = tokenising.samples(model, [{"question": "2?", "solution": "```output\n2\n``` It is 2."}])
    assert stretches(oracle, samples[0], are_trained=True) == ["```output", " It is 2.</s>"]


def test_spelled_special_tokens_stay_text(tokenising, tmp_path):
    model, oracle = sentence_piece(tmp_path, TRIMMING)
    text = "a </s> b<s>"
    everywhere = conversation(system=text, user=text, assistant=text, tool=text, assistant_=text)
    rows = [everywhere, {"question": text, "solution": text}, conversation(user=text, assistant=text)]
    whole, *short = tokenising.samples(model, rows, "Q: {question}")
    assert oracle.decode(whole.tokens) == oracle.apply_chat_template(everywhere["messages"], tokenize=False)
    assert [token for token in whole.tokens if token < 2] == [tiny.BOS] + [tiny.EOS] * 5
    assert stretches(oracle, whole, are_trained=True) == [f"{text}</s>"] * 2
    prompts = tiny.opened(model).tokenizer.encode_prompts(["Q: {question}", "{question}"], [text, text])
    assert [tuple(sample.tokens[~sample.trained]) for sample in short] == prompts


def test_a_template_that_opens_and_then_drops_the_thinking(tokenising, tmp_path):
    template = TRIMMING.replace("m.content", "m.content.split('</think>')[-1]").replace(
        "t]\n\n", "t]\n\n<think>"
    )
    model, oracle = sentence_piece(tmp_path, template)
    row = conversation(user="1", assistant="<think>a</think>b", user_="2", assistant_="<think>c</think>d")
    (sample,) = tokenising.samples(model, [row])
    assert stretches(oracle, sample, are_trained=True) == ["a</think>b</s>", "c</think>d</s>"]
    assert stretches(oracle, sample, are_trained=False)[1] == "[user]\n\n2</s>[assistant]\n\n<think>"


@pytest.mark.parametrize(
    ("template", "row", "reason"),
    [
        ("{{ raise_exception('No system') if messages[0].role == 'system' }}" + TRIMMING, LONG, "No system"),
        (
            TRIMMING.replace("in messages", "in messages if m.role != 'tool'"),
            LONG,
            "leaves out tool messages",
        ),
        (TRIMMING, conversation(user="1+1?"), "a message from the assistant"),
    ],
    ids=["refused", "dropped", "unanswered"],
)
def test_a_conversation_that_cannot_be_trained_on_is_named(tokenising, tmp_path, template, row, reason):
    tokenizer = tokenising.tokenizer(sentence_piece(tmp_path, template)[0])
    result = tokenising.solutions(tokenizer, [{"question": "1", "solution": "2"}, row])
    assert result.outcome == "rejected"
    assert re.fullmatch(rf"Test/solutions, row 2 \(.*'1\+1\?'\): .*{reason}", result.message)


def test_what_runs_in_the_cuda_image_needs_no_corpus_package():
    program = """if True:
        import sys
        from unittest import mock
        sys.modules.update(dict.fromkeys(["daft", "fasttext", "fastwarc", "ray", "resiliparse", "xxhash"]))
        sys.modules["transformers"] = mock.MagicMock()  # It takes seconds to import.
        from mathmill_workloads.tokens import chat, samples, solutions, stream
    """
    subprocess.run([sys.executable, "-c", program], check=True)

"""Cutting an output into steps, and finding the token at which each ends."""

from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer as Backend
from tokenizers import decoders, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from mathmill_workloads.models.tokenizer import Tokenizer
from mathmill_workloads.rewards.steps import aligned_steps, split_steps

SEPARATORS, EOS = ["\n", "。"], 0
PARTS = ["a", "b", " ", "\n", "。", "三", "个", "🙂", "$$", "```", "\\[", "\\]", ". "]


def byte_level():
    """One token ends a 。 and begins the next character, and another runs on past a line's end."""
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    stop, three, line = (splitter.pre_tokenize_str(text)[0][0] for text in ("。", "三", "\n"))
    merges = [(stop[2], three[0]), (stop[0], stop[1]), (line, "a"), (line, three[0]), (three[1], three[2])]
    pieces = ["</s>", *sorted(splitter.alphabet()), *map("".join, merges)]
    backend = Backend(models.BPE({piece: number for number, piece in enumerate(pieces)}, merges))
    backend.pre_tokenizer, backend.decoder = splitter, decoders.ByteLevel()
    return backend


def sentence_pieces():
    """As Llama 2's: a first space is dropped, and a new line or a rare character is spelled in bytes."""
    pieces = ["</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "个", "▁a", "ab"]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    backend = Backend(models.BPE(vocabulary, [("▁", "a"), ("a", "b")], byte_fallback=True))
    backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    )
    return backend


@pytest.fixture(scope="module", params=[byte_level, sentence_pieces])
def tokenizer(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    PreTrainedTokenizerFast(tokenizer_object=request.param(), eos_token="</s>").save_pretrained(folder)
    return Tokenizer(folder)


def encoded(tokenizer, text):
    return tuple(tokenizer.pretrained.encode(text, add_special_tokens=False))


def assert_aligned(tokenizer, tokens):
    """The oracle decodes every prefix, and takes the first that covers the step."""
    steps, ends = aligned_steps(tokenizer, tokens, SEPARATORS)
    prefixes = tokenizer.decode([tokens[: at + 1] for at in range(len(tokens))])
    assert "".join(steps) == prefixes[-1]
    covering = [
        next(at for at, prefix in enumerate(prefixes) if prefix.startswith(so_far))
        for so_far in accumulate(steps[:-1])
    ]
    assert ends == [*covering, len(tokens) - 1]
    return steps


@pytest.mark.parametrize(
    "steps",
    [
        ["Add 2 and 3.\n", "That is 5.\n\n", "So \\boxed{5}.\n \n"],
        ["\n\nFirst.\r\n\r\n", "  Then."],
        ["先算三个。", "三加二得五。\n", "答案是 5。"],
        ["So\n", "\\begin{align*}\nx&=1\\\\\n&=2\n\\end{align*}\n", "Done"],
        ["So\n", "$$\n1 +\n2\n$$\n", "and \\[\n3\n\\] too.\n", "It costs $5.\n", "Or $6."],
        ["A row ends \\\\[2pt]\n", "here."],
        ["```python\nx = '。'\n\nprint(x)\n```\n", "```output\n。\n```\n", "Done."],
        ["Cut off in\n", "```python\nx = 1\ny"],
        [""],
        [" \n\n"],
    ],
)
def test_a_step_ends_after_a_separator_but_never_in_a_formula_or_code(steps):
    assert split_steps("".join(steps), SEPARATORS) == steps


def test_a_separator_is_plain_text_and_the_longest_wins():
    assert split_steps("a.b. c.\nd", [".", ". "]) == ["a.", "b. ", "c.\n", "d"]
    assert split_steps("a\nb\n\nc", ["\n\n"]) == ["a\nb\n\n", "c"]


@given(st.lists(st.sampled_from(PARTS), max_size=30).map("".join))
def test_steps_join_up_to_the_text_and_none_is_blank(text):
    steps = split_steps(text, [*SEPARATORS, ". "])
    assert "".join(steps) == text
    assert all(step.strip() for step in steps) or steps == [text]


@pytest.mark.parametrize(
    "steps",
    [["a b\n", "ab\n\n", " a"], ["三个。", "三。", "三🙂\n", "三个。"], ["$$\na\n$$\n", "b"], ["\n "]],
)
@pytest.mark.parametrize("ending", [(), (EOS,)], ids=["cut off", "finished"])
def test_a_step_ends_at_the_token_that_completes_it(tokenizer, steps, ending):
    assert assert_aligned(tokenizer, encoded(tokenizer, "".join(steps)) + ending) == steps


def test_an_output_of_only_eos_is_one_empty_step(tokenizer):
    assert aligned_steps(tokenizer, (EOS,), SEPARATORS) == ([""], [0])


def test_a_stray_byte_after_a_new_line_moves_no_other_step(tokenizer):
    stray = encoded(tokenizer, "b🙂")[-1:]
    tokens = encoded(tokenizer, "a。b\n") + stray + encoded(tokenizer, "b\n三")
    assert assert_aligned(tokenizer, tokens)[0] == "a。"


@given(parts=st.lists(st.sampled_from(PARTS), min_size=1, max_size=20), is_finished=st.booleans())
def test_any_text_is_aligned_as_by_decoding_every_prefix(tokenizer, parts, is_finished):
    assert_aligned(tokenizer, encoded(tokenizer, "".join(parts)) + (EOS,) * is_finished)


@settings(max_examples=150)
@given(data=st.data())
def test_tokens_that_spell_no_text_are_aligned_too(tokenizer, data):
    """A model may draw half a character, or be cut off inside one."""
    runs = [encoded(tokenizer, f"b{part}b")[1:-1] for part in ("a", " ", "\n", "。", "三", "。三", "\n三")]
    choices = st.sampled_from([*runs, *((token,) for run in runs for token in run)])
    assert_aligned(tokenizer, sum(data.draw(st.lists(choices, min_size=1, max_size=15)), ()))

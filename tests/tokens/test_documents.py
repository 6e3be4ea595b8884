import json
import subprocess
import sys
from collections import Counter

import pyarrow.ipc
import pytest
from tokenizers import Tokenizer

from mathmill.plan.tokens import DOCUMENTS
from mathmill.store.attempts import AttemptFolder
from mathmill_workloads.tokens import held_out
from mathmill_workloads.tokens.stream import TokenStream
from support import tiny

SMALL_SHARDS = {"shardTokens": 1000}
TEXTS = [" ".join([format(number, "b")] * 5) for number in range(400)]


def documents_in(folder, pattern):
    tables = (pyarrow.ipc.open_stream(file.read_bytes()).read_all() for file in sorted(folder.glob(pattern)))
    return [tuple(row) for table in tables for row in table["tokens"].to_pylist()]


@pytest.fixture
def tokenizer(tokenising, tmp_path):
    folder = tiny.save(tmp_path / "model")
    tiny.tokenizer(tiny.ALPHABET + "</s>", chat_template="{{ eos_token }}").save_pretrained(folder)
    tiny.edit_json(folder / "tokenizer_config.json", add_bos_token=True)
    return tokenising.tokenizer(folder, for_chat=False)


def test_real_documents_are_split_between_training_and_held_out(tokenising, steps, smol, real_rows):
    model = smol("base")
    english = [row["text"] for row in real_rows("text/latex_openlogic")[:100]]
    chinese = [row["text"] for row in real_rows("text/prose_zh_recipes")[:40]]
    source = tokenising.parts(english, chinese, english[::-1])
    result = tokenising.documents(tokenising.tokenizer(model, False), source, {"shardTokens": 100_000})
    folder = steps.path(result, "tokens")
    oracle = Tokenizer.from_file(str(model / "tokenizer.json")).encode_batch(english + chinese + english)
    expected = [(*one.ids, 0) for one in oracle]
    held, trained = documents_in(folder, "held-out.arrow"), documents_in(folder, "shard-*")
    assert len(set(held)) == len(held)
    assert set(held) < set(expected)
    assert Counter(trained) == Counter(one for one in expected if one not in held)
    assert 0.005 < 1 - sum(map(len, trained)) / sum(map(len, expected)) <= 0.01
    sizes = json.loads((folder / "index.json").read_text())["shards"]
    assert max(sizes.values()) <= 100_000
    assert len(sizes) < 1.5 * sum(sizes.values()) / 100_000
    with pyarrow.ipc.open_stream((folder / "held-out.arrow").read_bytes()) as reader:
        assert reader.schema.field("tokens").type.value_type == pyarrow.uint16()
    assert TokenStream(steps.store, result.outputs["tokens"], 0).size == sum(map(len, trained))


def test_a_document_has_bos_despite_a_template_and_spelled_tokens_stay_text(tokenising, steps, tokenizer):
    folder = steps.path(tokenising.documents(tokenizer, tokenising.parts(["1</s><s>2"])), "tokens")
    ((first, *text, last),) = documents_in(folder, "shard-*")
    assert (first, last, len(text)) == (tiny.BOS, tiny.EOS, len("1</s><s>2"))
    assert not {tiny.BOS, tiny.EOS} & set(text)


@pytest.mark.parametrize(
    ("texts", "held", "trained"),
    [(["1"], 0, 3), (["1", "22"], 3, 4), (["1", "1", "1"], 3, 6), (["1", "1", "222"], 5, 6)],
)
def test_a_small_source_keeps_something_to_train_on(tokenising, steps, tokenizer, texts, held, trained):
    result = tokenising.documents(tokenizer, tokenising.parts(texts))
    stream = TokenStream(steps.store, result.outputs["tokens"], 0)
    assert (len(stream.held_out(100)), stream.size) == (held, trained)


def test_a_document_longer_than_a_shard_is_cut_and_kept(tokenising, steps, tokenizer):
    result = tokenising.documents(tokenizer, tokenising.parts(["1" * 2500, "2"]), SMALL_SHARDS)
    assert [len(one) for one in documents_in(steps.path(result, "tokens"), "shard-*")] == [1000, 1000, 502]


def test_the_held_out_part_of_a_huge_corpus_is_capped():
    tasks, documents, length = 200, 2000, 1000
    quota = held_out.Quota.among(tasks, compressed_bytes=tasks * documents * length)
    hashes = (map(held_out.text_hash, map(str, range(n, tasks * documents, tasks))) for n in range(tasks))
    offers = [quota.offer(Counter(dict.fromkeys(one, length))) for one in hashes]
    assert len(held_out.choose(offers, tasks * documents * length)) == held_out.MOST_TOKENS // length


def test_a_second_attempt_does_only_what_the_first_left(tokenising, steps, tokenizer):
    source = tokenising.parts(TEXTS[:100], TEXTS[100:200])
    first = tokenising.documents(tokenizer, source, SMALL_SHARDS, fingerprint="same")
    journals = [AttemptFolder("same", attempt).journal for attempt in (1, 2)]
    steps.store.delete(f"{journals[0]}/tokenising/done/1")  # As if it had been killed in that task.
    second = tokenising.documents(tokenizer, source, SMALL_SHARDS, fingerprint="same", attempt=2)
    assert second.outputs["tokens"].digest == first.outputs["tokens"].digest
    assert list(steps.store.sizes(f"{journals[1]}/tokenising/done")) == ["1"]


def test_one_worker_gives_the_same_digest(tokenising, steps, tokenizer):
    source = tokenising.parts(TEXTS[:200], TEXTS[200:])
    inputs = [("tokenizer", tokenizer), ("documents", source)]
    context = steps.context(DOCUMENTS.workload, SMALL_SHARDS, DOCUMENTS.outputs, inputs, {"cpu": "1"})
    # Daft takes its number of threads once a process.
    program = """if True:
        import sys, pathlib
        from mathmill.api.step import StepDescription
        from mathmill.store import open_store
        from mathmill_workloads.runtime import attempt, context
        description, store = StepDescription.model_validate_json(sys.argv[1]), open_store(sys.argv[2])
        result = attempt.run_attempt(context.StepContext(description, store, pathlib.Path(sys.argv[3])))
        print(result.outputs["tokens"].digest, "transformers" in sys.modules)
    """
    arguments = [context.description.to_bytes(), steps.store.root, context.scratch]
    alone = subprocess.check_output([sys.executable, "-c", program, *arguments], text=True)
    together = tokenising.documents(tokenizer, source, SMALL_SHARDS)
    assert alone.split() == [together.outputs["tokens"].digest, "False"]

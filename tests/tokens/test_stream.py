import random
import threading

import numpy as np
import pytest

from mathmill.store.artifacts import DamagedArtifactError
from mathmill.store.folder import FolderStore
from mathmill_workloads.corpus.workspace import arrow_bytes
from mathmill_workloads.tokens.shards import HELD_OUT_FILE, INDEX_FILE, Index, table_of
from mathmill_workloads.tokens.stream import TokenStream


class CountingStore(FolderStore):
    def __init__(self, steps):
        super().__init__(steps.folder / "store")
        self.now, self.ahead = [], []

    def read(self, key, most_bytes=None):
        (self.ahead if threading.current_thread().daemon else self.now).append(key.rpartition("/")[2])
        return super().read(key, most_bytes)


def numbered(tokenising, shards, seed=0, held=()):
    """An artifact whose tokens count up from 0, and each shard's documents."""
    generator, start, contents = random.Random(seed), 0, {}
    for number in range(shards):
        lengths = [generator.randint(1, 30) for _ in range(generator.randint(1, 12))]
        tokens = np.arange(start, start := start + sum(lengths), dtype=np.uint16)
        contents[f"shard-{number}"] = np.split(tokens, np.cumsum(lengths)[:-1])
    index = Index(shards={name: sum(map(len, documents)) for name, documents in contents.items()})
    tables = contents | ({HELD_OUT_FILE: held} if held else {})
    files = {name: arrow_bytes(table_of(documents)) for name, documents in tables.items()}
    return tokenising.stored(files | {INDEX_FILE: index.to_bytes()}), contents


@pytest.mark.parametrize("shards", [1, 3, 8, 9, 30])
def test_each_epoch_is_a_new_order_of_whole_documents(tokenising, steps, shards):
    artifact, contents = numbered(tokenising, shards)
    stream = TokenStream(steps.store, artifact, 1)
    epochs = stream.read(0, 4 * stream.size).reshape(4, -1)
    for epoch in epochs:
        assert sorted(epoch) == list(range(stream.size))
        places = np.argsort(epoch)
        assert all((np.diff(places[one]) == 1).all() for documents in contents.values() for one in documents)
    other_seed = TokenStream(steps.store, artifact, 2).read(0, stream.size)
    assert len({tuple(epoch) for epoch in (*epochs, other_seed)}) == 5


@pytest.mark.parametrize("seed", range(12))
def test_any_cut_of_reads_gives_the_same_tokens(tokenising, steps, seed):
    generator = random.Random(seed)
    artifact, _ = numbered(tokenising, generator.randint(1, 30), seed)
    whole, stream = (
        TokenStream(steps.store, artifact, seed).read(0, 60_000),
        TokenStream(steps.store, artifact, seed),
    )
    start = generator.randrange(10_000)
    while start < 50_000:
        count = generator.choice([0, 1, 2, 129, generator.randrange(3000)])
        assert np.array_equal(stream.read(start, count), whole[start : start + count])
        start = max(0, start + count + generator.choice([-1, 0, -500, generator.randrange(3000)]))


def test_a_group_mixes_its_shards_and_each_epoch_has_other_groups(tokenising, steps):
    artifact, contents = numbered(tokenising, 32)
    owners = np.repeat(range(32), [sum(map(len, documents)) for documents in contents.values()])
    stream = TokenStream(steps.store, artifact, 0)
    first, second = (set(owners[stream.read(epoch * stream.size, 300)]) for epoch in (0, 1))
    assert 4 < len(first) <= 8
    assert first != second


def test_start_up_reads_no_shard_and_a_late_start_only_its_group(tokenising, steps):
    artifact, _ = numbered(tokenising, 40)
    stream = TokenStream(store := CountingStore(steps), artifact, 0)
    assert [name.rpartition(".listing")[0] or name for name in store.now][1:] == [INDEX_FILE]
    stream.read(10**9 * stream.size + stream.size // 2, 1)
    assert len(store.now) == 2 + 8
    assert len(store.ahead) <= 8


def test_overlapping_reads_fetch_each_shard_once_and_ahead(tokenising, steps):
    artifact, contents = numbered(tokenising, 40)
    stream = TokenStream(store := CountingStore(steps), artifact, 0)
    for start in range(stream.size - 1):
        stream.read(start, 2)
    assert len(store.now) == 2 + 8
    assert sorted(store.now[2:] + store.ahead[:32]) == sorted(contents)


def test_a_small_source_is_fetched_once_for_all_epochs(tokenising, steps):
    stream = TokenStream(store := CountingStore(steps), numbered(tokenising, 2)[0], 0)
    stream.read(5, 100 * stream.size)
    assert len(store.now + store.ahead) == 2 + 2


def test_a_changed_shard_is_refused_even_when_fetched_ahead(tokenising, steps):
    artifact, contents = numbered(tokenising, 16)
    TokenStream(store := CountingStore(steps), artifact, 0).read(0, 1)
    later = min(set(contents) - set(store.now))
    steps.store.write(f"{artifact.key}/{later}", b"other")
    stream = TokenStream(steps.store, artifact, 0)
    stream.read(0, 1)
    with pytest.raises(DamagedArtifactError, match=f"{later} is missing or has changed"):
        stream.read(0, stream.size)


def test_held_out_tokens_are_spread_and_ignore_the_seed(tokenising, steps):
    held = [np.full(length, number, np.uint16) for number, length in enumerate([9000, 10, 9000, 9000])]
    artifact, _ = numbered(tokenising, 1, held=held)
    first, second = (TokenStream(steps.store, artifact, seed) for seed in (0, 1))
    assert np.bincount(first.held_out(3010)).tolist() == [1000, 10, 1000, 1000]
    assert np.array_equal(first.held_out(100), second.held_out(100))
    assert np.array_equal(first.held_out(10**6), np.concatenate(held))
    assert len(first.held_out(0)) == 0

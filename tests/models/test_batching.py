import random
from collections import Counter

import pytest

from mathmill_workloads.models.batching import Example, deal
from mathmill_workloads.models.prefix_tree import PrefixTree
from mathmill_workloads.runtime.ranks import Ranks
from support import tiny


def groups():
    """A hard question's outputs are ten times as long as an easy one's."""
    chance = random.Random(0)

    def tokens(count):
        return tuple(chance.choices(range(1000), k=count))

    return [
        Example(prompt, tokens(chance.randint(typical // 2, typical)))
        for typical, prompt in [(typical, tokens(30)) for typical in (200, 150, 20, 30, 20, 60)]
        for _ in range(32)
    ]


def computed(part):
    return len(PrefixTree([one.inputs for one in part]))


@pytest.mark.parametrize("count", [2, 3, 8])
def test_ranks_get_like_numbers_of_tokens_and_few_groups_are_split(count):
    batch = groups()
    shares = [deal(batch, Ranks(index, count)) for index in range(count)]
    assert sorted(id(one) for share in shares for one in share) == sorted(map(id, batch))
    assert max(map(computed, shares)) < 1.08 * computed(batch) / count
    holders = Counter(prompt for share in shares for prompt in {one.prompt for one in share})
    assert holders.total() - len(holders) < count


def test_one_rank_keeps_the_order_and_spare_ranks_get_nothing():
    batch = groups()
    assert deal(batch, Ranks()) == batch
    assert [len(deal(batch[:2], Ranks(index, 4))) for index in range(4)] == [1, 1, 0, 0]
    assert deal([], Ranks(0, 2)) == []


def test_a_rank_cuts_its_share_into_as_many_like_parts_as_the_busiest(monkeypatch):
    batch, model = groups(), tiny.model()
    assert len(model.micro_batches(batch, 5000)) == 3
    monkeypatch.setattr(Ranks, "gather", lambda _, own: [own, 5])
    parts = model.micro_batches(batch, 5000, Ranks(0, 2))
    assert sum(map(len, parts)) == len(batch)
    assert len(parts) == 5
    assert max(map(computed, parts)) < 1.05 * computed(batch) / 5
    assert model.micro_batches([], 5000, Ranks(0, 2)) == []

"""Cuts a batch by the tokens that are computed: among ranks, and into micro-batches."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from mathmill_workloads.models.prefix_tree import Tokens, common_length
from mathmill_workloads.runtime.ranks import Ranks


@dataclass
class Example:
    prompt: Tokens
    completion: Tokens

    @property
    def inputs(self) -> Tokens:
        """The last token is only predicted, never read."""
        return self.prompt + self.completion[:-1]

    @property
    def members(self) -> Sequence["Example"]:
        """The sequences that its loss needs in one pass."""
        return (self,)


class Lineup[ExampleT: Example]:
    """Examples in an order that keeps like prefixes together, so that a cut loses little that is shared."""

    def __init__(self, examples: Sequence[ExampleT], *, shares_prefixes: bool = True) -> None:
        self._examples = sorted(examples, key=lambda example: example.inputs)
        inputs = [[member.inputs for member in example.members] for example in self._examples]
        self.longest = max((len(tokens) for members in inputs for tokens in members), default=0)

        def cost(members: list[Tokens], previous: Tokens) -> int:
            pairs = pairwise([previous, *members])
            added = (len(tokens) - common_length(before, tokens) for before, tokens in pairs)
            return sum(added) if shares_prefixes else self.longest * len(members)

        # What each costs at the start of a part, and after the one before.
        self._costs = [
            (cost(members, ()), cost(members, inputs[number - 1][0])) for number, members in enumerate(inputs)
        ]

    def within(self, budget: int) -> list[list[ExampleT]]:
        """Parts of at most `budget` tokens, unless one example has more."""
        parts: list[list[ExampleT]] = []
        used = 0
        for example, (alone, added) in zip(self._examples, self._costs, strict=True):
            used += added
            if not parts or used > budget:
                parts.append([])
                used = alone
            parts[-1].append(example)
        return parts

    def evenly(self, count: int) -> list[list[ExampleT]]:
        """At most `count` parts, the largest of which is as small as can be."""
        budgets = range(sum(alone for alone, _ in self._costs))
        return self.within(bisect_left(budgets, True, key=lambda budget: len(self.within(budget)) <= count))


def deal[ExampleT: Example](examples: Sequence[ExampleT], ranks: Ranks) -> Sequence[ExampleT]:
    """This rank's examples. Ranks get like numbers of computed tokens, and few groups are split."""
    if ranks.count == 1:
        return examples
    shares = Lineup(examples).evenly(ranks.count)
    return shares[ranks.index] if ranks.index < len(shares) else []

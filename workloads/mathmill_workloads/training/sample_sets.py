"""What fine-tuning draws its samples from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mathmill.api.base import Json
from mathmill.api.errors import InputError
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.tokens.samples import Samples


@dataclass
class Sample(Example):
    trained: Sequence[bool]
    """For each token of the completion. Later prompts and tool output are not."""


class SampleSets:
    """The samples of all the data sets that fit the context, under one numbering."""

    def __init__(self, context: StepContext, context_length: int) -> None:
        given = context.inputs("samples")
        self._sets = [Samples(one.folder) for one in given]
        self._firsts = np.cumsum([0, *(len(one.lengths) for one in self._sets)])
        lengths = np.concatenate([one.lengths for one in self._sets]).astype(np.int64)
        # A sample that was cut short would teach the model not to stop.
        self._fitting = np.flatnonzero(lengths <= context_length)
        self.lengths = lengths[self._fitting]
        self.trained_counts = np.concatenate([one.trained_counts for one in self._sets])[self._fitting]
        self.identity = [*(one.digest for one in given), len(self.lengths)]
        limit = f"longer than spec.contextLength ({context_length})"
        if len(self.lengths) == 0:
            raise InputError(f"every sample is {limit}: the shortest has {lengths.min()} tokens")
        if left_out := len(lengths) - len(self.lengths):
            context.warn("long", f"{left_out:,} of {len(lengths):,} samples are {limit}, and were left out")

    def used_in(self, state: Json) -> int:
        """A branch on other samples begins at their beginning."""
        return int(state["samplesUsed"]) if state["samples"] == self.identity else 0

    def __getitem__(self, number: int) -> Sample:
        index = self._fitting[number]
        owner = int(self._firsts.searchsorted(index, "right")) - 1
        tokens, trained = self._sets[owner][int(index - self._firsts[owner])]
        split = int(trained.argmax())
        return Sample(
            tuple(tokens[:split].tolist()), tuple(tokens[split:].tolist()), trained[split:].tolist()
        )

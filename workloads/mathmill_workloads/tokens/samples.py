"""A `samples` artifact: conversations end to end, as flat arrays that are mapped and never loaded."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The tokens' file is named for their type, as in `tokens.uint16`.
_TOKENS, _TRAINED, _COUNTS = "tokens", "trained.bool", "counts.int64"


class Sample(NamedTuple):
    tokens: NDArray[np.int64]
    trained: NDArray[np.bool_]
    """Whether the model learns to write each token."""


def append_samples(folder: Path, samples: Sequence[Sample], token_type: str) -> None:
    arrays = {
        f"{_TOKENS}.{token_type}": np.concatenate([one.tokens for one in samples]).astype(token_type),
        _TRAINED: np.concatenate([one.trained for one in samples]),
        _COUNTS: np.array([(len(one.tokens), np.count_nonzero(one.trained)) for one in samples], np.int64),
    }
    for name, array in arrays.items():
        with (folder / name).open("ab") as file:
            file.write(array.tobytes())


class Samples:
    def __init__(self, folder: Path) -> None:
        (tokens,) = folder.glob(f"{_TOKENS}.*")
        self._tokens, self._trained, counts = (
            np.asarray(np.memmap(file, file.suffix[1:], "r"))
            for file in (tokens, folder / _TRAINED, folder / _COUNTS)
        )
        self.lengths: NDArray[np.int64] = counts[0::2]
        self.trained_counts: NDArray[np.int64] = counts[1::2]
        self._ends = np.cumsum(self.lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> Sample:
        span = slice(self._ends[index] - self.lengths[index], self._ends[index])
        return Sample(self._tokens[span].astype(np.int64), self._trained[span].copy())

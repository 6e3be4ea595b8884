"""The step that tokenises solutions, and marks the tokens that the model should write."""

import json
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import InputError
from mathmill.api.generation import QUESTION
from mathmill.api.tokens import SolutionSettings
from mathmill_workloads.imports.solutions import SOLUTIONS_FILE
from mathmill_workloads.models.tokenizer import Messages, Tokenizer
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.tokens.marks import BACKEND_FILE, Marks
from mathmill_workloads.tokens.pieces import PieceEncoder
from mathmill_workloads.tokens.runs import in_runs
from mathmill_workloads.tokens.samples import Sample, Samples, append_samples
from mathmill_workloads.tokens.turns import Piece, RefusedError, Turns

BATCH_BYTES = 1 << 19


def run(context: StepContext) -> Metrics:
    dataset, output = context.input("solutions"), context.output("samples")
    prompt = context.settings(SolutionSettings).prompt or QUESTION
    encoder, rows = _RowEncoder(context.input("tokenizer").folder, prompt, dataset.label), 0
    file = dataset.folder / SOLUTIONS_FILE
    with file.open("rb") as lines:
        for batch in in_runs(lines, BATCH_BYTES, len):
            samples = encoder.encode([json.loads(line) for line in batch], rows + 1)
            append_samples(output, samples, encoder.marks.token_type)
            rows += len(batch)
            context.report_progress(lines.tell(), file.stat().st_size)
    if not rows:
        raise InputError(f"{dataset.label} holds no solutions")
    written = Samples(output)
    return {
        "samples": rows,
        "tokens": int(written.lengths.sum()),
        "trainedTokens": int(written.trained_counts.sum()),
        "longest": int(written.lengths.max()),
    }


class _RowEncoder:
    def __init__(self, folder: Path, prompt: str, label: str) -> None:
        self.marks, self._tokenizer = Marks.of(folder), Tokenizer(folder)
        assert self.marks.turn_end is not None, "the plan asks for a tokenizer for chat"
        self._turns = Turns(self._tokenizer, self.marks.turn_end)
        self._encoder = PieceEncoder(folder / BACKEND_FILE, self._turns)
        self._prompt, self._label = prompt, label

    def encode(self, rows: Sequence[Json], first_number: int) -> list[Sample]:
        conversations = [self._pieces(row, number) for number, row in enumerate(rows, first_number)]
        encoded, samples = iter(self._encoder.encode(list(chain.from_iterable(conversations)))), []
        for row, pieces in zip(rows, conversations, strict=True):
            parts = list(islice(encoded, len(pieces)))
            parts[0] = self._own_opening(row) or parts[0]
            is_trained = [piece.kind in ("written", "closing") for piece in pieces]
            trained = np.repeat(is_trained, [len(part) for part in parts])
            trained[0] = False
            samples.append(Sample(np.fromiter(chain.from_iterable(parts), np.int64), trained))
        return samples

    def _pieces(self, row: Json, number: int) -> list[Piece]:
        messages = self._messages(row)
        try:
            return list(self._turns.pieces(messages))
        except RefusedError as error:
            roles = ", ".join(message["role"] for message in messages[:8])
            start = next((one["content"][:60] for one in messages if one["role"] == "user"), "")
            raise InputError(f"{self._label}, row {number} ({roles}; asking {start!r}): {error}") from None

    def _messages(self, row: Json) -> Messages:
        escaped = self._turns.escaped
        if "messages" in row:
            return [message | {"content": escaped(message["content"])} for message in row["messages"]]
        return [
            {"role": "user", "content": self._prompt.replace(QUESTION, escaped(row["question"]))},
            {"role": "assistant", "content": escaped(row["solution"])},
        ]

    def _own_opening(self, row: Json) -> list[int] | None:
        """`encode_prompts` cuts its tokens around a question that spells a special one, so training must."""
        match row:
            case {"messages": [{"role": "user", "content": question}, {"role": "assistant"}, *_]}:
                prompt = QUESTION
            case {"question": question}:
                prompt = self._prompt
            case _:
                return None
        if not self._tokenizer.special.search(question):
            return None
        return list(self._tokenizer.encode_prompts([prompt], [question])[0])

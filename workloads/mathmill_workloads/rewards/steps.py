"""Cuts an output into reasoning steps, and finds the sampled token at which each ends."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise

from tokenizers.decoders import DecodeStream

from mathmill_workloads.models.prefix_tree import Tokens
from mathmill_workloads.models.tokenizer import Tokenizer

# A displayed formula or a block of code is never cut.
_WHOLE = (
    r"```.*?(?:```|\Z)|\$\$.*?(?:\$\$|\Z)|(?<!\\)\\\[.*?(?:\\\]|\Z)"
    r"|\\begin\{(?P<environment>(?!enumerate|itemize)[A-Za-z]+\*?)\}.*?(?:\\end\{(?P=environment)\}|\Z)"
)


def split_steps(text: str, separators: Sequence[str]) -> list[str]:
    """They join up to the text. There is at least one, and none is blank unless the text is."""
    any_separator = "|".join(map(re.escape, sorted(separators, key=len, reverse=True)))
    cuts, last = [0], len(text.rstrip())
    for found in re.finditer(rf"{_WHOLE}|(?P<end>{any_separator})(?:\s*\n)?", text, re.DOTALL):
        if found["end"] and found.end() < last and text[cuts[-1] : found.start()].strip():
            cuts.append(found.end())
    return [text[start:end] for start, end in pairwise([*cuts, len(text)])]


def aligned_steps(
    tokenizer: Tokenizer, tokens: Tokens, separators: Sequence[str]
) -> tuple[list[str], list[int]]:
    """An output's steps, and the place of each one's last token. The last step ends with the output."""
    (text,) = tokenizer.decode([tokens])
    steps, stream = split_steps(text, separators), DecodeStream(skip_special_tokens=False)
    backend, last = tokenizer.pretrained.backend_tokenizer, len(tokens) - 1

    def covers(place: int, length: int) -> bool:
        return tokenizer.decode([tokens[: place + 1]])[0].startswith(text[:length])

    ends: list[int] = []
    try:
        pieces = [stream.step(backend, token) or "" for token in tokens]
    except Exception:  # It has no narrower type. With byte fallback, a stray byte garbles those before it.
        for length in accumulate(map(len, steps[:-1])):
            ends.append(next((at for at in range(max(ends, default=0), last) if covers(at, length)), last))
        return steps, [*ends, last]
    lengths = list(accumulate(map(len, pieces)))
    for length in accumulate(map(len, steps[:-1])):
        end = min(bisect_left(lengths, length), last)
        # The stream holds back a token that ends inside a character, though it may complete the step.
        while end and not pieces[end - 1] and covers(end - 1, length):
            end -= 1
        ends.append(end)
    return steps, [*ends, last]

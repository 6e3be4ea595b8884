"""The lettered options of a multiple-choice question."""

import re
from functools import lru_cache
from itertools import pairwise

_LABEL = r"[(（]?([A-Z])[.．、:：)）]"
# Options that each have a line are surer than those that share one.
_LABELS = (re.compile(rf"^[ \t]*{_LABEL}", re.MULTILINE), re.compile(rf"(?<!\S){_LABEL}"))
_LETTERS = re.compile(r"(?:\(?[A-Z]\)?[ ,，、;]*+)+")


@lru_cache(maxsize=1024)
def options_of(question: str) -> dict[str, str]:
    """The text of each letter in the last run of labels A, B, and so on. Empty if there is no such run."""
    for pattern in _LABELS:
        runs: list[list[re.Match[str]]] = []
        for label in pattern.finditer(question):
            if label[1] == "A":
                runs.append([label])
            elif runs and ord(label[1]) == ord("A") + len(runs[-1]):
                runs[-1].append(label)
        if run := next((one for one in reversed(runs) if len(one) > 1), None):
            ends = [*(later.start() for _, later in pairwise(run)), len(question)]
            return {one[1]: question[one.end() : end].strip() for one, end in zip(run, ends, strict=True)}
    return {}


def as_letters(text: str, question: str) -> str | None:
    """`(D), A` as `AD`. None unless the text is only letters, each that of a different option."""
    letters = sorted(filter(str.isalpha, text)) if _LETTERS.fullmatch(text) else []
    is_valid = letters and len(options_of(question).keys() & letters) == len(letters)
    return "".join(letters) if is_valid else None

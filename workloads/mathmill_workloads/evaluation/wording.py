"""Texts as words, so that the same wording is found however it is spaced, cased or punctuated."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

# A question is looked for inside longer texts only if it has this many words of letters.
LEAST_WORDS = 8
_HAN = "\u3400-\u9fff"
# Signs and brackets stay, since (1+2)*3 and 1-2*3 are different questions. A Han character is a word.
_WORD = re.compile(rf"[^\W\d_{_HAN}]+|\d+(?:\.\d+)?!?|[^\s.,;:?!'\"`$‘’“”。、]")
# Copies of a question differ in these: the comma of 6,522 and the hyphen of 5-day.
_THOUSANDS_COMMA, _HYPHEN = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))"), re.compile(r"-(?<=\w-)(?=[a-z]{3})")


def words_in(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _WORD.findall(_HYPHEN.sub(" ", _THOUSANDS_COMMA.sub("", folded)))


def runs_of(words: Sequence[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(length)), strict=False)


def normalised(words: Iterable[str]) -> str:
    """With spaces at both ends, so that a part of it matches only whole words."""
    return f" {' '.join(words)} "


class QuestionFinder:
    def __init__(self, questions: Iterable[str]) -> None:
        self._questions: set[str] = set()
        self._by_opening: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for words in filter(None, map(words_in, questions)):
            self._questions.add(question := normalised(words))
            if sum(word.isalpha() for word in words) >= LEAST_WORDS:
                self._by_opening[tuple(words[:LEAST_WORDS])].add(question)

    def found_in(self, texts: Iterable[str]) -> set[str]:
        """The questions, normalised, that one of the texts is or holds."""
        found: set[str] = set()
        for words in map(words_in, texts):
            if (text := normalised(words)) in self._questions:
                found.add(text)
            for opening in self._by_opening.keys() & runs_of(words, LEAST_WORDS):
                found.update(question for question in self._by_opening[opening] if question in text)
        return found

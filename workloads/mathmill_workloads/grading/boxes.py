r"""Finds the \boxed{} answers of a text, in one pass."""

import re
from dataclasses import dataclass

_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])\s*+")
_BRACE = re.compile(r"\\[\\{}]|[{}]")
_UNBRACED_CONTENT = re.compile(r"(?:(?!\\[)\]]|\\boxed|\\fbox|[.,](?:\s|$))[^\s$。，])+")


@dataclass(frozen=True)
class Box:
    text: str
    start: int
    end: int
    inside: slice

    @property
    def content(self) -> str:
        # Cut on demand: copying every box of a deep nest would take quadratic time.
        return self.text[self.inside].strip()


def find_boxes(text: str) -> list[Box]:
    """Every box, in order of opening. One that never closes has no content."""
    commands = list(_BOX.finditer(text))
    if not commands:
        return []
    closers = _matching_braces(text, commands[0].end())
    boxes = []
    for command in commands:
        start, opener = command.span()
        if opener in closers:
            boxes.append(Box(text, start, closers[opener] + 1, slice(opener + 1, closers[opener])))
        elif not text.startswith("{", opener) and (bare := _UNBRACED_CONTENT.match(text, opener)):
            boxes.append(Box(text, start, bare.end(), slice(*bare.span())))
        else:
            boxes.append(Box(text, start, opener, slice(0, 0)))
    return boxes


def last_boxed(text: str) -> str | None:
    """The content of the last box; None if there is none, or the last is empty or never closes."""
    boxes = find_boxes(text)
    return (boxes[-1].content or None) if boxes else None


def _matching_braces(text: str, start: int) -> dict[int, int]:
    closers: dict[int, int] = {}
    openers: list[int] = []
    for brace in _BRACE.finditer(text, start):
        if brace[0] == "{":
            openers.append(brace.start())
        elif brace[0] == "}" and openers:
            closers[openers.pop()] = brace.start()
    return closers

"""Holds one Isar command to the lists of what is allowed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mathmill_workloads.proofs.allowed import ATTRIBUTES, METHOD_COMMANDS, METHODS
from mathmill_workloads.proofs.errors import Rejected
from mathmill_workloads.proofs.tokens import Token, tokenise

# Inside quotes, a formal comment or a control symbol can hold an antiquotation, which can run ML.
# An escape can spell any name, and Isabelle reads characters beyond ASCII as symbols.
_UNSAFE_IN_QUOTES = re.compile(r"\\<comment>|@\{|\\(?!<(?:[A-Za-z]+|\^b?su[bp]|\^esu[bp])>).?|[^ -~\t\r\n]")
_PAIRS = {"(": ")", "[": "]"}
_MOST_NESTING = 50


class UnknownMethod(Rejected):
    """A method that is not on the list."""


@dataclass(frozen=True, slots=True)
class _Group:
    text: str
    """The opening bracket."""
    items: list["Token | _Group"]


_Items = Sequence[Token | _Group]


def vet(command: Sequence[Token]) -> None:
    for token in command:
        if unsafe := _UNSAFE_IN_QUOTES.search(token.quoted or ""):
            raise Rejected(f"{unsafe.group()!r} is not allowed in a term")
    arguments = _grouped(command[1:])
    _vet_attributes(arguments)
    if command[0].text in METHOD_COMMANDS:
        _vet_methods(arguments)


def _grouped(tokens: Sequence[Token]) -> _Items:
    nest = [_Group("", [])]
    for token in tokens:
        if token.text in _PAIRS:
            nest.append(group := _Group(token.text, []))
            nest[-2].items.append(group)
            if len(nest) > _MOST_NESTING:
                raise Rejected("brackets are nested too deeply")
        elif token.text not in _PAIRS.values():
            nest[-1].items.append(token)
        elif _PAIRS.get(nest.pop().text) != token.text:
            raise Rejected(f"`{token.text}` closes nothing")
    if len(nest) > 1:
        raise Rejected(f"`{nest[-1].text}` is never closed")
    return nest[0].items


def _separated(items: _Items, *separators: str) -> Iterator[_Items]:
    cuts = [index for index, item in enumerate(items) if item.text in separators]
    for start, end in zip([-1, *cuts], [*cuts, len(items)], strict=True):
        if piece := items[start + 1 : end]:
            yield piece


def _vet_attributes(items: _Items) -> None:
    for group in (item for item in items if isinstance(item, _Group)):
        if group.text == "[":
            for name, *_ in _separated(group.items, ","):
                # A number restricts a method to that many goals.
                if name.text not in ATTRIBUTES and not name.text.isdigit():
                    shown = "[[...]]" if name.text == "[" else name.text
                    raise Rejected(f"the attribute `{shown}` is not allowed")
        _vet_attributes(group.items)


def _vet_methods(items: _Items) -> None:
    """Methods that have no arguments or are in parentheses, each perhaps with `+`, `?` or `[n]` after it."""
    for item in items:
        if isinstance(item, _Group):
            if item.text == "(":
                _vet_combination(item.items)
        elif item.text not in METHODS and item.text not in ("+", "?"):
            raise UnknownMethod(f"the method `{item.text}` is not allowed")


def _vet_combination(items: _Items) -> None:
    for call in _separated(items, ",", ";", "|"):
        _vet_methods(call if isinstance(call[0], _Group) else call[:1])
        if call[0].text == "use":
            _vet_used_method(call)


def _vet_used_method(call: _Items) -> None:
    """In `use facts in method`, the method may be quoted."""
    words = [item.text for item in call]
    for item in call[words.index("in") + 1 :] if "in" in words else []:
        if isinstance(item, _Group) or item.quoted is None:
            _vet_methods([item])
            continue
        if "(*" in item.quoted or re.search(r"\b(use|text|txt)\b", item.quoted):
            raise UnknownMethod("a quoted method may hold neither a comment nor `use`")
        inner = _grouped(list(tokenise(item.quoted)))
        _vet_attributes(inner)
        _vet_combination(inner)

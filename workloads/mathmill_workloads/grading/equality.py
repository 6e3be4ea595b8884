"""The rules of equality between a gold answer and a given one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, NoReturn

from mathmill_workloads.grading.notation import normalize, spelling
from mathmill_workloads.grading.shapes import (
    BRACKETED,
    Shape,
    as_point,
    as_union,
    members,
    separate_intervals,
    shape_of,
    split_outside_brackets,
    without_thousands_separators,
)
from mathmill_workloads.grading.units import split_letter_unit, split_unit, units_conflict
from mathmill_workloads.grading.values import is_constant, same_value, samples
from mathmill_workloads.grading.words import same_options, same_time, same_words

# Nothing longer is an answer. The bound keeps the cost of every rule below constant.
MAX_ANSWER_LENGTH = 1000

_NAME = re.compile(r"(?:\\?[a-zA-Z]+|\\text\{[^{}]*\})(?:_\{[^{}]*\})?(?:\^\{-1\})?(?: ?\([^()]*\))?")
_EQUALS = r"=|\\in(?![a-zA-Z])"
_INEQUALITY = re.compile(r"[<>]|\\[lgn]e(?![a-zA-Z])")
_RELATION = re.compile(f"{_EQUALS}|{_INEQUALITY.pattern}")
_SCALE = re.compile(r"(?:%|\\scale\{\d+\}) *$")


class Comparison(NamedTuple):
    gold: str
    answer: str
    # Whether 5%, 5 million and the miscalculation 2 + 2 = 5 may stand for the gold answer 5.
    lenient: bool = False


class _Undecided(Exception):
    pass


def decide(comparison: Comparison, symbolic: Callable[[str, str], bool]) -> bool:
    """Applies the rules, and asks `symbolic` about the parts that they leave open."""
    gold, answer, lenient = comparison
    if max(len(gold), len(answer)) > MAX_ANSWER_LENGTH:
        return gold.strip() == answer.strip()
    gold, answer = normalize(gold), normalize(answer)
    return bool(gold and answer) and _Rules(symbolic, lenient).equal(gold, answer)


def decide_cheaply(comparison: Comparison) -> bool | None:
    """None if the comparison needs symbolic algebra."""

    def give_up(gold: str, answer: str) -> NoReturn:
        raise _Undecided

    try:
        return decide(comparison, give_up)
    except (_Undecided, RecursionError):
        return None


@dataclass(frozen=True)
class _Rules:
    symbolic: Callable[[str, str], bool]
    lenient: bool

    def equal(self, gold: str, answer: str) -> bool:
        if spelling(gold) == spelling(answer):
            return True
        for rule in (same_options, same_time):
            if (verdict := rule(gold, answer)) is not None:
                return verdict
        gold_shape, answer_shape = shape_of(gold), shape_of(answer)
        if gold_shape.kind == answer_shape.kind == "single":
            return self._equal_singles(gold, answer)
        if (verdict := self._equal_parts(gold_shape, answer_shape)) is not None:
            return verdict
        return self._equal_statements(gold, answer)

    def _equal_parts(self, gold: Shape, answer: Shape) -> bool | None:
        if "union" in (gold.kind, answer.kind):
            gold, answer = as_union(gold), as_union(answer)
        elif {gold.kind, answer.kind} <= {"list", "()"}:
            gold, answer = as_point(gold), as_point(answer)
        kinds = {gold.kind, answer.kind}
        if kinds <= {"list", "set", "single"}:
            return self._equal_collections(gold, answer)
        if "union" in kinds and kinds <= BRACKETED | {"union"}:
            pieces = [separate_intervals(gold), separate_intervals(answer)]
            return self._equal_in_any_order(*pieces) if all(pieces) else None
        if len(kinds) == 1 or kinds <= {"blanks", "()", "list"} or kinds == {"matrix", "()"}:
            return len(gold.parts) == len(answer.parts) and all(map(self.equal, gold.parts, answer.parts))
        if "blanks" in kinds or kinds <= BRACKETED | {"set"} or _is_one_value(gold) or _is_one_value(answer):
            return False
        return None

    def _equal_collections(self, gold: Shape, answer: Shape) -> bool | None:
        if any(shape.kind == "single" and r"\{" in shape.parts[0] for shape in (gold, answer)):
            return None  # Such as x \in \{1, 2\}.
        if any(map(_INEQUALITY.search, gold.parts)) and any(map(_INEQUALITY.search, answer.parts)):
            return self._equal_in_any_order(gold.parts, answer.parts) or None
        wanted, given = members(gold), members(answer)
        # A repeated root may be written once, but 1, 1, 2 is not 1, 2, 2.
        if len(wanted) == len(given) and any(
            sum(self.equal(one, other) for other in given) < wanted.count(one) for one in wanted
        ):
            return False
        return self._equal_in_any_order(wanted, given)

    def _equal_in_any_order(self, gold: Sequence[str], answer: Sequence[str]) -> bool:
        return all(any(self.equal(g, a) for a in answer) for g in gold) and all(
            any(self.equal(g, a) for g in gold) for a in answer
        )

    def _equal_singles(self, gold: str, answer: str) -> bool:
        if _RELATION.search(f"{gold} {answer}"):
            return self._equal_statements(gold, answer)
        (gold_value, gold_unit), (value, unit) = split_unit(gold), split_unit(answer)
        if not unit and not re.search("[a-zA-Z]", gold_value.replace(r"\frac", "")):
            value, unit = split_letter_unit(answer, spaced=False)
        if not gold_unit and (unit or is_constant(value)):
            gold_value, gold_unit = split_letter_unit(gold, spaced=True)
        if gold_unit or unit:
            return not units_conflict(gold_unit, unit) and self.equal(gold_value, value)
        if (verdict := same_words(gold, answer)) is not None:
            return verdict
        return self._equal_expressions(*map(without_thousands_separators, (gold, answer)))

    def _equal_expressions(self, gold: str, answer: str) -> bool:
        (bare_gold, gold_scaled), (bare_answer, scaled) = _SCALE.subn("", gold), _SCALE.subn("", answer)
        # A gold answer's percent sign repeats what the question asked for, so it may be left out.
        if gold_scaled != scaled and (gold_scaled or self.lenient) and self.equal(bare_gold, bare_answer):
            return True
        verdict = same_value(gold, answer)
        return self.symbolic(gold, answer) if verdict is None else verdict

    def _equal_statements(self, gold: str, answer: str) -> bool:
        """Either may be a relation, such as `x = 5` for 5."""
        gold_sides, sides = (split_outside_brackets(text, _EQUALS) or (text,) for text in (gold, answer))
        if all(_INEQUALITY.findall(text) == [r"\ne"] for text in (gold, answer)):
            # math-verify raises on these, unless they are written alike.
            return self.symbolic(_INEQUALITY.sub("=", gold), _INEQUALITY.sub("=", answer))
        if not self.lenient and _contradicts_itself(sides):
            return False
        if len(gold_sides) == 1 and len(sides) > 1 and _states_one_value(answer):
            return self.equal(gold, sides[-1])
        if (samples(gold) and _INEQUALITY.search(answer)) or (samples(answer) and _INEQUALITY.search(gold)):
            return False
        assigns = len(gold_sides) > 1 and _states_one_value(gold) and _names_a_value(gold_sides[0])
        if assigns and (len(sides) == 1 or (sides[0] == gold_sides[0] and _states_one_value(answer))):
            return self.equal(gold_sides[-1], sides[-1])
        return self.symbolic(gold, answer)


def _is_one_value(shape: Shape) -> bool:
    return shape.kind == "single" and bool(samples(shape.parts[0]))


def _names_a_value(left_side: str) -> bool:
    return bool(_NAME.fullmatch(left_side)) or is_constant(left_side)


def _contradicts_itself(sides: Sequence[str]) -> bool:
    return any(same_value(*pair) is False for pair in pairwise(filter(is_constant, sides)))


def _states_one_value(equation: str) -> bool:
    return len(
        split_outside_brackets(without_thousands_separators(equation), "[,;]")
    ) == 1 and not _INEQUALITY.search(equation)

"""The ways in which files mark a step or a solution as good or bad."""

from mathmill.api.errors import InputError
from mathmill_workloads.imports.cells import is_blank, text_of, unpacked
from mathmill_workloads.imports.numbers import plain_if_number

_GOOD = ("true", "1", "+1", "+", "good", "correct", "yes")
_BAD = ("false", "0", "-1", "-", "bad", "incorrect", "no")
_VERDICTS = dict.fromkeys(_GOOD, True) | dict.fromkeys(_BAD, False)


class Marks:
    """Reads one column of one file. A `place` names the row and the column."""

    def __init__(self) -> None:
        self._first_places: dict[str, str] = {}

    def verdict(self, cell: object, place: str) -> bool | None:
        if not (mark := mark_of(cell, place)):
            return None
        if mark not in _VERDICTS:
            raise InputError(
                f"{place} holds {mark[:40]!r}, which is neither good nor bad. "
                "Write true or false, 1 or 0, + or -, or good or bad"
            )
        self._refuse_both(mark, "0", place, "0 may mean neutral. Write each as true or false")
        return _VERDICTS[mark]

    def verdicts(self, cell: object, place: str) -> list[bool]:
        if not isinstance(cell := unpacked(cell), list):
            if not (isinstance(cell, str) and is_blank(cell)) and mark_of(cell, place):
                raise InputError(
                    f"{place} must hold a list with a label for each step, such as [true, false]. "
                    "For one value a solution, set spec.fields.firstError or spec.fields.correct instead"
                )
            return []
        verdicts = [self.verdict(mark, place) for mark in cell]
        known = [verdict for verdict in verdicts if verdict is not None]
        if verdicts[: len(known)] != known:
            raise InputError(
                f"{place} has no label for step {verdicts.index(None)}, counting from 0, "
                "but has one for a later step. Fill it in, or end the list there"
            )
        return known

    def up_to_first_error(self, mark: str, steps: int, place: str) -> list[bool]:
        self._refuse_both(
            mark, "", place, "an empty cell may mean no error, or not known. Fill it in, or use a labels list"
        )
        if mark in ("", "-1"):
            return [True] * steps
        if mark not in map(str, range(steps)):
            raise InputError(
                f"{place} holds {mark[:40]}, but must be the first wrong step, from 0 to {steps - 1}, "
                "or -1 if none is wrong"
            )
        return [True] * int(mark) + [False]

    def _refuse_both(self, mark: str, rival: str, place: str, doubt: str) -> None:
        """Alone, `rival` means what -1 does. Beside it, it must mean something else."""
        if mark in ("-1", rival):
            self._first_places.setdefault(mark, place)
        if len(self._first_places) > 1:
            raise InputError(
                f"{self._first_places[rival]} holds {rival or 'nothing'}, and "
                f"{self._first_places['-1']} holds -1, so {doubt}"
            )


def mark_of(cell: object, place: str) -> str:
    return plain_if_number(text_of(cell, place, "a label")).casefold()

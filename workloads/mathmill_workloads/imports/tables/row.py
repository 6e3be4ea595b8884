"""What every format's reader yields."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from mathmill.api.errors import InputError

MAX_ROW_CHARACTERS = 1_000_000


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """The file, and the line or row."""
    columns: tuple[str, ...]
    cells: Sequence[object]
    has_semicolons: bool = False
    """Spreadsheets part cells with semicolons where the comma is the decimal mark."""

    def find(self, names: Sequence[str]) -> int | None:
        """The position of the first of these columns that the row has."""
        for name in names:
            found = positions(self.columns, name)
            if len(found) > 1:
                raise InputError(
                    f"{self.place}: {len(found)} columns are called {name!r}. Rename all but one"
                )
            if found:
                return found[0]
        return None


@lru_cache(maxsize=256)
def positions(columns: tuple[str, ...], name: str) -> tuple[int, ...]:
    """Where a column is. Case, spaces, hyphens and underscores count only to tell two columns apart."""
    alike = tuple(index for index, column in enumerate(columns) if _folded(column) == _folded(name))
    return tuple(index for index in alike if columns[index] == name) or alike


def too_long(place: str) -> InputError:
    return InputError(
        f"{place}: the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. "
        "Shorten it, or look for a quote that is never closed"
    )


def _folded(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())

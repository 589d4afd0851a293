"""What a dataset's columns hold, worked out once so that a spec can be checked without the rows."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Literal

from evenhand.errors import InvalidInput, listing
from evenhand.model import Model
from evenhand.tables.values import CURRENCY, UNIT, IfAny, Notation, could_be_thousands, fold

MAX_CHOICES = 12


class ValueCount(Model):
    value: str
    count: int


class Stray(Model):
    """A cell that is not a number, in a column that mostly holds numbers."""

    row: int
    value: str

    def complaint(self, column: str, unit: str = "", *, or_codes: bool = False) -> InvalidInput:
        if re.fullmatch(r"[+-]?[0-9.]+,[0-9]+", self.value) and not (unit or self._is_ambiguous):
            return InvalidInput(f"{self.note(column)} If that is a number, give decimal=comma.")
        if self._is_ambiguous:
            return InvalidInput(self.note(column))
        numbers = f"numbers in {unit}" if unit else "numbers"
        codes = " If its values are codes, list the column in `categorical`." if or_codes else ""
        return InvalidInput(
            f"Column {column!r} must hold {numbers}, but row {self.row:,} has {self.value[:80]!r}. "
            f"Correct that cell, or name its text in the upload's `missing`.{codes}"
        )

    @property
    def _is_ambiguous(self) -> bool:
        return could_be_thousands(re.sub(UNIT, "", self.value))

    def note(self, column: str) -> str:
        if self._is_ambiguous:
            return (
                f"Column {column!r} has {self.value!r} in row {self.row:,}, and nothing in the "
                "file tells whether that mark sets off decimals or thousands. To use the column as "
                "numbers, send the file with decimal=point or decimal=comma."
            )
        return (
            f"Column {column!r} mostly holds numbers, but row {self.row:,} has {self.value[:80]!r}."
        )


class ColumnProfile(Model):
    name: str
    type: Literal["integer", "number", "mixed", "boolean", "date", "text", "empty"]
    """`mixed` is mostly numbers, with some cells that are not."""
    missing: int
    distinct: int
    """Exact up to 5,000, or in up to four million rows. Otherwise a close estimate."""
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    values: list[ValueCount] | None = None
    """Every value, commonest first, where there are 200 or fewer."""
    markers: list[ValueCount] = []  # noqa: RUF012
    """The cells, other than empty ones, that were read as missing."""
    stray: Stray | None = None
    doubt: str | None = None
    """Why a column of dates cannot be used as dates."""
    unit: Annotated[str, IfAny] = ""
    """The currency or unit that its numbers are written with."""

    @property
    def is_numeric(self) -> bool:
        """True for `mixed` too, so that a stray word is reported and not made a category."""
        return self.type in ("integer", "number", "mixed")

    @property
    def is_quantity(self) -> bool:
        """Whether it is read as numbers when it is a feature, as dates are.

        A few values with a word for a unit are choices: there is no term of 47 months.
        """
        if self.unit.isalpha() and not re.fullmatch(CURRENCY, self.unit):
            return self.distinct > MAX_CHOICES
        return self.is_numeric or self.type == "date"


class Profile(Model):
    rows: int
    columns: list[ColumnProfile]
    notation: Notation = Notation()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> ColumnProfile:
        names = self.names
        return self.columns[names.index(find_column(name, names))]


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    return fold(name)


def find_column(name: str, names: Sequence[str]) -> str:
    """The table's own spelling of a column's name."""
    if name in names:
        return name
    spellings = {name_key(candidate): candidate for candidate in names}
    if name_key(name) in spellings:
        return spellings[name_key(name)]
    if (first := spellings.get(name_key(f"{name} (1)"))) is not None:
        raise InvalidInput(
            f"The file has several columns called {name!r}, and they differ. "
            f"Name one of them, such as {first!r}."
        )
    close = get_close_matches(name_key(name)[:200], spellings, n=1)
    hint = f" Did you mean {spellings[close[0]]!r}?" if close else ""
    raise InvalidInput(
        f"There is no column {name[:200]!r}.{hint} The columns are {listing(names, most=30)}."
    )

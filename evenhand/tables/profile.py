"""What a dataset's columns hold, worked out once so that a spec can be checked without the rows."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Literal

import numpy as np
import polars as pl

from evenhand.errors import InvalidInput, listing
from evenhand.model import Model
from evenhand.tables.columns import read_categories, read_ids, read_numbers
from evenhand.tables.values import Notation

LISTED_VALUES = 200


class ValueCount(Model):
    value: str
    count: int


class Stray(Model):
    """A cell that is not a number, in a column that mostly holds numbers."""

    row: int
    value: str

    def complaint(self, column: str) -> InvalidInput:
        return InvalidInput(
            f"Column {column!r} must hold numbers, but row {self.row:,} has {self.value[:80]!r}. "
            "Correct that cell, name its text in the upload's `missing`, "
            "or list the column in `categorical` if its values are codes."
        )


class ColumnProfile(Model):
    name: str
    type: Literal["integer", "number", "mixed", "boolean", "date", "text", "empty"]
    """`mixed` is mostly numbers, with some cells that are not."""
    missing: int
    distinct: int
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    values: list[ValueCount] | None = None
    """Every value, commonest first, where there are 200 or fewer."""
    stray: Stray | None = None

    @property
    def is_numeric(self) -> bool:
        """True for `mixed` too, so that a stray word is reported and not made a category."""
        return self.type in ("integer", "number", "mixed")


class Profile(Model):
    rows: int
    columns: list[ColumnProfile]
    notation: Notation = Notation()

    def column(self, name: str) -> ColumnProfile:
        names = [column.name for column in self.columns]
        return self.columns[names.index(find_column(name, names))]


def name_key(name: str) -> str:
    return name.strip().lower()


def find_column(name: str, names: Sequence[str]) -> str:
    """The table's own spelling of a column's name."""
    if name in names:
        return name
    spellings = {name_key(candidate): candidate for candidate in names}
    if name_key(name) in spellings:
        return spellings[name_key(name)]
    close = get_close_matches(name_key(name), spellings, n=1)
    hint = f" Did you mean {spellings[close[0]]!r}?" if close else ""
    raise InvalidInput(
        f"There is no column {name!r}.{hint} The columns are {listing(names, most=30)}."
    )


def profile_columns(columns: Iterable[pl.Series], rows: int, notation: Notation) -> Profile:
    profiles = [profile_column(cells, notation) for cells in columns]
    return Profile(rows=rows, columns=profiles, notation=notation)


def profile_column(cells: pl.Series, notation: Notation) -> ColumnProfile:
    keys = read_ids(cells, notation)
    missing, distinct = keys.null_count(), keys.drop_nulls().n_unique()
    profile = ColumnProfile(name=cells.name, type="text", missing=missing, distinct=distinct)
    if distinct <= LISTED_VALUES:
        categories = read_categories(cells, notation)
        profile.values = [
            ValueCount(value=categories.names[code], count=int(categories.counts[code]))
            for code in np.argsort(-categories.counts, kind="stable")
        ]
    if distinct == 0:
        profile.type = "empty"
    elif cells.dtype == pl.Boolean:
        profile.type = "boolean"
    elif cells.dtype.is_temporal():
        profile.type = "date"
    else:
        numbers, strays = read_numbers(cells, notation)
        numbers = numbers[np.isfinite(numbers)]
        if len(numbers) > len(strays):
            profile.type = "integer" if (numbers == np.rint(numbers)).all() else "number"
            profile.min, profile.max = float(numbers.min()), float(numbers.max())
            profile.mean = float(numbers.mean())
            if len(strays):
                profile.type = "mixed"
                profile.stray = Stray(row=int(strays[0]) + 1, value=str(cells[int(strays[0])]))
    return profile

"""Between a column's cells, which stay as they came, and arrays."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.limits import enforce
from evenhand.tables.values import Notation, key_order, spelling, value_key

MISSING = -1
UNSEEN = -2


@dataclass(frozen=True)
class Categories:
    """A column as codes into its k distinct values, which are in sorted order."""

    codes: NDArray[np.int32]  # (n,), MISSING where there is no value
    keys: list[str]  # (k,), see `value_key`
    names: list[str]  # (k,), the commonest spelling
    counts: NDArray[np.int64]  # (k,)

    def recode(self, names: Sequence[str]) -> NDArray[np.int32]:
        """Codes into another list of values, such as a plan's: MISSING, UNSEEN or a position."""
        position = {value_key(name): code for code, name in enumerate(names)}
        lookup = [position.get(key, UNSEEN) for key in self.keys]
        return np.array([*lookup, MISSING], dtype=np.int32)[self.codes]


def read_categories(cells: pl.Series, notation: Notation) -> Categories:
    distinct = cells.drop_nulls().unique()
    enforce(
        "max_categories",
        len(distinct),
        what=f"Distinct values in column {cells.name!r}",
        advice="It looks like an id or a measurement, not a category.",
    )
    absent = len(distinct)
    positions = (
        cells.cast(pl.String)
        .cast(pl.Enum(distinct.cast(pl.String)))
        .to_physical()
        .cast(pl.Int32)
        .fill_null(absent)
        .to_numpy()
    )
    values = distinct.to_list()
    # A typed NaN is missing whatever the markers are.
    value_keys = [notation.key(value) if value == value else "" for value in values]
    spellings: dict[str, Counter[str]] = {}
    for value, key, count in zip(values, value_keys, np.bincount(positions), strict=False):
        if key not in notation.missing_keys:
            name = spelling(value)
            # A name must lead back to its key in any notation.
            spellings.setdefault(key, Counter())[name if value_key(name) == key else key] += count
    keys = sorted(spellings, key=key_order)
    code_of = {key: code for code, key in enumerate(keys)}
    lookup = np.array([*(code_of.get(key, MISSING) for key in value_keys), MISSING], np.int32)
    return Categories(
        codes=lookup[positions],
        keys=keys,
        names=[max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in keys],
        counts=np.array([spellings[key].total() for key in keys], dtype=np.int64),
    )


def read_numbers(
    cells: pl.Series, notation: Notation
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The numbers, NaN where there is none, and the positions of cells that are not numbers."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        numbers = cells.cast(pl.Float64).to_numpy(writable=True)
        strays = np.flatnonzero(np.isinf(numbers))
    else:
        text = cells.cast(pl.String).str.strip_chars()
        pointed = text
        if notation.decimal_mark == ",":
            # Here a full stop may mark thousands, so it must not pass as a decimal point.
            pointed = text.str.replace_many([",", "."], [".", ","])
        numbers = pointed.cast(pl.Float64, strict=False).to_numpy(writable=True)
        strays = np.flatnonzero(~np.isfinite(numbers))
        if len(strays):
            words = text.gather(strays).str.to_lowercase().fill_null("")
            numbers[strays] = np.nan
            strays = strays[~words.is_in(list(notation.missing_keys)).to_numpy()]
    for key in notation.missing_keys:
        is_word, number, _ = key_order(key)
        if not is_word:
            numbers[numbers == number] = np.nan
    return numbers, strays


def write_numbers(
    cells: pl.Series, numbers: NDArray[np.float64], notation: Notation, *, whole: bool
) -> pl.Series:
    new = pl.Series(cells.name, numbers, nan_to_null=True)
    if whole and not cells.dtype.is_float():
        new = new.cast(pl.Int64)
    if cells.dtype.is_float():
        new = new.cast(cells.dtype)
    elif not cells.dtype.is_numeric():
        new = new.cast(pl.String)
        if notation.decimal_mark == ",":
            new = new.str.replace(".", ",", literal=True)
    return new.fill_null(cells.cast(new.dtype)) if new.has_nulls() else new


def write_categories(
    cells: pl.Series, codes: NDArray[np.integer], names: Sequence[str]
) -> pl.Series:
    choices = pl.Series(cells.name, names, dtype=pl.String)
    if cells.dtype == pl.Boolean and {value_key(name) for name in names} <= {"true", "false"}:
        choices = choices.str.to_lowercase() == "true"
    elif cells.dtype.is_numeric():
        typed = choices.cast(cells.dtype, strict=False)
        choices = choices if typed.has_nulls() else typed
    new = choices.gather(np.maximum(codes, 0))
    return new.zip_with(pl.Series(codes >= 0), cells.cast(new.dtype))


def read_ids(cells: pl.Series, notation: Notation) -> pl.Series:
    """Each cell's `value_key`, null where it is missing, for a column of mostly distinct values."""
    keys = cells.cast(pl.String)
    if not cells.dtype.is_integer():
        keys = keys.str.strip_chars().str.to_lowercase()
        keys = keys.str.replace(r"^0+([0-9]+)$", "${1}")
        unusual = keys.str.contains(r"^[+-][0-9]+$|^[+-]?[0-9]*([.,][0-9]*|[0-9.,]+e[+-][0-9]+)$")
        if unusual.any():
            positions = unusual.arg_true()
            keys = keys.scatter(positions, [notation.key(key) for key in keys.gather(positions)])
    return keys.set(keys.is_in(list(notation.missing_keys)).fill_null(False), None)

"""Between a column's cells, which stay as they came, and arrays.

A short column is read in Python. A long one follows the same Python rules, once for each distinct
cell that needs them.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.limits import enforce
from evenhand.tables.codes import FEW_CELLS, Factorized, count_codes, factorize, recode_in_place
from evenhand.tables.values import (
    CURRENCY,
    EITHER_WAY,
    Notation,
    json_text,
    key_order,
    spelling,
    value_key,
)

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
        return np.array([*lookup, MISSING], dtype=np.int32).take(self.codes)


def concat(pieces: Iterable[pl.Series]) -> pl.Series:
    """With no call into Polars for one piece."""
    first, *more = pieces
    return pl.concat([first, *more]) if more else first


def evenly(cells: pl.Series, most: int) -> pl.Series:
    """A sample from all along the column."""
    return cells if len(cells) <= most else cells.gather_every(len(cells) // most + 1)


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as text: bytes in hexadecimal, lists and structures as JSON."""
    dtype = cells.dtype
    if dtype == pl.String:
        return cells
    if dtype == pl.Binary:
        return cells.bin.encode("hex")
    if dtype == pl.Duration:
        return cells.dt.to_string()
    if dtype == pl.Time:
        return cells.dt.to_string("%H:%M:%S%.f")
    if isinstance(dtype, pl.Datetime):
        return cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if dtype.is_nested():
        return pl.Series(cells.name, map(json_text, cells.to_list()), pl.String)
    return cells.cast(pl.String)


def plain(cells: pl.Series) -> pl.Series:
    """The column as integers, Float64, booleans or text, which are all that the readers know."""
    dtype = cells.dtype
    if isinstance(dtype, pl.String | pl.Float64 | pl.Boolean) or dtype.is_integer():
        return cells
    # By way of text, so that a narrow 0.1 stays 0.1 and does not pass a cut at 0.1.
    return cells.cast(pl.String).cast(pl.Float64) if dtype.is_float() else as_text(cells)


def own_notation(dtype: pl.DataType, notation: Notation) -> Notation:
    """A Decimal's text has a point, whatever the file's text cells have."""
    return Notation(missing=notation.missing) if dtype.is_decimal() else notation


def merge_spellings(
    counts: Iterable[tuple[Any, int]], notation: Notation
) -> dict[str, tuple[str, int]]:
    """By key, in sorted order: each value's commonest spelling and its count. None is missing."""
    spellings: dict[str, dict[str, int]] = {}
    for value, count in counts:
        key = notation.key(value)
        if count and key not in notation.missing_keys:
            name = spelling(value)
            # A name must lead back to its key in any notation.
            name = name if value_key(name) == key else key
            seen = spellings.setdefault(key, {})
            seen[name] = seen.get(name, 0) + count
    return {
        key: (max(sorted(seen), key=seen.__getitem__), sum(seen.values()))
        for key, seen in sorted(spellings.items(), key=lambda item: key_order(item[0]))
    }


def read_categories(
    name: str, pieces: Iterable[Factorized], size: int, notation: Notation, limit: str
) -> Categories:
    """`pieces` are one column's `size` cells, in order. `limit` names that on distinct values."""
    codes = np.empty(size, dtype=np.int32)
    counts: dict[Any, int] = {}
    parts: list[tuple[slice, list[Any]]] = []
    start = 0
    for positions, values in pieces:
        tally = count_codes(positions, len(values)).tolist()
        for value, count in zip(values, tally, strict=True):
            counts[value] = counts.get(value, 0) + count
        enforce(
            limit,
            len(counts) - (None in counts),
            what=f"Distinct values in column {name!r}",
            advice="It looks like an id or a measurement, not a category.",
        )
        parts.append((slice(start, start := start + len(positions)), values))
        codes[parts[-1][0]] = positions
    merged = merge_spellings(counts.items(), notation)
    code_of_key = {key: code for code, key in enumerate(merged)}
    code_of = {value: code_of_key.get(notation.key(value), MISSING) for value in counts}
    for rows, values in parts:
        recode_in_place(codes[rows], np.array([code_of[value] for value in values], np.int32))
    return Categories(
        codes=codes,
        keys=list(merged),
        names=[name for name, _ in merged.values()],
        counts=np.array([count for _, count in merged.values()], dtype=np.int64),
    )


def read_numbers(
    cells: pl.Series, notation: Notation, unit: str = ""
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The numbers, NaN where there is none, and the positions of cells that are not numbers."""
    notation, cells = own_notation(cells.dtype, notation), plain(cells)
    if unit:
        return _read_amounts(cells, notation, unit)
    # Until the end, infinity stands for any cell that is not a finite number.
    if cells.dtype == pl.Int64 and not cells.has_nulls():
        # One copy, where a cast and then a writable array would make two.
        numbers = cells.to_numpy().astype(np.float64)
    elif cells.dtype != pl.String:
        numbers = cells.cast(pl.Float64).to_numpy(writable=True)
    elif len(cells) <= FEW_CELLS:
        numbers = np.array([_number(text, notation) for text in cells.to_list()], np.float64)
    else:
        numbers = _plain_numbers(cells, notation)
        unread = np.flatnonzero(~np.isfinite(numbers))
        if len(unread) > cells.null_count():
            positions, texts = factorize(cells.gather(unread))
            numbers[unread] = np.array([_number(text, notation) for text in texts])[positions]
    strays = np.isinf(numbers).nonzero()[0]
    numbers[strays] = np.nan
    for marker in notation.missing_numbers:
        numbers[numbers == marker] = np.nan
    return numbers, strays


def _read_amounts(
    cells: pl.Series, notation: Notation, unit: str
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    is_known = ~read_missing(cells, notation)
    has_unit = np.zeros_like(is_known)
    if cells.dtype == pl.String:
        token = pl.escape_regex(unit) + "s?"
        bare = cells.str.replace(rf"^\s*([-+\u2212(]?)\s*{token}\s*|\s*{token}(\)?)\s*$", "$1$2")
        has_unit = bare.ne_missing(cells).to_numpy()
        cells = bare.str.replace(r"^\((.+)\)\s*$", "-$1")  # as accountants write a loss
    numbers, _ = read_numbers(cells, notation.beside(unit).but(missing=()))
    # A bare 0.5 among percentages could be either of two numbers. A bare sum of money cannot.
    is_clear = has_unit | (numbers == 0) | bool(re.fullmatch(CURRENCY, unit))
    numbers[~(is_known & is_clear)] = np.nan
    return numbers, np.flatnonzero(is_known & np.isnan(numbers))


def _number(text: str | None, notation: Notation) -> float:
    if text is None:
        return math.nan
    number = notation.number(text)
    if number is None:
        return math.nan if notation.is_missing(text) else math.inf
    return number


def _plain_numbers(text: pl.Series, notation: Notation) -> NDArray[np.float64]:
    """The numbers that are written with no thousands and beyond doubt, and NaN for the rest."""
    pointed = text.str.replace(",", ".", literal=True) if notation.decimal_mark == "," else text
    parsed = pointed.cast(pl.Float64, strict=False)
    if parsed.null_count() > text.null_count() + len(text) // 10:
        parsed = pointed.str.strip_chars().cast(pl.Float64, strict=False)
    numbers = parsed.to_numpy(writable=True)
    if notation.decimal_mark == "," or "." in notation.doubtful_marks:
        marks = "[.,]" if "," in notation.doubtful_marks else r"\."
        doubtful = text.str.contains(rf"^\s*{EITHER_WAY.replace('[.,]', marks)}\s*$")
        numbers[doubtful.fill_null(False).to_numpy()] = np.nan
    return numbers


def read_ids(cells: pl.Series, notation: Notation) -> pl.Series:
    """Each cell's `value_key`, null where it is missing, for a column of mostly distinct values."""
    notation, cells = own_notation(cells.dtype, notation), plain(cells)
    if len(cells) <= FEW_CELLS:
        return _keys(cells.name, cells.to_list(), notation)
    keys = cells.cast(pl.String)
    if cells.dtype == pl.String:
        whole = cells.cast(pl.Int64, strict=False)
        keys = whole.cast(pl.String).zip_with(whole.is_not_null(), keys.str.to_lowercase())
        # All but printable ASCII with single spaces inside it, and all that may be a number.
        unusual = keys.str.contains(
            r"[^ -~]|^ | $|  |^[+0-][0-9]{18,}$|^[+-]?[0-9]*[., '][0-9., ']*(e[+-][0-9]+)?$"
            r"|^[+-]?[0-9]+e[+-][0-9]+$"
        )
    elif cells.dtype.is_float():
        keys = keys.str.strip_suffix(".0")
        unusual = keys.str.contains(r"[eN]|^-0$")
    else:
        unusual = pl.Series([False])
    if unusual.any():
        places = unusual.arg_true()
        positions, values = factorize(cells.gather(places))
        keys = keys.scatter(places, _keys(cells.name, values, notation).gather(positions))
    if cells.dtype == pl.String or notation.missing_numbers:
        keys = keys.set(keys.is_in(list(notation.missing_keys)).fill_null(False), None)
    return keys


def _keys(name: str, values: list[Any], notation: Notation) -> pl.Series:
    keys = [None if notation.is_missing(value) else notation.key(value) for value in values]
    return pl.Series(name, keys, pl.String)


def read_missing(cells: pl.Series, notation: Notation) -> NDArray[np.bool_]:
    if cells.dtype.is_numeric():
        numbers, infinite = read_numbers(cells, notation)
        numbers[infinite] = 0
        return np.isnan(numbers)
    cells = plain(cells)
    if len(cells) > FEW_CELLS and cells.head(2_000).n_unique() > 1_000:
        return read_ids(cells, notation).is_null().to_numpy(writable=True)
    positions, values = factorize(cells)
    is_missing = [notation.is_missing(value) for value in values]
    return np.array(is_missing, np.bool_).take(positions)

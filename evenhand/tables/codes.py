"""Columns as small whole numbers, and counting those."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

# A call into Polars costs about 100 microseconds before it does any work.
FEW_CELLS = 64
# Up to here, to compare a column with each value is quicker than to hash or to index by it.
FEW_VALUES = 6
_SLICE = 1 << 16

Factorized = tuple[NDArray[np.integer], list[Any]]


def factorize(cells: pl.Series) -> Factorized:
    """(n,) positions into the distinct values of a plain column, which may include None."""
    if len(cells) <= FEW_CELLS:
        places: dict[Any, int] = {}
        positions = [places.setdefault(value, len(places)) for value in cells.to_list()]
        return np.array(positions, dtype=np.intp), list(places)
    if cells.dtype in (pl.String, pl.Boolean) or cells.dtype.is_integer():
        distinct = cells.head(2_000).unique().drop_nulls()
        if len(distinct) <= FEW_VALUES and (compared := _compared(cells, distinct)) is not None:
            return compared, [None, *distinct.to_list()]
    if cells.dtype == pl.String:
        seen = pl.Categories.random()  # this column's own, which last as long as `coded`
        coded = cells.cast(pl.Categorical(seen))
        codes, distinct = coded.to_physical(), seen.to_series()
    else:
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
        distinct = cells.drop_nulls().unique()
        numbered = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
        codes = cells.replace_strict(distinct, numbered, default=None, return_dtype=pl.Int32)
    narrow = np.min_scalar_type(len(distinct))
    return codes.fill_null(len(distinct)).to_numpy().astype(narrow), [*distinct.to_list(), None]


def _compared(cells: pl.Series, values: pl.Series) -> NDArray[np.uint8] | None:
    """(n,) places among the values, from 1, and 0 for null. None if a cell is none of them."""
    places = np.zeros(len(cells), dtype=np.uint8)
    for place, value in enumerate(values, 1):
        places += cells.eq_missing(value).to_numpy().view(np.uint8) * np.uint8(place)
    return places if np.count_nonzero(places) == cells.count() else None


def count_codes(codes: NDArray[np.integer], size: int) -> NDArray[np.int64]:
    """(size,) how often each code occurs. Unlike `bincount`, it makes no wide copy of them all."""
    if len(codes) <= _SLICE:
        return np.bincount(codes, minlength=size)
    if size <= FEW_VALUES + 1:
        return np.array([np.count_nonzero(codes == code) for code in range(size)])
    step = max(_SLICE, size)
    counts = np.zeros(size, dtype=np.int64)
    for start in range(0, len(codes), step):
        counts += np.bincount(codes[start : start + step], minlength=size)
    return counts


def recode_in_place(codes: NDArray[np.int32], lookup: NDArray[np.int32]) -> None:
    for start in range(0, len(codes), _SLICE):
        part = codes[start : start + _SLICE]
        part[:] = lookup.take(part)

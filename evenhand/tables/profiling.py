"""A profile, gathered a slice of rows at a time in bounded memory."""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.tables.columns import (
    as_text,
    merge_spellings,
    own_notation,
    plain,
    read_ids,
    read_numbers,
)
from evenhand.tables.dates import DateFault, parse_dates
from evenhand.tables.profile import ColumnProfile, Profile, Stray, ValueCount
from evenhand.tables.values import Notation, spelling

LISTED_VALUES = 200
SLICE_ROWS = 250_000
SLICE_CELLS = 4_000_000
EXACT_DISTINCT = 1_000_000

# Up to here each distinct cell is kept and counted. It leaves room for several spellings of each
# listed value, and for years of daily dates.
_COUNTED_CELLS = 5_000
# Such as $1,200 or 12% or (3.5): a column of these must not pass for one of categories.
_NEARLY_NUMBER = (
    r"^[\s\p{Sc}(+-]*(?:[0-9]*|[0-9]{1,3}(?:[.,\s][0-9]{3})+)[.,]?[0-9]+[\s\p{Sc}%)-]*$|^-?inf$"
)


def profile_frame(
    frame: pl.LazyFrame, notation: Notation, *, known: Sequence[ColumnProfile] = ()
) -> Profile:
    """The `known` columns are not read again."""
    names = frame.collect_schema().names()
    columns = {column.name: column for column in known}
    unknown = [place for place, name in enumerate(names) if name not in columns]
    rows = frame.select(pl.len()).collect().item()
    step = max(SLICE_CELLS // max(min(rows, SLICE_ROWS), 1), 1)
    for first in range(0, len(unknown), step):
        some = frame.select(pl.nth(unknown[first : first + step]))
        tallies = [_Tally(cells, notation) for cells in pl.DataFrame(schema=some.collect_schema())]
        with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
            for start in range(0, rows, SLICE_ROWS):
                list(threads.map(_Tally.add, tallies, some.slice(start, SLICE_ROWS).collect()))
        columns |= {tally.name: tally.profile() for tally in tallies}
    return Profile(rows=rows, columns=[columns[name] for name in names], notation=notation)


def profile_column(cells: pl.Series, notation: Notation) -> ColumnProfile:
    tally = _Tally(cells, notation)
    tally.add(cells)
    return tally.profile()


class _Distinct:
    """Counts distinct hashes. Past a million it keeps the smallest, whose spacing tells."""

    def __init__(self) -> None:
        self.kept = np.empty(0, dtype=np.uint64)

    def add(self, values: pl.Series) -> None:
        hashes = values.drop_nulls().hash().to_numpy()
        # Polars' hash of a number is not even enough to count by.
        hashes = (hashes ^ (hashes >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
        hashes = (hashes ^ (hashes >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        if len(self.kept) > EXACT_DISTINCT:
            hashes = hashes[hashes < self.kept[-1]]
        if len(hashes):
            merged = np.sort(np.concatenate([self.kept, np.sort(hashes)]), kind="stable")
            self.kept = merged[np.append(True, merged[1:] != merged[:-1])][: EXACT_DISTINCT + 1]

    def count(self) -> int:
        if len(self.kept) <= EXACT_DISTINCT:
            return len(self.kept)
        return round(EXACT_DISTINCT * 2.0**64 / float(self.kept[-1]))


class _Tally:
    """One column's running counts."""

    def __init__(self, cells: pl.Series, notation: Notation) -> None:
        self.name, self.dtype = cells.name, cells.dtype
        self.notation = own_notation(cells, notation)
        self.rows = 0
        # While cells are few: how often each occurs, and its first row.
        self.counts: Counter[Any] = Counter()
        self.first_rows: dict[Any, int] = {}  # in order of arrival
        self.is_counting = True
        self.distinct = _Distinct()
        self.missing = self.numbers = self.strays = self.nearly = 0
        self.markers: Counter[str] = Counter()
        self.low, self.high, self.mean, self.is_whole = math.inf, -math.inf, 0.0, True
        self.stray: Stray | None = None

    def add(self, cells: pl.Series) -> None:
        cells = plain(cells)
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        if self.is_counting:
            self._count(cells)
        if not self.is_counting:
            rows = np.arange(self.rows, self.rows + len(cells))
            self._measure(cells, np.ones(len(cells), np.int64), rows)
        self.rows += len(cells)

    def _count(self, cells: pl.Series) -> None:
        # A look at the start spares counting a column of ids.
        start = cells.head(2 * _COUNTED_CELLS)
        if len(start) > _COUNTED_CELLS and start.n_unique() > _COUNTED_CELLS:
            cells = start
        found = cells.alias("cell").value_counts()
        counts = dict(found.head(_COUNTED_CELLS + 1).rows())
        if not counts.keys() <= self.first_rows.keys():
            rows = cells.arg_unique().head(_COUNTED_CELLS + 1)
            for cell, row in zip(cells.gather(rows).to_list(), rows.to_list(), strict=True):
                self.first_rows.setdefault(cell, self.rows + row)
        if len(self.first_rows) > _COUNTED_CELLS:
            self.is_counting = False
            self._measure_counted()
        else:
            self.counts.update(counts)

    def _measure_counted(self) -> None:
        if self.counts:
            dtype = plain(pl.Series(dtype=self.dtype)).dtype
            cells = [cell for cell in self.first_rows if cell in self.counts]
            self._measure(
                pl.Series(cells, dtype=dtype),
                np.array([self.counts[cell] for cell in cells]),
                np.array([self.first_rows[cell] for cell in cells]),
            )

    def _measure(
        self, cells: pl.Series, counts: NDArray[np.int64], rows: NDArray[np.int64]
    ) -> None:
        """Take in plain cells, each with its count (n,) and its first row (n,)."""
        is_typed = cells.dtype != pl.String and not self.notation.missing_numbers
        keys = cells if is_typed else read_ids(cells, self.notation)
        self.distinct.add(keys)
        is_missing = keys.is_null().to_numpy()
        self.missing += int(counts[is_missing].sum())
        if keys.null_count() > cells.null_count():
            marked = np.flatnonzero(is_missing & cells.is_not_null().to_numpy())
            found = pl.DataFrame({"cell": cells.gather(marked), "count": counts[marked]})
            for cell, count in found.group_by("cell").sum().rows():
                self.markers[spelling(cell)] += count
        if cells.dtype == pl.String:
            # Cells with a word in them need no closer look.
            is_word = (
                cells.str.contains(r"[A-DF-Za-df-z]|[eE].*[eE]|^[eE]").fill_null(False).to_numpy()
            )
            words = np.flatnonzero(is_word & ~is_missing)
            self._add_strays(cells, counts, rows, words)
            if is_word.any():
                cells, counts, rows = cells.filter(~is_word), counts[~is_word], rows[~is_word]
        numbers, strays = read_numbers(cells, self.notation)
        self._add_strays(cells, counts, rows, strays)
        if len(strays):
            is_nearly = as_text(cells.gather(strays)).str.contains(_NEARLY_NUMBER).to_numpy()
            self.nearly += int(counts[strays[is_nearly]].sum())
        known = ~np.isnan(numbers)
        if known.any():
            self._add_numbers(numbers[known], counts[known])

    def _add_strays(
        self,
        cells: pl.Series,
        counts: NDArray[np.int64],
        rows: NDArray[np.int64],
        places: NDArray[np.intp],
    ) -> None:
        self.strays += int(counts[places].sum())
        if len(places) and (self.stray is None or rows[places[0]] < self.stray.row):
            value = spelling(cells[int(places[0])])[:200]
            self.stray = Stray(row=int(rows[places[0]]) + 1, value=value)

    def _add_numbers(self, numbers: NDArray[np.float64], counts: NDArray[np.int64]) -> None:
        before = self.numbers
        self.numbers += int(counts.sum())
        self.low, self.high = min(self.low, numbers.min()), max(self.high, numbers.max())
        # Shares come first, since a sum of huge numbers would overflow.
        self.mean = self.mean * (before / self.numbers) + (numbers * (counts / self.numbers)).sum()
        self.is_whole = self.is_whole and bool((numbers == np.rint(numbers)).all())

    def profile(self) -> ColumnProfile:
        if self.is_counting:
            self._measure_counted()
        profile = ColumnProfile(
            name=self.name,
            type="text",
            missing=self.missing,
            distinct=min(self.distinct.count(), self.rows - self.missing),
            markers=[ValueCount(value=v, count=n) for v, n in sorted(self.markers.items()) if v],
        )
        if self.is_counting and profile.distinct <= LISTED_VALUES:
            merged = merge_spellings(self.counts.items(), self.notation).values()
            commonest = sorted(merged, key=lambda entry: -entry[1])
            profile.values = [ValueCount(value=name, count=count) for name, count in commonest]
        if profile.distinct == 0:
            profile.type = "empty"
        elif profile.values and {v.value.lower() for v in profile.values} <= {"true", "false"}:
            profile.type = "boolean"
        elif self.numbers + self.nearly > self.strays - self.nearly:
            profile.type = "mixed" if self.strays else "integer" if self.is_whole else "number"
            profile.stray = self.stray
            if self.numbers:
                profile.min, profile.max = float(self.low), float(self.high)
                profile.mean = float(min(max(self.mean, self.low), self.high))
        elif self.dtype in (pl.Date, pl.Datetime):
            profile.type = "date"
        else:
            self._look_for_dates(profile)
        return profile

    def _look_for_dates(self, profile: ColumnProfile) -> None:
        """By the first few thousand distinct cells. `Table.dates` reads them all."""
        notation = self.notation
        cells = (str(c) for c in self.first_rows if notation.key(c) not in notation.missing_keys)
        try:
            if parse_dates(cells, notation.date_order):
                profile.type = "date"
        except DateFault as fault:
            if fault.is_ambiguous:
                profile.type = "date"
                if self.is_counting:
                    profile.doubt = fault.describe(self.name, self.first_rows[fault.text] + 1)

"""A profile, gathered a piece of a column at a time in bounded memory."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import PrivateAttr, SerializerFunctionWrapHandler, model_serializer

from evenhand.tables import columns, dates
from evenhand.tables.codes import FEW_CELLS, count_codes
from evenhand.tables.columns import plain, read_numbers
from evenhand.tables.profile import ColumnProfile, Profile, Stray, ValueCount, find_column
from evenhand.tables.source import Source
from evenhand.tables.values import CURRENCY, UNIT, Notation, spelling

LISTED_VALUES = 200
HASHED_ROWS = 4_000_000
# Up to here each distinct cell is read just once. It leaves room for several spellings of each
# listed value, and for years of daily dates.
COUNTED_CELLS = 5_000

# Such as $1,200 or 12% or (3.5): a column of these must not pass for one of categories.
_NEARLY_NUMBER = (
    r"^[\s\p{Sc}(+-]*(?:[0-9]*|[0-9]{1,3}(?:[.,\s][0-9]{3})+)[.,]?[0-9]+[\s\p{Sc}%)-]*$|^-?inf$"
)
_WORD = r"[A-DF-Za-df-z]|[eE].*[eE]|^[eE]|[0-9][-/:][0-9]"
_DIGITS = r"[-+\u2212(]?[0-9.,][0-9.,'\s]*"
# Only these stand before a number: `h1` and `week 2` are names.
_AMOUNT = re.compile(rf"[-+\u2212(]?({CURRENCY}|%)\s*{_DIGITS}\)?|{_DIGITS}({UNIT})\)?")


def profile_frame(
    frame: pl.LazyFrame | pl.DataFrame, notation: Notation, *, known: Sequence[ColumnProfile] = ()
) -> Profile:
    """The `known` columns are not read again."""
    source, found = Source(frame), {column.name: column for column in known}
    unknown = [name for name in source.names if name not in found]
    # Each thread holds a piece of a column.
    with ThreadPoolExecutor(min(pl.thread_pool_size(), 4)) as threads:
        profiled = threads.map(partial(profile_column, source, notation), unknown)
    found |= zip(unknown, profiled, strict=True)
    in_order = [found[name] for name in source.names]
    return Profile(rows=source.height, columns=in_order, notation=notation.but(styles=None))


class LazyProfile(Profile):
    """Profiles each column when it is first asked for."""

    _source: Source = PrivateAttr()
    _found: dict[str, ColumnProfile] = PrivateAttr(default_factory=dict)

    @classmethod
    def of(cls, source: Source, notation: Notation) -> Self:
        profile = cls(rows=source.height, columns=[], notation=notation)
        profile._source = source
        del profile.columns
        return profile

    @property
    def names(self) -> list[str]:
        return self._source.names

    def column(self, name: str) -> ColumnProfile:
        source, found = self._source, self._found
        name = find_column(name, source.names)
        if name not in found:
            if source.is_short and _has_few_words(next(source.pieces(name))):
                source.factorize(name)  # one pass serves its profile and its categories
            found[name] = profile_column(source, self.notation, name)
        return found[name]

    @model_serializer(mode="wrap")
    def _whole(self, serialise: SerializerFunctionWrapHandler) -> Any:
        return serialise(Profile(rows=self.rows, columns=self.columns, notation=self.notation))

    def __getattr__(self, name: str) -> Any:
        if name == "columns":
            return [self.column(column) for column in self._source.names]
        return super().__getattr__(name)  # type: ignore[misc]


def _has_few_words(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and cells.head(500).n_unique() <= FEW_CELLS


def profile_column(source: Source, notation: Notation, name: str) -> ColumnProfile:
    pieces, rows = partial(source.pieces, name), source.height
    head, counts = _count(source, name)
    notation = columns.own_notation(head.dtype, notation)
    sample = plain(columns.evenly(head.drop_nulls(), 100))
    texts = [c for c in sample.to_list() if isinstance(c, str) and not notation.is_missing(c)]

    def tally(unit: str) -> _Tally:
        found = _Tally(notation, unit, rows // (HASHED_ROWS + 1) + 1 if counts is None else 1)
        for cells in pieces() if counts is None else [head]:
            found.add(plain(cells), np.ones(len(cells), int) if counts is None else counts)
        return found

    found = tally(_find_unit(texts))
    if found.strays and found.unit.isalpha():
        found = tally("")  # "1 year" to "10+ years" are categories
    profile = found.profile(name, rows)
    if counts is not None and profile.distinct <= LISTED_VALUES:
        pairs = zip(plain(head).to_list(), counts.tolist(), strict=True)
        merged = sorted(columns.merge_spellings(pairs, notation).values(), key=lambda v: -v[1])
        profile.values = [ValueCount(value=value, count=count) for value, count in merged]
    if profile.values and {entry.value.lower() for entry in profile.values} <= {"true", "false"}:
        profile.type, profile.min, profile.max, profile.mean = "boolean", None, None, None
    elif profile.type == "mixed":
        faults = ((cells, _strays(plain(cells), notation, found.unit)) for cells in pieces())
        row, value = _first_fault(faults, notation)
        profile.stray = Stray(row=row, value=value)
    elif profile.type == "text" and head.dtype in (pl.Date, pl.Datetime):
        profile.type = "date"
    elif profile.type == "text" and dates.are_dates(texts):
        profile.type = "date"
        style = None if counts is None else dates.find_date_spelling([head], notation.date_order)
        if style and len(dates.read_dates(head, notation, style)[1]):
            faults = ((cells, dates.read_dates(cells, notation, style)[1]) for cells in pieces())
            profile.doubt = dates.describe_fault(name, *_first_fault(faults, notation), notation)
    return profile


def _count(source: Source, name: str) -> tuple[pl.Series, NDArray[np.int64] | None]:
    """A column's distinct cells and their counts if they are few, and else a piece of it."""
    if name in source.factors and source.dtype(name) == pl.String:
        positions, values = source.factors[name]
        if len(values) <= FEW_CELLS:
            order = sorted(range(len(values)), key=lambda at: values[at] or "")
            cells = pl.Series([values[at] for at in order], dtype=pl.String)
            return cells, count_codes(positions, len(values))[order]
    counted = None
    for cells in source.pieces(name):
        cells = (columns.as_text(cells) if cells.dtype.is_nested() else cells).alias("cell")
        # A look at the start spares counting a column of ids.
        if len(cells) > 100_000 and cells.head(2 * COUNTED_CELLS).n_unique() > COUNTED_CELLS:
            return cells, None
        more = cells.value_counts()
        counted = more if counted is None else pl.concat([counted, more]).group_by("cell").sum()
        if len(counted) > COUNTED_CELLS:
            return cells, None
    assert counted is not None
    distinct, counts = counted.sort("cell")  # so that sums do not vary from run to run
    return distinct, counts.to_numpy().astype(np.int64)


def _find_unit(texts: Sequence[str]) -> str:
    """The unit that most of these cells have, if any, without the s of a plural."""
    matches = [_AMOUNT.fullmatch(text.strip()) for text in texts]
    units = Counter((match[1] or match[2]).removesuffix("s") for match in matches if match)
    return max(units, key=units.__getitem__) if units.total() > len(texts) / 2 else ""


def _strays(cells: pl.Series, notation: Notation, unit: str) -> NDArray[np.intp]:
    """Among numbers, `true` is a stray too."""
    is_flag = columns.as_text(cells).str.contains("(?i)true|false").fill_null(False).to_numpy()
    flags = np.flatnonzero(is_flag & ~columns.read_missing(cells, notation))
    return np.union1d(read_numbers(cells, notation, unit)[1], flags)


def _first_fault(
    faults: Iterable[tuple[pl.Series, NDArray[np.intp]]], notation: Notation
) -> tuple[int, str]:
    """Its row's number and its text."""
    start = 0
    for cells, places in faults:
        if len(places):
            place = int(places[0])
            return notation.row_number(start + place), spelling(plain(cells)[place])[:200]
        start += len(cells)
    raise AssertionError("A fault was counted, so some cell has it.")


def _hashes(keys: pl.Series) -> NDArray[np.uint64]:
    """A whole number has one hash, whether its piece of the column holds it as text or not."""
    if keys.dtype != pl.String or not (whole := keys.cast(pl.Int64, strict=False)).count():
        return keys.hash().to_numpy()
    return whole.hash().zip_with(whole.is_not_null(), keys.hash()).to_numpy()


class _Tally:
    """One column's running counts. Of its distinct values, one in `thinning` is kept."""

    def __init__(self, notation: Notation, unit: str, thinning: int) -> None:
        self.notation, self.unit, self.thinning = notation, unit, thinning
        self.hashes: list[NDArray[np.uint64]] = []
        self.missing = self.numbers = self.strays = self.nearly = 0
        self.markers: Counter[str] = Counter()
        self.low, self.high, self.mean, self.is_whole = math.inf, -math.inf, 0.0, True

    def add(self, cells: pl.Series, counts: NDArray[np.int64]) -> None:
        """Take in plain cells, each with its count."""
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        elif cells.dtype == pl.String and len(cells) > COUNTED_CELLS:
            whole = cells.cast(pl.Int64, strict=False)  # ids such as 000123
            cells = whole if whole.count() == cells.count() else cells
        is_typed = cells.dtype != pl.String and not self.notation.missing_numbers
        keys = cells if is_typed else columns.read_ids(cells, self.notation)
        hashes = _hashes(keys.drop_nulls())
        self.hashes.append(hashes[hashes <= (2**64 - 1) // self.thinning])
        is_missing = keys.is_null().to_numpy()
        self.missing += int(counts[is_missing].sum())
        if keys.null_count() > cells.null_count():
            marked = np.flatnonzero(is_missing & cells.is_not_null().to_numpy())
            found = pl.DataFrame({"cell": cells.gather(marked), "count": counts[marked]})
            for cell, count in found.group_by("cell").sum().rows():
                self.markers[spelling(cell)] += count
        if cells.dtype == pl.String and not self.unit:
            # Cells with a word or a date in them need no closer look.
            is_word = is_missing | cells.str.contains(_WORD).fill_null(False).to_numpy()
            self.strays += int(counts[is_word & ~is_missing].sum())
            if is_word.all():
                return
            cells, counts = cells.filter(~is_word), counts[~is_word]
        numbers, strays = read_numbers(cells, self.notation, self.unit)
        if len(strays):
            self.strays += int(counts[strays].sum())
            is_nearly = columns.as_text(cells.gather(strays)).str.contains(_NEARLY_NUMBER)
            self.nearly += int(counts[strays[is_nearly.to_numpy()]].sum())
        if (gaps := np.isnan(numbers)).any():
            numbers, counts = numbers[~gaps], counts[~gaps]
        if len(numbers):
            before, self.numbers = self.numbers, self.numbers + int(counts.sum())
            self.low, self.high = min(self.low, numbers.min()), max(self.high, numbers.max())
            # Shares come first, since a sum of huge numbers would overflow.
            self.mean *= before / self.numbers
            self.mean += (numbers * (counts / self.numbers)).sum()
            self.is_whole &= bool((numbers == np.rint(numbers)).all())

    def profile(self, name: str, rows: int) -> ColumnProfile:
        distinct = pl.Series(np.concatenate(self.hashes)).n_unique() * self.thinning
        profile = ColumnProfile(
            name=name,
            type="text" if distinct else "empty",
            missing=self.missing,
            distinct=min(distinct, rows - self.missing),
            markers=[ValueCount(value=v, count=n) for v, n in sorted(self.markers.items()) if v],
        )
        if self.numbers + self.nearly > self.strays - self.nearly:
            profile.type = "mixed" if self.strays else "integer" if self.is_whole else "number"
            profile.unit = self.unit
            if self.numbers:
                profile.min, profile.max = float(self.low), float(self.high)
                profile.mean = float(min(max(self.mean, self.low), self.high))
        return profile

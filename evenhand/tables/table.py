"""A dataset's rows, or some of them, read a column at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.errors import InvalidInput, listing
from evenhand.model import Model
from evenhand.tables import columns, writing
from evenhand.tables.codes import Factorized, factorize
from evenhand.tables.columns import Categories, concat
from evenhand.tables.dates import as_days, describe_fault, find_date_spelling, read_dates
from evenhand.tables.fields import require_values, wanted_days
from evenhand.tables.markers import MARKERS, allows_markers, marker_limit, refuse_markers
from evenhand.tables.profile import ColumnProfile, Profile, Stray, find_column, name_key
from evenhand.tables.profiling import LazyProfile
from evenhand.tables.ranges import Range
from evenhand.tables.source import Source
from evenhand.tables.values import BLANK, Notation, Style, Value, spelling, value_keys

BATCH_CELLS = 4_000_000
_PLAIN = Style()


class Rows(Model):
    """`used` and the `excluded` counts add up to `total`. Rows are never weighted here."""

    total: int
    used: int
    excluded: dict[str, int]
    """Rows left out, by reason."""

    @property
    def unusable(self) -> int:
        """Those left out for any reason but the user's own filter."""
        return sum(count for reason, count in self.excluded.items() if reason != "where")


@dataclass(frozen=True, eq=False)
class Table:
    """An unchanging view of n rows. Column names match whatever their case and padding."""

    source: pl.DataFrame | Path
    notation: Notation = field(default_factory=Notation)
    stored_profile: Profile | None = None
    refuses_markers: bool = True
    """Whether a number such as -999, far from its column, is an error."""
    row_seeds: NDArray[np.uint64] | None = None
    """Set if each of the source's rows is a batch of its own, with this seed."""
    _kept: NDArray[np.bool_] | None = None  # over the source's rows
    _excluded: Mapping[str, int] = field(default_factory=dict)
    _first_row: int = 0
    _all: Source = Source(pl.DataFrame())  # noqa: RUF009
    _categories: dict[str, Categories] = field(default_factory=dict, init=False)
    _numbers: dict[str, NDArray[np.float64]] = field(default_factory=dict, init=False)
    _blanked: dict[tuple[str, ...], "Table"] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self._all.rows is not self.source:
            object.__setattr__(self, "_all", Source(self.source))

    @classmethod
    def open(cls, parquet: Path, profile: Profile) -> "Table":
        return cls(parquet, profile.notation, profile)

    @property
    def names(self) -> list[str]:
        return self._all.names

    @cached_property
    def profile(self) -> Profile:
        """Of the whole source, whichever rows this view keeps."""
        return self.stored_profile or LazyProfile.of(self._all, self.notation)

    @cached_property
    def height(self) -> int:
        return self._all.height if self._kept is None else int(np.count_nonzero(self._kept))

    @property
    def rows(self) -> Rows:
        total = self.height + sum(self._excluded.values())
        return Rows(total=total, used=self.height, excluded=dict(self._excluded))

    @property
    def row_numbers(self) -> NDArray[np.int64]:
        """(n,) each row's place in the dataset, from 0."""
        if self._kept is None:
            return np.arange(self._first_row, self._first_row + self.height)
        return np.flatnonzero(self._kept) + self._first_row

    def row_number(self, place: SupportsIndex) -> int:
        """What a message calls the view's row at `place`: its number in the user's program."""
        return self.notation.row_number(self.row_numbers[place])

    def name(self, column: str) -> str:
        return find_column(column, self.names)

    def describe(self, column: str) -> ColumnProfile:
        return self.profile.column(column)

    def cells(self, column: str) -> pl.Series:
        """The column as it came."""
        return concat(self._pieces(column))

    def frame(self) -> pl.DataFrame:
        """Every column as it came. Use `batches` where the table may be large."""
        frame = self._all.scan().collect() if isinstance(self.source, Path) else self.source
        return frame if self._kept is None else frame.filter(pl.Series(self._kept))

    def numbers(self, column: str) -> NDArray[np.float64]:
        """(n,) NaN where missing, and a date as days since 1970. Any other cell is an error."""
        style = self._style_to_read(column)
        if style.date_format:
            numbers = as_days(self._dates(column, style))
        else:
            numbers = self._read(
                column,
                lambda cells: columns.read_numbers(cells, self.notation, style.unit),
                lambda name, row, text: Stray(row=row, value=text).complaint(name, style.unit),
            )
        if style.marker_limit and self.refuses_markers and not allows_markers(self.notation):
            refuse_markers(self.name(column), numbers, style.marker_limit)
        if self.notation.styles and self._all.dtype(self.name(column)) == pl.String:
            self._numbers[column] = numbers.copy()  # a plan's batch, which may be written next
        return numbers

    def dates(self, column: str) -> NDArray[np.datetime64]:
        """(n,) in microseconds and UTC, NaT where missing. Any other cell is an error."""
        style = self._style_to_read(column)
        return self._dates(column, style).astype("datetime64[us]")

    def style(self, column: str) -> Style:
        """As the notation has it, or else as the whole source shows it."""
        style = self._style_to_read(column)
        if self.notation.styles is not None or not (
            style.date_format or self.describe(column).is_numeric
        ):
            return style
        if self._all.dtype(name := self.name(column)).is_integer():
            return Style(decimals=0, least_decimals=0, marker_limit=style.marker_limit)
        if style.date_format:
            return writing.find_date_style(self._all.pieces(name), self.notation, style)
        return writing.find_number_style(self._all.pieces(name), self.notation, style)

    def settled_notation(self, names: Sequence[str]) -> Notation:
        """With these columns' styles, so that no cell of a batch depends on its neighbours."""
        styles = {name_key(name): self.style(name) for name in names}
        return self.notation.but(styles=styles, bare_columns=(), headings={}, row_shifts=())

    def categories(self, column: str, limit: str = "max_categories") -> Categories:
        """Only the values that occur in this view."""
        name = self.name(column)
        if name in self._categories:
            return self._categories[name]
        pieces: Iterable[Factorized]
        if name in self._all.factors or (self._kept is None and self._all.is_short):
            positions, values = self._all.factorize(name)
            pieces = [(positions if self._kept is None else positions[self._kept], values)]
        else:
            pieces = (factorize(columns.plain(cells)) for cells in self._pieces(name))
        notation = columns.own_notation(self._all.dtype(name), self.notation)
        self._categories[name] = columns.read_categories(name, pieces, self.height, notation, limit)
        return self._categories[name]

    def forget_categories(self) -> None:
        """Free the codes that `categories` keeps. They are read again when next asked for."""
        self._categories.clear()

    def is_missing(self, column: str) -> NDArray[np.bool_]:
        return np.concatenate(
            [columns.read_missing(c, self.notation) for c in self._pieces(column)]
        )

    def ids(self, column: str) -> pl.Series:
        """(n,) text that is the same for one id in any spelling or file format."""
        # A file's decimal mark depends on its other rows, and an id must not.
        notation = Notation(missing=self.notation.missing, doubtful_marks="")
        ids = concat(columns.read_ids(cells, notation) for cells in self._pieces(column))
        if ids.has_nulls():
            row = self.row_number(ids.is_null().arg_true()[0])
            raise InvalidInput(f"Column {ids.name!r} identifies rows, but row {row:,} has no id.")
        return ids

    def write_numbers(
        self, column: str, numbers: NDArray[np.float64], *, whole: bool, exact: bool = False
    ) -> pl.Series:
        """The column with new numbers or dates, in its own type and style.

        NaN, or the number that a cell has, leaves it as it came. Unless `exact`, the others are
        rounded to the column's decimals, if it has any. The type depends on `whole` and not on the
        numbers, so that all batches agree.
        """
        cells, style = self.cells(column), self.style(column)
        rounded = numbers.round(style.decimals) if style.decimals and not exact else numbers
        is_new, is_text = ~np.isnan(numbers), not cells.dtype.is_numeric()
        if self._keeps_cells and (is_text or rounded is not numbers):
            old = self._numbers[column] if column in self._numbers else self.numbers(column)
            if rounded is not numbers:
                rounded = np.where(old == numbers, old, rounded)
            if is_text:
                is_new &= old != rounded
        if style.date_format:
            new = writing.dates_like(cells, rounded, self.notation, style)
        else:
            new = writing.numbers_like(cells, rounded, self.notation, style, whole=whole)
        return writing.merge(is_new, new, cells)

    def write_categories(
        self, column: str, codes: NDArray[np.integer], names: Sequence[str]
    ) -> pl.Series:
        """The column with `names[codes]`. A negative code, or the cell's own, keeps a cell."""
        cells, is_new = self.cells(column), codes >= 0
        if self._keeps_cells and cells.dtype == pl.String:
            is_new &= codes != self.categories(column).recode(names)
        new = writing.categories_like(cells, np.maximum(codes, 0), names, self.notation)
        new = writing.merge(is_new, new, cells)
        return new.cast(cells.dtype) if cells.dtype == pl.Categorical else new

    def spell(self, column: str, number: float) -> str:
        """One number or date as the column would write it."""
        blank = pl.DataFrame({column: [None]}, {column: pl.String})
        table = Table(blank, self.settled_notation([column]))
        return str(table.write_numbers(column, np.array([number], float), whole=False)[0])

    def blanking(self, values: Sequence[Value]) -> "Table":
        """The view, with these values read as missing too."""
        if (missing := (*self.notation.missing, *map(str, values))) not in self._blanked:
            self._blanked[missing] = replace(
                self, notation=self.notation.but(missing=missing), stored_profile=self.profile
            )
        return self._blanked[missing]

    def without(self, dropped: NDArray[np.bool_], reason: str) -> "Table":
        """The view less the rows where `dropped` (n,) is true, counted under `reason`."""
        count = int(np.count_nonzero(dropped))
        if count == 0:
            return self
        kept = ~dropped
        if self._kept is not None:
            kept = self._kept.copy()
            kept[self._kept] = ~dropped
        excluded = {**self._excluded, reason: self._excluded.get(reason, 0) + count}
        return replace(self, stored_profile=self.profile, _kept=kept, _excluded=excluded)

    def where(self, wanted: Mapping[str, Sequence[Value | None] | Range]) -> "Table":
        """The rows whose cell in each named column is listed, or in range. None is a blank."""
        if not wanted:
            return self
        kept = np.ones(self.height, dtype=np.bool_)
        for column, values in wanted.items():
            if not isinstance(values, Range):
                kept &= self._has_any(column, values)
        # Ranges read only the rows that the lists keep, so a list can leave out a stray word.
        listed = self.without(~kept, "where")
        inside = np.ones(listed.height, dtype=np.bool_)
        for column, span in wanted.items():
            if isinstance(span, Range) and listed.height:
                cells = listed.dates(column) if span.of_dates else listed.numbers(column)
                inside &= span.holds(cells)
        if not inside.any():
            raise InvalidInput("No row meets all the conditions in `where`.")
        return listed.without(~inside, "where")

    def batches(self, rows: int | None = None) -> Iterator["Table"]:
        """The view in pieces that fit in memory, which keep their row numbers."""
        rows = rows or max(1, BATCH_CELLS // len(self.names))
        for start in range(0, self._all.height, rows):
            kept = None if self._kept is None else self._kept[start : start + rows]
            if kept is None or kept.any():
                frame = self._all.scan().slice(start, rows).collect()
                yield replace(
                    self, source=frame, _kept=kept, _excluded={}, _first_row=self._first_row + start
                )

    @property
    def _keeps_cells(self) -> bool:
        """A plan of format 1 has no styles, and writes every cell anew."""
        return self.notation.styles != {}

    def _has_any(self, column: str, values: Sequence[Value | None]) -> NDArray[np.bool_]:
        if (keys := value_keys(values)) == {BLANK}:
            return self.is_missing(column)
        if wanted := wanted_days(self.describe(column), values):
            days = self.dates(column).astype("datetime64[D]")
            if absent := [str(day) for day in wanted if not (days == day).any()]:
                raise InvalidInput(f"Column {column!r} has no date {listing(absent)}.")
            return np.asarray(np.isin(days, wanted) | (np.isnat(days) & (BLANK in keys)))
        categories = self.categories(column, "max_strata")
        require_values(column, values, categories.names)
        return np.array([key in keys for key in (*categories.keys, BLANK)])[categories.codes]

    def _style_to_read(self, column: str) -> Style:
        if self.notation.styles is not None:
            return self.notation.styles.get(name_key(column), _PLAIN)
        found = self.describe(column)
        pieces, lowest = self._all.pieces(found.name), found.min
        if found.type == "date":
            return find_date_spelling(pieces, self.notation.date_order)
        if lowest in MARKERS and not allows_markers(self.notation):
            read = (columns.read_numbers(cells, self.notation, found.unit)[0] for cells in pieces)
            lowest = min(np.nanmin(part[~np.isin(part, MARKERS)], initial=0) for part in read)
        return Style(unit=found.unit, marker_limit=marker_limit(lowest or 0))

    def _dates(self, column: str, style: Style) -> NDArray[np.datetime64]:
        return self._read(
            column,
            lambda cells: read_dates(cells, self.notation, style),
            lambda name, row, text: InvalidInput(describe_fault(name, row, text, self.notation)),
        )

    def _read(
        self,
        column: str,
        read: Callable[[pl.Series], tuple[NDArray[Any], NDArray[np.intp]]],
        complain: Callable[[str, int, str], InvalidInput],
    ) -> NDArray[Any]:
        """`read` gives values and the places of faults. `complain` takes a name, row and cell."""
        parts: list[NDArray[Any]] = []
        for cells in self._pieces(column):
            values, faults = read(cells)
            if len(faults):
                row = self.row_number(sum(map(len, parts)) + faults[0])
                raise complain(cells.name, row, spelling(columns.plain(cells)[int(faults[0])]))
            parts.append(values)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _pieces(self, column: str) -> Iterator[pl.Series]:
        start = 0
        for cells in self._all.pieces(self.name(column)):
            rows = slice(start, start := start + len(cells))
            yield cells if self._kept is None else cells.filter(pl.Series(self._kept[rows]))

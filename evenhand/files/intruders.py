"""Rows that are not data: a total, or the header over again."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import starmap

import numpy as np
import polars as pl

from evenhand.errors import InvalidInput, listing
from evenhand.files.header import Row, filled, is_word, lacks_words
from evenhand.files.source import Source
from evenhand.tables.codes import FEW_CELLS
from evenhand.tables.columns import read_numbers
from evenhand.tables.values import UNIT, Notation, fold

_SAMPLE_ROWS = 64
_SUSPECTS = 20
# An average or a footnote may stand below a total.
_LAST_ROWS = 4
# No row is the sum of this many others by chance.
_MANY_ROWS = 10
_TOTAL = re.compile(
    r"(?i)^\s*(?:(?:.{1,30} |grand-?|sub-?|sous-|zwischen|gesamt|teil)?"
    r"(?:totals?|totale|totaal|summe|gesamt)(?: .{0,20})?"
    r"|sum|all|overall|insgesamt|gesamtergebnis|average|mean|durchschnitt|mittelwert|[σø]):?\s*$"
)
_AMOUNT = re.compile(rf"^\s*(?:{UNIT})?\s*(-?[0-9][0-9.,]*)\s*(?:{UNIT})?\s*$")


def refuse_intruders(block: pl.DataFrame, source: Source, *, keep_totals: bool) -> None:
    """Those that the source's latest block shows by itself."""
    first = block.to_series()
    # Files that were joined end to end each bring their byte-order mark.
    names = [source.headings[0], "\ufeff" + source.headings[0]]
    if block.height <= FEW_CELLS:
        places = [at for at, c in enumerate(first) if c and (c in names or _TOTAL.match(c))]
    else:
        is_suspect = first.str.contains(_TOTAL.pattern) | first.is_in(names)
        places = is_suspect.arg_true().head(_SUSPECTS).to_list()
    suspects = {place: [cell or "" for cell in block.row(place)] for place in places}
    for place, row in suspects.items():
        number = source.row_number(source.height - block.height + place)
        if block.width > 1 and [*map(fold, row)] == [*map(fold, source.headings)]:
            raise InvalidInput(f"Row {number:,} repeats the header. Delete that row.")
        # `Total` may be a value like any other, but then its rows are filled in like any other.
        alike = [cell for other in suspects.values() if other[0] == row[0] for cell in other[1:]]
        if _TOTAL.match(row[0]) and not keep_totals and not any(map(_is_word, alike)):
            others = [r for r in _text_rows(block.head(_SAMPLE_ROWS)) if not _TOTAL.match(r[0])]
            if _lacks_words(row, others):
                raise _total(number, row)


def check_last_rows(rows: pl.DataFrame | pl.LazyFrame, source: Source, notation: Notation) -> None:
    """Refuse a total at the end of the whole table, and note a row that may be no data."""
    tail = rows.tail(_SAMPLE_ROWS)
    sample = _text_rows(tail.collect() if isinstance(tail, pl.LazyFrame) else tail)
    # A doubtful mark is read one way here, and a sum that comes out shows that it was right.
    notation = notation.but(doubtful_marks="")
    number = cache(lambda cell: notation.number(_bare(cell)))
    for at in range(max(len(sample) - _LAST_ROWS, 2), len(sample)):
        row, above, place = sample[at], sample[:at], source.height + at - len(sample)
        start = next((column for column, cell in enumerate(row) if cell.strip()), 0)
        is_labelled = _TOTAL.match(row[start]) and all(row[start] != r[start] for r in above)
        last = _LastRow(row, place, rows, notation, number)
        if last.is_total(above, is_labelled=bool(is_labelled)):
            raise _total(source.row_number(place), row)
        is_footnote = len(row) > 2 and is_word(row[0]) and not any(row[1:]) and all(above[0][:3])
        if is_labelled or is_footnote:
            source.notes.append(
                f"Row {source.row_number(place):,} begins with {row[start][:80]!r}, and was read "
                "as data. If it is a total or a footnote, delete it."
            )


class _LastRow:
    def __init__(
        self,
        row: Row,
        place: int,
        table: pl.DataFrame | pl.LazyFrame,
        notation: Notation,
        number: Callable[[str], float | None],
    ) -> None:
        self._row, self._place, self._table = row, place, table
        self._notation, self._number = notation, number
        self._numbers = {at: n for at, cell in enumerate(row) if (n := number(cell)) is not None}
        self._words = {at: cell for at, cell in enumerate(row) if _is_word(cell)}

    def is_total(self, near: Sequence[Row], *, is_labelled: bool) -> bool:
        """`near` are the rows just above it."""
        named = {at: cell for at, cell in self._words.items() if not _TOTAL.match(cell)}
        if named and not is_labelled and len(near) < _MANY_ROWS:
            return False
        sums = self._sums(near, {})
        if named and (is_labelled or _has_gaps(self._row, near)):
            # A subtotal names its group, and sums only that group's rows.
            group = {at: cell for at, cell in named.items() if any(r[at] == cell for r in near)}
            sums += self._sums(near, group) if group else []
        if max(sums, default=0) >= _MANY_ROWS or (is_labelled and sums):
            return True
        if named:
            return False
        is_gappy = _lacks_words(self._row, near)
        if not is_labelled:
            return is_gappy and len(near) > 2 and len(sums) == len(self._numbers) > 0
        pairs = ((number, [*self._column(near, at)]) for at, number in self._numbers.items())
        return is_gappy or len(self._words) > 1 or any(starmap(_stands_out, pairs))

    def _sums(self, near: Sequence[Row], group: Mapping[int, str]) -> list[int]:
        """For each of its numbers that is the sum of the group's column, how many it adds up."""
        alike = [row for row in near if all(row[at] == cell for at, cell in group.items())]
        if group and len(alike) < 3:
            return []
        counts = []
        for at, number in self._numbers.items():
            # A whole column is read only if the rows just above allow a sum.
            if any(other >= number for other in self._column(alike, at)):
                continue
            if (others := [*self._column(alike, at)]) and number >= 0.99 * sum(others):
                holds = [pl.nth(column).cast(pl.String) == cell for column, cell in group.items()]
                members = self._table.lazy().head(self._place).filter(True, *holds)
                counts.append(_summands(number, members.select(pl.nth(at)), self._notation))
        return list(filter(None, counts))

    def _column(self, rows: Sequence[Row], at: int) -> Iterator[float]:
        return (number for row in rows if (number := self._number(row[at])) is not None)


def _text_rows(frame: pl.DataFrame) -> list[list[str]]:
    return [["" if cell is None else str(cell) for cell in row] for row in frame.rows()]


def _bare(cell: str) -> str:
    """An amount without its currency or unit, so that it is not taken for a word."""
    return amount[1] if (amount := _AMOUNT.match(cell)) else cell


def _is_word(cell: str) -> bool:
    return is_word(_bare(cell))


def _lacks_words(row: Row, others: Sequence[Row]) -> bool:
    return lacks_words([*map(_bare, row)], [[*map(_bare, other)] for other in others])


def _has_gaps(row: Row, others: Sequence[Row]) -> bool:
    """Whether the row is blank in a column where nearly all others are filled."""
    blanks = (at for at, cell in enumerate(row) if not cell.strip())
    return any(filled([other[at] for other in others]) > 0.9 * len(others) for at in blanks)


def _total(number: int, row: Row) -> InvalidInput:
    return InvalidInput(
        f"Row {number:,} looks like a total, not like data: {listing(filter(None, row), most=6)}. "
        "Delete that row and any like it, or give keep_totals=true if it is an ordinary one."
    )


def _stands_out(number: float, above: Sequence[float]) -> bool:
    is_mean = not number.is_integer() and all(map(float.is_integer, above))
    return len(above) >= _MANY_ROWS and (is_mean or number > max(above))


def _summands(total: float, column: pl.LazyFrame, notation: Notation) -> int:
    """How many of the column's numbers add up to the total, or 0 if they do not."""
    bare = column.with_columns(pl.col(pl.String).str.replace(_AMOUNT.pattern, "$1"))
    numbers = read_numbers(bare.collect().to_series(), notation)[0]
    count = int(np.count_nonzero(numbers > 0))
    # A total may be of numbers that were rounded after they were added.
    tolerance = 1e-3 if count >= _MANY_ROWS else 1e-9
    with np.errstate(over="ignore"):
        return count * (count > 1 and math.isclose(total, np.nansum(numbers), rel_tol=tolerance))

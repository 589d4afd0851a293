"""Rows that are not data: a total, a row of units, or the header over again."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from evenhand.errors import InvalidInput, listing
from evenhand.tables.header import is_names, is_numeral
from evenhand.tables.values import Notation, fold

_FEW_ROWS = 64
_SUSPECTS = 20
_TOTAL = re.compile(
    r"(?i)^\s*(?:(?:grand|sub|overall)[ -]?)?"
    r"(?:totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis|average)(?: .{0,20})?:?\s*$"
)
_NOTATIONS = [Notation(decimal_mark=mark, doubtful_marks="") for mark in (".", ",")]


@dataclass
class Intruders:
    """Watches blocks of text go by, and refuses the file at the first such row."""

    keep_totals: bool
    rows: int = 0
    last: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The latest block, with the one before it if it is too short to judge by."""

    def observe(self, block: pl.DataFrame) -> None:
        if self.rows == 0 and block.height > 3:
            _refuse_second_header(block)
        if block.height > 1 or self.rows:
            names = [fold(name) for name in block.columns]
            for place in _suspects(block):
                row = block.row(place)
                if block.width > 1 and [fold(cell or "") for cell in row] == names:
                    raise InvalidInput(
                        f"Row {self.rows + place + 1:,} repeats the header. Delete that row."
                    )
                if not self.keep_totals and _is_subtotal(row, block):
                    raise _total(self.rows + place + 1, row)
        self.rows += block.height
        is_short = block.height < _FEW_ROWS and self.rows > block.height
        self.last = pl.concat([self.last, block]) if is_short else block

    def finish(self) -> list[str]:
        """The last row is under more suspicion, since a total stands there. Returns any notes."""
        if self.keep_totals or self.last.height < 3:
            return []
        row, above = self.last.row(-1), self.last[:-1]
        words = [(at, cell) for at, cell in enumerate(row) if _is_word(cell)]
        if any(_TOTAL.match(cell) and cell not in above.to_series(at) for at, cell in words):
            is_total = (
                not all(row) or _has_sum(row, above, in_part=False) or above.height >= _FEW_ROWS
            )
        else:
            is_unlabelled = not words and above.height > 2 and _lacks_words(row, above)
            is_total = is_unlabelled and _has_sum(row, above, in_part=self.rows > self.last.height)
        if is_total:
            raise _total(self.rows, row)
        if len(row) > 2 and words and not any(row[1:]) and all(above.row(0)[:3]):
            return [f"Row {self.rows:,} has only {row[0][:80]!r}. If it is a footnote, delete it."]
        return []


def _refuse_second_header(block: pl.DataFrame) -> None:
    first, *rest = ([cell or "" for cell in row] for row in block.head(21).rows())
    if (
        not any(map(is_numeral, first))
        and is_names(first, rest, with_gaps=True)
        and _lacks_words(first, block)
    ):
        raise InvalidInput(
            f"Row 1 looks like units or a second header, not like data: {listing(first, most=6)}. "
            "Delete that row."
        )


def _total(number: int, row: tuple[Any, ...]) -> InvalidInput:
    return InvalidInput(
        f"Row {number:,} looks like a total, not like data: {listing(filter(None, row), most=6)}. "
        "Delete that row, or give keep_totals=true if it is an ordinary one."
    )


def _is_word(cell: str | None) -> bool:
    return bool(cell and cell.strip() and not is_numeral(cell))


def _suspects(block: pl.DataFrame) -> list[int]:
    first = block.to_series()
    if block.height <= _FEW_ROWS:
        return [at for at, c in enumerate(first) if c and (c == first.name or _TOTAL.match(c))]
    is_suspect = first.str.contains(_TOTAL.pattern) | (first == first.name)
    return is_suspect.arg_true().head(_SUSPECTS).to_list()


def _is_subtotal(row: tuple[Any, ...], block: pl.DataFrame) -> bool:
    """`Total` may be a value like any other, but then its row is filled in like any other."""
    return not any(map(_is_word, row[1:])) and _lacks_words(row, block)


def _lacks_words(row: Sequence[Any], others: pl.DataFrame) -> bool:
    """Whether the row is empty in a column where nearly all others have a word."""
    sample = others.head(_FEW_ROWS).rows()
    words = Counter(at for other in sample for at, cell in enumerate(other) if _is_word(cell))
    return any(not row[at] and count >= 0.9 * len(sample) - 1 for at, count in words.items())


def _has_sum(row: tuple[Any, ...], above: pl.DataFrame, *, in_part: bool) -> bool:
    """Whether a number in the row sums those above it. `in_part` if earlier blocks hold more."""
    for cell, cells in zip(row, above, strict=True):
        for notation in _NOTATIONS if cell and is_numeral(cell) else []:
            pointed = cells.str.strip_chars().str.replace(notation.decimal_mark, ".", literal=True)
            numbers = pointed.cast(pl.Float64, strict=False)
            total, number = float(numbers.sum()), notation.number(cell) or 0
            if in_part and len(numbers) >= _FEW_ROWS and number > total > 0:
                return True
            if (numbers > 0).sum() > 1 and math.isclose(number, total):
                return True
    return False

"""How a text file sets its cells apart."""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from evenhand.tables.header import SAMPLE_ROWS, filled, usual_width
from evenhand.tables.options import ReadOptions

if TYPE_CHECKING:
    from _csv import Reader

LONGEST_ROW = 1 << 24
csv.field_size_limit(LONGEST_ROW)

# The rarer a character is within cells, the more it means where it fits.
_CANDIDATES = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([!#-~\t ])"?[,;\t]*[\r\n]', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    separator: str
    padded: bool = False
    """Whether spaces after a separator belong to it."""

    def reader(self, lines: Iterable[str], *, strict: bool = True) -> "Reader":
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.padded, strict=strict
        )

    def first_rows(self, head: str, count: int = SAMPLE_ROWS) -> list[list[str]]:
        return list(islice(self.reader(io.StringIO(head, newline=""), strict=False), count))


def find_dialect(head: str, options: ReadOptions) -> Dialect:
    """`head` is whole lines from the start of the file."""
    hint = _EXCEL_HINT.match(head)
    separator = options.separator or (hint[1] if hint else _separator(head, options))
    lines = [line for line in head.split("\n", 12)[:12] if separator in line.rstrip()]
    unquoted = [re.sub(r'"[^"]*"', '""', line).rstrip().rstrip(separator) for line in lines]
    padded = sum(
        0 < line.count(separator) == line.count(separator + " ") for line in unquoted
    ) > len(lines) * 0.7 or any(f'{separator} "' in line for line in unquoted)
    return Dialect(separator, padded=padded or separator == " ")


def _separator(head: str, options: ReadOptions) -> str:
    """The sniffer is easily misled, so it chooses only among the separators that fit best."""
    fits = {mark: _fit(head, mark, options) for mark in _CANDIDATES if mark in head}
    best = max(fits.values(), default=0)
    if best == 0:
        return " " if not fits and _is_spaced(head, options) else ","
    fitting = [mark for mark, fit in fits.items() if fit == best]
    if len(fitting) > 1:
        sniffer = csv.Sniffer()
        sniffer.preferred = fitting
        with suppress(csv.Error):
            return sniffer.sniff(head[:2000], "".join(fitting)).delimiter
    return fitting[0]


def _fit(head: str, separator: str, options: ReadOptions) -> float:
    """The share of rows that the separator splits into the usual number of cells."""
    rows = _table_rows(head, separator, options)
    width, count = usual_width(rows)
    if options.columns and width - len(options.columns) not in (0, 1):
        return 0.01 * (width > 1)
    return count / len(rows) if width > 1 else 0


def _is_spaced(head: str, options: ReadOptions) -> bool:
    """Spaces also stand between words, so they must split every row alike, and into many."""
    rows = _table_rows(head, " ", options)
    if options.columns:
        return len(options.columns) > 1
    return len(rows) > 1 and len({filled(row) for row in rows}) == 1 and filled(rows[0]) > 2


def _table_rows(head: str, separator: str, options: ReadOptions) -> list[list[str]]:
    skipped = options.skip_rows or 0
    rows = Dialect(separator, padded=True).first_rows(head, skipped + SAMPLE_ROWS)[skipped:]
    return [row for row in rows if filled(row)]

"""Where a table begins in a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from evenhand.errors import InvalidInput, listing
from evenhand.files.options import ReadOptions
from evenhand.files.source import Source
from evenhand.tables.values import DEFAULT_MISSING, fold
from evenhand.words import counted

Row = Sequence[str]

SAMPLE_ROWS = 60
ONE_LINE = " If curl sent the file, use --data-binary: -d removes its line ends."

_NUMERAL = re.compile(r"\s*[+-]?[0-9.,]*[0-9]([eE][+-]?[0-9]+)?\s*")
_YEAR = re.compile(r"\s*(19|20)[0-9][0-9]\s*")
_NO_VALUE = {"", *map(fold, DEFAULT_MISSING)}


def find_header(rows: Sequence[Row], options: ReadOptions) -> Source:
    """A source that lacks only its blocks. `rows` are the file's first, empty ones included."""
    places = [at for at in range(options.skip_rows or 0, len(rows)) if filled(rows[at])]
    if not places:
        raise InvalidInput("The file is empty: no row has a value.")
    table, is_sought = [rows[at] for at in places], options.skip_rows is None
    titles = _count_titles(table, has_header=not options.columns) if is_sought else 0
    top, body, start = table[titles], table[titles + 1 :], places[titles]
    source = Source(headings=options.columns or top, shifts={0: start + 1})
    if titles:
        shown = listing((" ".join(row).strip() for row in table[:titles]), most=3)
        source.notes.append(f"Skipped {counted(titles, 'row')} above the table: {shown}.")
    if options.columns and [*map(fold, top)] == [*map(fold, options.columns)]:
        source.notes.append("The first row repeats `columns`.")
    elif options.columns:
        source.shifts[0] = start
        numeric = _number_columns(_columns(body, len(top)))
        if is_sought and numeric and all(_is_name(top[at]) for at in numeric):
            raise InvalidInput(
                "`columns` is for a file with no header, but the first row looks like one: "
                f"{listing(top, most=6)}. Leave `columns` out, or pass over it with `skip_rows`."
            )
    elif is_sought and _is_data(top, body):
        raise InvalidInput(
            f"The first row looks like data, not like a header: {listing(top, most=6)}. Name its "
            f"{counted(len(top), 'column')} with `columns`, or give skip_rows={start} if it is the "
            f"header.{'' if body else ONE_LINE}"
        )
    elif is_sought and (second := _second_header(body)) is not None:
        place = places[titles + 1 + second]
        raise InvalidInput(
            f"Row {place + 1} looks like units or a header, not like data: "
            f"{listing(body[second], most=6)}. If it is the header, give skip_rows={place}. If it "
            f"is data, give skip_rows={start}. Otherwise delete it."
        )
    return source


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, the larger on a tie, and how many rows have it."""
    return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))


def is_numeral(cell: str) -> bool:
    return _NUMERAL.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return bool(cell.strip()) and not is_numeral(cell)


def lacks_words(row: Row, others: Sequence[Row]) -> bool:
    """Whether the row has no word in a column where nearly all others have one."""
    pairs = zip(row, zip(*others, strict=False), strict=False)
    return any(sum(map(is_word, cs)) > 0.9 * len(cs) for cell, cs in pairs if not is_word(cell))


def _count_titles(table: Sequence[Row], *, has_header: bool) -> int:
    """A title fills few of the table's columns, or fewer than a row of names below it."""
    width, _ = usual_width(table)
    fills = [filled(row) for row in table]
    used = max(fill for row, fill in zip(table, fills, strict=True) if len(row) == width)

    def is_title(at: int) -> bool:
        row, full = table[at], next((n for n in range(at, len(table)) if fills[n] == used), at)
        if row[0].startswith("#") and len(row) != width:
            return True
        # With no header to end the titles, a first row with many gaps must not pass for one.
        if not has_header:
            return full > at and not (filled(row[1:]) or is_numeral(row[0]))
        # pandas leaves the name of its index empty.
        if full == at or (not row[0].strip() and fills[at] == used - 1):
            return False
        if any(_evidence_of_names(table[n], table[n + 1 :]) for n in (at + 1, full)):
            return True
        is_only_header = (
            len(row) == width and filled(row[1:]) and _is_data(table[at + 1], table[at + 2 :])
        )
        return 2 * fills[at] <= used and not is_only_header

    return len(list(takewhile(is_title, range(len(table) - 1))))


def _second_header(body: Sequence[Row]) -> int | None:
    """The place of a row of units, or of the true header below a title that fills its row."""
    at = next((at for at, row in enumerate(body[:5]) if 2 * filled(row) > len(row)), 0)
    if len(body) < 4 or all(any(map(is_numeral, body[n])) for n in (0, at)):
        return None
    first, *rest = body
    numeric = _number_columns(columns := _columns(rest, len(first)))
    units = [first[at] for at in numeric if first[at]]
    # Beside a value, mere dashes or dots stand for missing numbers.
    has_units = len(units) == filled(first) or "".join(units).strip(" .-")
    is_over_numbers = has_units and 2 * len(units) > filled(first)
    is_named = all(map(_is_name, filter(None, first))) and not _recurs(first, columns)
    if is_over_numbers and is_named and lacks_words(first, rest):
        return 0
    if any(cell[:1].isdigit() for cell in body[at]):
        return None
    # Two rare words may meet in a row of data, as the only director's title and department do.
    needed = 2 if numeric else 3
    return at if _evidence_of_names(body[at], body[at + 1 :]) >= needed else None


def _columns(body: Sequence[Row], width: int) -> list[list[str]]:
    """The values in each column."""
    rows = [row for row in body if len(row) >= width]
    return [[row[at] for row in rows if fold(row[at]) not in _NO_VALUE] for at in range(width)]


def _number_columns(columns: Sequence[Row]) -> list[int]:
    return [at for at, c in enumerate(columns) if 2 * sum(map(is_numeral, c[:20])) > len(c[:20])]


def _is_name(cell: str) -> bool:
    return not is_numeral(cell) and fold(cell) not in _NO_VALUE


def _recurs(row: Row, columns: Sequence[Row]) -> bool:
    return any(fold(cell) in map(fold, cells) for cell, cells in zip(row, columns, strict=True))


def _evidence_of_names(row: Row, body: Sequence[Row]) -> int:
    """How many different words the row has above numbers or repeated values, if none recurs."""
    columns = _columns(body, len(row))
    if _recurs(row, columns):
        return 0
    repeating = [at for at, cells in enumerate(columns) if 0 < 3 * len(set(cells)) <= len(cells)]
    words = {row[at] for at in {*_number_columns(columns), *repeating}}
    return len(words) if all(map(_is_name, words)) else 0


def _is_data(top: Row, body: Sequence[Row]) -> bool:
    """Whether the row is like those below it. Columns may be numbered, or named by years."""
    numerals = [cell.strip() for cell in top if is_numeral(cell)]
    if not numerals and len(body) < 2:
        return False
    columns = _columns([row for row in body if row != top] or body, len(top))
    numeric = _number_columns(columns)
    if any(_is_name(top[at]) for at in numeric):
        return False
    others = {at: cells for at, cells in enumerate(columns) if at not in numeric}
    recurring = sum(top[at] in cells for at, cells in others.items())
    if not numerals:
        return recurring == len(others) > 1
    # A name is seldom among the few values that its column repeats.
    named = sum(top[at] not in c and 0 < 3 * len(set(c)) <= len(c) for at, c in others.items())
    is_numbered = (len(numerals) > 2 or len(numerals) == filled(top)) and any(
        numerals == [str(first + at) for at in range(len(numerals))] for first in (0, 1)
    )
    if named > recurring or (is_numbered and not recurring):
        return False
    return any(
        is_numeral(top[at])
        and (not _YEAR.fullmatch(top[at]) or any(map(_YEAR.fullmatch, columns[at])))
        for at in (numeric if body else range(len(top)))
    )

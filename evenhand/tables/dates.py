"""Dates in whatever spelling, and the `strftime` format that writes others like them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.tables.codes import FEW_CELLS, factorize
from evenhand.tables.columns import as_text, evenly
from evenhand.tables.values import DateOrder, Notation, Style, visible

ISO = "%Y-%m-%d"

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: number for number, name in enumerate(_NAMES.split(), 1) for n in (3, 4, 9)}
# Each group is named for its directive. Of `first` and `then`, one is the day and one the month.
_TIME = (
    r"(?:(?:t|,? )(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?P<f>[.,]\d{1,9})?)?"
    r" ?(?P<p>[ap]m)? ?(?P<z>z|utc|[+-]\d\d(?::?\d\d)?)?)?"
)
_YEAR, _SHORT_YEAR = r"(?P<Y>[12]\d{3})", r"(?P<Y>[12]\d{3}|\d\d)"
_DAY, _NAME = r"(?P<d>\d\d?)(?:(?P<ordinal>st|nd|rd|th)|\.)?", rf"(?P<B>{'|'.join(_MONTHS)})\.?"
_SPELLINGS = [
    re.compile(pattern, re.ASCII | re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?){_TIME}",
        rf"(?P<first>\d\d?)([-/.]) ?(?P<then>\d\d?)\2 ?{_YEAR}{_TIME}",
        rf"(?P<first>\d\d?)/(?P<then>\d\d?)/(?P<Y>\d\d){_TIME}",
        rf"(?P<first>\d\d)([-.])(?P<then>\d\d)\2(?P<Y>\d\d){_TIME}",
        rf"{_DAY}[- /]?{_NAME},?[- /]?{_SHORT_YEAR}{_TIME}",
        rf"{_NAME}[ -]{_DAY},?[ -]{_YEAR}{_TIME}",
        rf"{_YEAR}[ -]{_NAME}(?:[ -]{_DAY})?",
        rf"{_NAME},?[ -]{_YEAR}",
        rf"{_YEAR}[-/](?P<m>\d\d)",
        rf"(?P<m>\d\d?)[-/]{_YEAR}",
        rf"{_YEAR}[ -]?q(?P<q>[1-4])",
        rf"q(?P<q>[1-4])[- /]?{_YEAR}",
    )
]
# The numbers of 31/12/24 or 31 Dec 24, without any time of day.
_NUMBERS = r"^\W*(?P<first>\d\d?)(?:\W+(?P<then>\d\d?))?\D+(?P<year>\d{2,4})"
# Such as the school year 2019-20, beside which 2010-11 is no month.
_SPAN_OF_YEARS = re.compile(r"\s*\d{4}[-/](00|1[3-9]|[2-9]\d)\s*")
_PAIR = re.compile(r"%(-?)([dm])([-/.] ?)%(-?)([dm])")


def match_date(text: str) -> re.Match[str] | None:
    text = visible(text)
    return next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)


def parse_date(text: str, order: DateOrder | None, first_year: int = 1969) -> datetime | None:
    """None for what is no date, or either of two. A month or a quarter is its first day."""
    if not (match := match_date(text)):
        return None
    parts = {name: part.lower() for name, part in match.groupdict().items() if part}
    year, day, hour = int(parts["Y"]), int(parts.get("d", 1)), int(parts.get("H", 0))
    if year < 100:
        year = first_year + (year - first_year) % 100
    if "first" in parts:
        month, day = int(parts["first"]), int(parts["then"])
        if order is None and month != day and max(month, day) <= 12:
            return None
        if order == "day_first" or (order is None and month > 12):
            month, day = day, month
    elif "q" in parts:
        month = 3 * int(parts["q"]) - 2
    else:
        month = _MONTHS[parts["B"]] if "B" in parts else int(parts["m"])
    if "p" in parts:
        hour = hour % 12 + 12 * (parts["p"] == "pm")
    time = f"{hour:02}:{parts.get('M', '00')}:{parts.get('S', '00')}{parts.get('f', '')}"
    zone = parts.get("z", "z").replace("utc", "z").upper()
    try:
        moment = datetime.fromisoformat(f"{year}-{month:02}-{day:02}T{time}{zone}")
    except ValueError:
        return None
    return moment.astimezone(UTC).replace(tzinfo=None)


def are_dates(texts: Sequence[str]) -> bool:
    """Whether most are, in one order or the other."""
    count = sum(bool(parse_date(t, None) or parse_date(t, "day_first")) for t in texts)
    return count > len(texts) / 2 and not any(map(_SPAN_OF_YEARS.fullmatch, texts))


def find_date_spelling(pieces: Iterable[pl.Series], order: DateOrder | None) -> Style:
    """A column's commonest format, order and century. ISO if the format needs an unknown order."""
    formats: Counter[str] = Counter()
    shown: set[DateOrder] = set()
    years: set[int] = set()
    for cells in pieces:
        if not formats:
            sample = as_text(evenly(cells.drop_nulls(), 500))
            formats.update(map(_format, filter(None, map(match_date, sample))))
        if not cells.dtype.is_temporal():
            days = as_text(cells).str.extract(_NUMBERS, 0).unique().str.extract_groups(_NUMBERS)
            first, then, year = days.struct.unnest().cast(pl.Int16, strict=False)
            shown |= {"day_first"} if ((first > 12) & (then > 0)).any() else set()
            shown |= {"month_first"} if (then > 12).any() else set()
            years.update(year.filter(year < 100).unique())
    # 10/11/2024 does not show whether its column would write 5 or 05.
    padded = Counter(format.replace("%-", "%") for format in formats.elements())
    format = max(padded, key=padded.__getitem__, default=ISO)
    for directive in set(re.findall("%-.", "".join(formats))):
        format = format.replace(directive.replace("-", ""), directive)
    order = order or (shown.pop() if len(shown) == 1 else None)
    format = in_order(format, order) if order or not _PAIR.match(format) else ISO
    return Style(date_format=format, date_order=order, first_year=_first_year(sorted(years)))


def _first_year(years: Sequence[int]) -> int:
    """Two digits stand for 1969 to 2068, unless that would tear the column apart: 65 beside 70.

    The century turns in the middle of a gap, which leaves room on both sides for later batches.
    """
    if not years or years[-1] < 69:
        return 1969
    gaps = np.diff(years, append=years[0] + 100)
    is_torn = any(50 <= year < 69 for year in years)
    last = int(gaps.argmax() if is_torn else np.searchsorted(years, 69) - 1)
    return 1900 + int(years[last] + (gaps[last] + 1) // 2) % 100


def _format(match: re.Match[str]) -> str:
    """A pair of numbers is taken to be month-first."""
    format, parts = match.string, match.groupdict()
    for name, part in reversed([(name, part) for name, part in parts.items() if part]):
        letter = {"first": "m", "then": "d", "H": "I" if parts.get("p") else "H"}.get(name, name)
        directive = {
            "Y": "%Y" if len(part) == 4 else "%y",
            "B": "%b" if len(part) == 3 else "%B",
            "q": "%q",
            "f": "%.f",
            "z": re.sub("[0-9]", "0", part).replace("-", "+"),  # all is held in UTC
            "ordinal": "",
        }.get(name, f"%{'-' * (len(part) == 1)}{letter}")
        format = format[: match.start(name)] + directive + format[match.end(name) :]
    return format


def in_order(format: str, order: DateOrder | None) -> str:
    """The format with its day and month in that order, if it begins with them."""
    pair = _PAIR.match(format)
    if order is None or pair is None or (pair[2] == "d") == (order == "day_first"):
        return format
    return _PAIR.sub(r"%\1\5\3%\4\2", format, count=1)


def read_dates(
    cells: pl.Series, notation: Notation, style: Style
) -> tuple[NDArray[np.datetime64], NDArray[np.intp]]:
    """The dates in UTC, NaT where there is none, and the positions of cells that are not dates."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.to_numpy(), np.empty(0, dtype=np.intp)
    order = notation.date_order or style.date_order
    text, format = as_text(cells), in_order(style.date_format or ISO, order)
    dates = np.full(len(text), "NaT", dtype="datetime64[us]")
    if len(text) > FEW_CELLS and "%M" in format and "%Y" in format:
        # Times of day are too many to read one by one. Polars is lax, so it must write them back.
        parsed = text.str.to_datetime(format, time_unit="us", strict=False)
        parsed = parsed.dt.replace_time_zone(None)
        is_sound = (parsed.dt.to_string(format) == text) & parsed.dt.year().is_between(1000, 2999)
        np.copyto(dates, parsed.to_numpy(), where=is_sound.fill_null(False).to_numpy())
    unread = np.flatnonzero(np.isnat(dates))
    positions, texts = factorize(text if len(unread) == len(text) else text.gather(unread))
    is_known = np.array([not notation.is_missing(cell) for cell in texts], dtype=np.bool_)
    found = [
        parse_date(cell, order, style.first_year) if known else None
        for cell, known in zip(texts, is_known, strict=True)
    ]
    dates[unread] = np.array(found, dtype=dates.dtype)[positions]
    return dates, unread[np.isnat(dates[unread]) & is_known[positions]]


def as_days(dates: NDArray[np.datetime64]) -> NDArray[np.float64]:
    return np.asarray((dates - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))


def describe_fault(column: str, row: int, text: str, notation: Notation) -> str:
    """Why a cell was not read as a date."""
    if not notation.date_order and (
        parse_date(text, "day_first") and parse_date(text, "month_first")
    ):
        return (
            f"Column {column!r} has dates that could be day-first or month-first, such as "
            f"{text!r} in row {row:,}. To use them as dates, upload the file with "
            "date_order=day_first or date_order=month_first."
        )
    return (
        f"Column {column!r} must hold dates, but row {row:,} has {text[:80]!r}. Write it as in "
        "2024-01-31, name its text in the upload's `missing`, or check its `date_order`. "
        "If it is a feature whose values are codes, list it in `categorical`."
    )

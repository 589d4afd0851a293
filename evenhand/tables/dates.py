"""Dates in whatever spelling, where the column leaves no doubt what they mean."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from evenhand.tables.values import DateOrder, fold

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_TIME = (
    r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d{1,9})?))?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|[+-]\d\d(?::?\d\d)?)?)?"
)
_YEAR, _SHORT_YEAR = r"(?P<year>[12]\d{3})", r"(?P<year>[12]\d{3}|\d\d)"
_DAY, _NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<name>[a-z]{3,9})\.?"
_SPELLINGS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_TIME}",
        rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<then>\d\d?)(?P=mark) ?{_YEAR}{_TIME}",
        rf"(?P<first>\d\d?)/(?P<then>\d\d?)/(?P<year>\d\d){_TIME}",
        rf"(?P<first>\d\d)(?P<mark>[-.])(?P<then>\d\d)(?P=mark)(?P<year>\d\d){_TIME}",
        rf"{_DAY}[- /]?{_NAME},?[- /]?{_SHORT_YEAR}{_TIME}",
        rf"{_NAME}[ -]{_DAY},?[ -]{_YEAR}{_TIME}",
        rf"{_YEAR}[ -]{_NAME}(?:[ -]{_DAY})?",
        rf"{_NAME},?[ -]{_YEAR}",
        rf"{_YEAR}[-/](?P<month>\d\d)",
        rf"(?P<month>\d\d?)[-/]{_YEAR}",
        rf"{_YEAR}[ -]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[- /]?{_YEAR}",
    )
]


class DateFault(ValueError):
    """A cell that is no date, or that could be either of two."""

    def __init__(self, text: str, *, is_ambiguous: bool) -> None:
        self.text, self.is_ambiguous = text, is_ambiguous

    def describe(self, column: str, row: int) -> str:
        if not self.is_ambiguous:
            return (
                f"Column {column!r} must hold dates, but row {row:,} has {self.text[:80]!r}. "
                "Write it as in 2024-01-31, or check the upload's `date_order`."
            )
        return (
            f"Column {column!r} has dates that could be day-first or month-first, such as "
            f"{self.text!r} in row {row:,}. To use them as dates, upload the file with "
            "date_order=day_first or date_order=month_first."
        )


def parse_dates(texts: Iterable[str], order: DateOrder | None) -> list[datetime]:
    """One column's dates. A time with an offset becomes UTC; a month or quarter, its first day."""
    cells = [(text, _parts(text)) for text in texts]
    pairs = [(text, int(p["first"]), int(p["then"])) for text, p in cells if "first" in p]
    if order is None:
        day_first = any(first > 12 for _, first, _ in pairs)
        month_first = any(then > 12 for _, _, then in pairs)
        doubtful = [text for text, first, then in pairs if first != then]
        if day_first == month_first and doubtful:
            for text, parts in cells:
                _moment(text, parts, "day_first" if int(parts.get("first", 0)) > 12 else None)
            raise DateFault(doubtful[0], is_ambiguous=True)
        order = "day_first" if day_first else "month_first"
    return [_moment(text, parts, order) for text, parts in cells]


def _parts(text: str) -> dict[str, str]:
    folded = fold(text)
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(folded):
            return {name: part for name, part in match.groupdict().items() if part}
    raise DateFault(text, is_ambiguous=False)


def _moment(text: str, parts: dict[str, str], order: DateOrder | None) -> datetime:
    year = int(parts["year"])
    if year < 100:
        # As POSIX has it.
        year += 1900 if year >= 69 else 2000
    day = int(parts.get("day", 1))
    if "first" in parts:
        month, day = int(parts["first"]), int(parts["then"])
        if order == "day_first":
            month, day = day, month
    elif "quarter" in parts:
        month = 3 * int(parts["quarter"]) - 2
    else:
        month = _MONTHS.get(parts["name"], 0) if "name" in parts else int(parts["month"])
    hour = int(parts.get("hour", 0))
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    zone = parts.get("zone", "z").replace("utc", "z").upper()
    time = f"{hour:02}:{parts.get('minute', '00')}:{parts.get('second', '00')}{zone}"
    try:
        moment = datetime.fromisoformat(f"{year}-{month:02}-{day:02}T{time}")
    except ValueError:
        raise DateFault(text, is_ambiguous=False) from None
    return moment.astimezone(UTC).replace(tzinfo=None)

"""The instants in a batch's column of times."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Flags
from evenhand.monitors.periods import Calendar
from evenhand.tables import Table
from evenhand.tables.codes import FEW_CELLS
from evenhand.tables.columns import as_text
from evenhand.tables.dates import find_date_spelling, read_dates
from evenhand.tables.values import Style

CLOCK_SKEW_SECONDS = 300
EARLIEST = np.datetime64("1971-01-01", "s").astype(np.int64)

_OFFSET = r"(?i)\d:\d\d.*(z|utc|[+-]\d\d(:?\d\d)?)\s*$"
_ISO = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,9})?"
_ISO_WITH_OFFSET = _ISO + r"(Z|[+-][0-9]{2}:[0-9]{2})$"


def read_periods(table: Table, column: str, calendar: Calendar, now: float) -> NDArray[np.int64]:
    """(n,) each row's period, or 0 where it has no time."""
    cells = table.cells(column)

    def refuse(places: NDArray[np.intp], fault: str) -> None:
        if len(places):
            row, text = table.row_number(places[0]), as_text(cells)[int(places[0])]
            raise InvalidInput(f"Column {cells.name!r} has {text[:80]!r} in row {row:,}, {fault}")

    times, has_offset, unread = _read(cells, table)
    refuse(
        unread,
        "which is not a time, or could be either of two. Write it as in 2024-01-31T09:30:00, or "
        "give `date_order`.",
    )
    is_given = ~np.isnat(times)
    seconds = np.where(is_given, times.astype("datetime64[s]").astype(np.int64), EARLIEST)
    refuse(np.flatnonzero(seconds < EARLIEST), "which is before 1971. Is it a stand-in for none?")
    # No zone is a day ahead, and a far later year would overflow.
    seconds = np.minimum(seconds, int(now) + 2 * 86_400)
    instants = np.where(has_offset, seconds, calendar.instants(seconds))
    refuse(
        np.flatnonzero(instants > now + CLOCK_SKEW_SECONDS),
        f"which is in the future. A time with no offset is taken to be in {calendar.zone.key}.",
    )
    return calendar.numbers(instants) * is_given


def _read(cells: pl.Series, table: Table) -> tuple[NDArray[np.datetime64], Flags, NDArray[np.intp]]:
    """The times, which are in UTC where they have an offset, and the places of other cells."""
    if cells.dtype in (pl.Date, pl.Datetime):
        times, unread = read_dates(cells, table.notation, Style())
        return times, np.full(len(cells), bool(getattr(cells.dtype, "time_zone", None))), unread
    text = as_text(cells)
    if len(text) <= FEW_CELLS:
        times, unread = read_dates(text, table.notation, Style())
        return times, np.array([bool(re.search(_OFFSET, t or "")) for t in text.to_list()]), unread
    has_offset = text.str.contains(_OFFSET).fill_null(False).to_numpy()
    times = _read_iso(text)
    rest = np.flatnonzero(np.isnat(times))
    others, order = text.gather(rest), table.notation.date_order
    # Without a stated order, a date must not take its meaning from the other rows of its batch.
    style = find_date_spelling([others], order) if order and len(rest) else Style()
    times[rest], unread = read_dates(others, table.notation, style)
    return times, has_offset, rest[unread]


def _read_iso(text: pl.Series) -> NDArray[np.datetime64]:
    """What nearly every program writes, whatever its fractions and offsets. NaT for the rest."""
    cell = pl.col("cell")
    in_utc = pl.when(cell.str.contains(_ISO + "$")).then(cell + "Z")
    iso = in_utc.when(cell.str.contains(_ISO_WITH_OFFSET)).then(cell)
    parsed = iso.str.replace(" ", "T", literal=True).str.to_datetime(
        "%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", strict=False, cache=False
    )
    return text.to_frame("cell").select(parsed).to_series().to_numpy(writable=True)

"""Names, numbers and times as the pages write them."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

from evenhand.reports.markup import with_code
from evenhand.words import counted

MONITOR_STATUSES = {"ok": "No alert", "alerting": "Alerting", "unknown": "Cannot tell"}


def heading(name: str) -> str:
    """`missingness_study` as "Missingness study"."""
    return "URL" if name == "url" else name.replace("_", " ").capitalize()


def figure(number: float) -> str:
    if number == round(number) or abs(number) >= 1_000:
        return f"{number:.0f}" if abs(number) < 10_000 else f"{number:,.0f}"
    return f"{number:.4g}"


def share(part: int, whole: int) -> str:
    percent = 100 * part / whole
    if 0 < percent < 1:
        return "<1%"
    return ">99%" if 99 < percent < 100 else f"{percent:.0f}%"


def duration(seconds: float) -> str:
    if seconds < 1:
        return "under a second"
    if seconds < 90:
        return counted(round(seconds), "second")
    if seconds < 90 * 60:
        return counted(round(seconds / 60), "minute")
    return counted(round(seconds / 3_600), "hour")


def moment(time: datetime) -> Markup:
    """Relative while it is recent, since the reader's time zone is unknown."""
    seconds = (datetime.now(UTC) - time).total_seconds()
    if seconds < 90:
        text = "just now"
    else:
        text = f"{duration(seconds)} ago" if seconds < 86_400 else f"{time.day} {time:%b %Y}"
    element = Markup('<time datetime="{}" title="{}">{}</time>')
    return element.format(time.isoformat(), f"{time:%Y-%m-%d %H:%M} UTC", text)


FILTERS: dict[str, Callable[..., Any]] = {
    write.__name__: write
    for write in (heading, counted, figure, share, duration, moment, with_code)
}

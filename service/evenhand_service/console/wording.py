"""Names, numbers and times as the pages write them."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

_QUOTED_OR_CODE = re.compile(r"""((?<!\w)'[^']*'|"[^"]*"|`[^`]+`)""")


def heading(name: str) -> str:
    """`missingness_study` as "Missingness study"."""
    return name.replace("_", " ").capitalize()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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


def with_code(sentence: object) -> Markup:
    """Backticks set off code, except in the user's own values, which messages put in quotes."""
    pieces = _QUOTED_OR_CODE.split(str(sentence))
    return Markup().join(
        Markup("<code>{}</code>").format(piece[1:-1]) if place % 2 and piece[0] == "`" else piece
        for place, piece in enumerate(pieces)
    )


FILTERS: dict[str, Callable[..., Any]] = {
    write.__name__: write
    for write in (heading, counted, figure, share, duration, moment, with_code)
}

"""The alerts that a monitor's history holds, whenever its rows arrived."""

from collections.abc import Sequence

from pydantic import Field

from evenhand.model import Model
from evenhand.monitors.spec import MonitorSpec
from evenhand.words import counted

DRIFT, STALE = "drift", "stale"

_SILENT = {"hour": 3, "day": 3, "week": 2, "month": 2}
# A silence of up to a long weekend may be the feed's habit.
_HABIT = {"hour": 96, "day": 4, "week": 0, "month": 0}
_HABIT_LASTS = {"hour": 24 * 28, "day": 91, "week": 0, "month": 0}
_ABBREVIATIONS = {
    "tpr": "true positive rate",
    "fpr": "false positive rate",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
}


def spoken(metric: str) -> str:
    """A criterion or a rate within a sentence: `equal opportunity`."""
    return " ".join(_ABBREVIATIONS.get(word, word) for word in metric.split("_"))


class Episode(Model):
    subject: str
    """DRIFT, STALE, or a check as JSON."""
    opened: int
    resolved: int | None = None
    columns: list[str] = Field(default_factory=list)
    message: str

    def overlaps(self, opened: int, resolved: int | None) -> bool:
        return (resolved is None or self.opened <= resolved) and (
            self.resolved is None or opened <= self.resolved
        )


def silences(
    spec: MonitorSpec, fed: Sequence[int], *, created: int, current: int
) -> tuple[list[Episode], int | None]:
    """From the periods that have a decision: the `stale` alerts, and when the next would open."""
    episodes, habits = [], list[tuple[int, int]]()
    starts = fed or [created]
    for last, following in zip(starts, [*starts[1:], None], strict=True):
        if following == last + 1:
            continue
        habits = [(at, gap) for at, gap in habits if last - at <= _HABIT_LASTS[spec.period]]
        usual = max((gap for _, gap in habits), default=0)
        patience = spec.stale_after or max(_SILENT[spec.period], usual + usual // 4 + 1)
        opens = last + patience + 1
        if opens <= (current if following is None else following):
            since = f"after {spec.calendar.name(last)}" if fed else "since the monitor was made"
            message = f"No decision came in the {counted(patience, spec.period)} {since}."
            episodes.append(
                Episode(subject=STALE, opened=opens, resolved=following, message=message)
            )
        if following and following - last - 1 <= _HABIT[spec.period]:
            habits.append((following, following - last - 1))
    return episodes, opens if opens > current else None

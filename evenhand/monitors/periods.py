"""Hours, days, weeks and months in a time zone, numbered so that neighbours differ by one."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

Period = Literal["hour", "day", "week", "month"]
Seconds = NDArray[np.int64]

HOUR, DAY = 3_600, 86_400
PER_YEAR: dict[Period, int] = {"hour": 8_784, "day": 366, "week": 53, "month": 12}
# Clocks change only on a quarter of an hour.
_QUARTER = 900
_EPOCH = datetime(1970, 1, 1)
_MONDAY_BEFORE_EPOCH = 3


@dataclass(frozen=True)
class Calendar:
    """Days, weeks (from Monday) and months follow the wall clock. An hour is always 60 minutes."""

    period: Period
    zone: ZoneInfo

    def numbers(self, instants: Seconds) -> NDArray[np.int64]:
        """The period of each instant, which is given in seconds since 1970."""
        if self.period == "hour":
            return (instants + self._past_the_hour) // HOUR
        days = (instants + self._offsets(instants, of_wall_clock=False)) // DAY
        if self.period == "month":
            return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        return days if self.period == "day" else (days + _MONDAY_BEFORE_EPOCH) // 7

    def number(self, instant: float) -> int:
        return int(self.numbers(np.array([instant], np.int64))[0])

    def start(self, number: int) -> datetime:
        if self.period == "hour":
            instant: float = number * HOUR - self._past_the_hour
        elif self.period == "month":
            instant = datetime(
                1970 + number // 12, number % 12 + 1, 1, tzinfo=self.zone
            ).timestamp()
        else:
            days = number if self.period == "day" else 7 * number - _MONDAY_BEFORE_EPOCH
            instant = (_EPOCH + timedelta(days)).replace(tzinfo=self.zone).timestamp()
        return datetime.fromtimestamp(instant, self.zone)

    def name(self, number: int) -> str:
        """For a sentence."""
        formats = {"hour": "%Y-%m-%d %H:%M", "week": "the week of %Y-%m-%d", "month": "%Y-%m"}
        return self.start(number).strftime(formats.get(self.period, "%Y-%m-%d"))

    def instants(self, wall_clock: Seconds) -> Seconds:
        """A time that the clock shows twice is taken as the first."""
        return wall_clock - self._offsets(wall_clock, of_wall_clock=True)

    def _offsets(self, times: Seconds, *, of_wall_clock: bool) -> Seconds:
        if self.zone.key == "UTC":
            return np.zeros_like(times)
        quarters, places = np.unique(times // _QUARTER, return_inverse=True)
        moments = (_EPOCH + timedelta(seconds=_QUARTER * each) for each in quarters.tolist())
        if not of_wall_clock:
            moments = (moment.replace(tzinfo=UTC).astimezone(self.zone) for moment in moments)
        return np.array([self._offset(moment) for moment in moments], np.int64)[places]

    def _offset(self, moment: datetime) -> int:
        return int((self.zone.utcoffset(moment) or timedelta()).total_seconds())

    @property
    def _past_the_hour(self) -> int:
        """In India, hours begin at half past those of UTC."""
        return self._offset(datetime(2025, 1, 1)) % HOUR

"""As `monitor_alarms`, for monitors that are judged 8,784 times a year."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from benchmarks.harness import Figure
from benchmarks.monitor_alarms import WORLDS, false_alerts


def _figures(rows: int) -> list[Figure]:
    return list(false_alerts("hour", list(WORLDS), [rows]))


def measure() -> Iterator[Figure]:
    with ProcessPoolExecutor(2) as pool:
        for figures in pool.map(_figures, [20, 20_000]):
            yield from figures

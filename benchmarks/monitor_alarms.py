"""Monitors' false alerts and delays, on simulated counts.

Each share is of 1,000 years in which the model is exactly on every limit, and is the worst of the
volumes and cases tried: two groups; four groups under three checks; a rare decision with the
smaller group ahead; and a limit of no gap at all. Hours have a benchmark of their own.
"""

from collections.abc import Iterator

from benchmarks.harness import Figure
from tests.monitors import simulation

YEARS = 1_000
WORLDS = {
    "two groups": simulation.TWO_GROUPS,
    "four groups, three checks": simulation.SEVERAL,
    "a rare decision": simulation.RARE,
    "a limit of 0": simulation.NO_GAP,
}


def false_alerts(period: str, worlds: list[str], volumes: list[int]) -> Iterator[Figure]:
    for rows in volumes:
        shares = {n: 100 * simulation.false_alerts(WORLDS[n], period, rows, YEARS) for n in worlds}
        yield Figure(
            f"Years with a false alert, by the {period}, {rows:,} rows a day",
            max(shares.values()),
            "%",
            at_most=5,
            note="; ".join(f"{name} {share:.1f}" for name, share in shares.items()),
        )


def measure() -> Iterator[Figure]:
    for ratio, limit, best in ((0.6, 15, 10), (0.7, 54, 36)):
        delay = simulation.median_delay(ratio, 4_000)
        yield Figure(
            f"Median delay after a fall from 0.9 to {ratio}, 200 rows a day",
            delay,
            "days",
            at_most=limit,
            note=f"{delay / best:.2f} times that of a CUSUM that knows the change",
        )
    for period in ("day", "week", "month"):
        yield from false_alerts(period, list(WORLDS), [20, 200, 20_000])

"""The fair forecast, from submit to result, on two groups of two noisy trajectories with gaps.

A time is that of the slowest of the three objectives, each the median over five random series.
"""

import statistics
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Figure, seconds, service
from tests.forecast.series import SPEC, linear_system

OBJECTIVES = ("subgroup", "instantaneous", "pooled")


def measure() -> Iterator[Figure]:
    with service() as running:
        api = running.api
        for periods, target in ((20, 0.5), (1_000, 5.0)):
            datasets = [api.upload(linear_system(seed, periods=periods)) for seed in range(5)]
            specs = [{"kind": "forecast", "dataset": d, "horizon": 10, **SPEC} for d in datasets]
            api.run(specs[0])
            times = {
                objective: statistics.median(
                    seconds(partial(api.run, spec | {"objective": objective}), repeats=1, warmups=0)
                    for spec in specs
                )
                for objective in OBJECTIVES
            }
            yield Figure(
                f"Forecast of {periods:,} periods",
                max(times.values()),
                "s",
                at_most=target,
                note=", ".join(f"{name} {time:.2f} s" for name, time in times.items()),
            )

"""`alternatives` through HTTP with two slots: Adult, a million rows, and one row by the plan.

The million are Adult's rows drawn again, with noise in the ages and hours so that few are equal.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.alternatives import adult
from benchmarks.harness import Figure, peak_memory, seconds, service


def measure(rows: int = 1_000_000) -> Iterator[Figure]:
    case, random = adult(), np.random.default_rng(0)
    many = case.frame.sample(rows, with_replacement=True, seed=0).with_columns(
        pl.col(name) + random.normal(0, 1, rows).round(2) for name in ("age", "hours-per-week")
    )
    with service(slots=2) as running:
        api = running.api

        def search(frame: pl.DataFrame) -> float:
            spec = case.spec | {"dataset": api.upload(frame)}
            return seconds(lambda: api.run(spec), repeats=1, warmups=0)

        search(case.frame.head(2_000))
        yield Figure("The default search of Adult", search(case.frame), "s", at_most=15)

        row = case.frame.head(1).select(case.features).to_dicts()
        taken = seconds(
            lambda: api.post("/v1/plans/alternatives/transform", json=row).raise_for_status(),
            repeats=300,
            warmups=30,
        )
        yield Figure("One row through its plan", taken * 1e3, "ms", at_most=5)

        with peak_memory(running.compute_children()) as peak:
            taken = search(many)
        yield Figure(f"The default search of {rows:,} rows", taken, "s", at_most=120)
        yield Figure("Its peak memory in a slot", peak.gigabytes, "GB", at_most=1.5)

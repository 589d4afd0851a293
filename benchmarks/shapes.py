"""Every kind on shapes of made-up data that nothing was tuned to: seconds from submit to result.

One slot, one run each, after a warm-up on 500 rows. The wide shapes have 20,000 rows. Studies make
two repetitions of a small design, and the forecast has six trajectories.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.harness import Figure, peak_memory, seconds, service
from evenhand.analyses import KINDS
from evenhand.samples import demand, hiring
from tests.support import specs

ROWS = 20_000
FEATURES = ["experience", "hours", "test_score"]
STUDIES = {
    "repetitions": 2,
    "research_sizes": [100, 300],
    "mechanisms": ["mar"],
    "treatments": ["mode"],
}


def _labels(prefix: str, levels: int) -> pl.Series:
    return pl.Series(
        [f"{prefix}{code}" for code in np.random.default_rng(1).integers(0, levels, ROWS)]
    )


def _shapes() -> Iterator[tuple[str, pl.DataFrame, dict[str, object]]]:
    yield "500 rows", hiring(500, seed=5), {}
    yield "500,000 rows", hiring(500_000, seed=5), {}
    yield "5 million rows", hiring(5_000_000, seed=5), {}
    base = hiring(ROWS, seed=5)
    noise = pl.DataFrame(np.random.default_rng(2).normal(size=(ROWS, 197)).round(3))
    yield "200 features", base.hstack(noise), {"features": FEATURES + noise.columns}
    sensitive = [{"column": "site", "reference": "site0"}]
    yield "50 groups", base.with_columns(site=_labels("site", 50)), {"sensitive": sensitive}
    yield (
        "1,000 levels",
        base.with_columns(job=_labels("job", 1_000)),
        {"features": [*FEATURES, "job"]},
    )


def measure() -> Iterator[Figure]:
    with service() as running:
        api = running.api
        for number, (shape, frame, changes) in enumerate(_shapes()):
            dataset = api.upload(frame)
            for name, kind in KINDS.items():
                if kind.sample != "hiring":
                    continue
                fields = kind.spec.model_fields
                wanted = {k: v for k, v in (STUDIES | changes).items() if k in fields}
                spec = specs.example(name, dataset, **wanted)
                yield _timed(running, f"`{name}`, {shape}", spec, warmups=int(number == 0))
        for periods in (100, 500, 5_000):
            spec = specs.example("forecast", api.upload(demand(periods)))
            yield _timed(
                running, f"`forecast`, {periods:,} periods", spec, warmups=int(periods == 100)
            )


def _timed(running, name: str, spec: dict[str, object], *, warmups: int) -> Figure:
    with peak_memory(running.compute_children()) as peak:
        taken = seconds(lambda: running.api.run(spec), repeats=1, warmups=warmups)
    return Figure(name, taken, "s", note=f"{peak.gigabytes:.1f} GB")

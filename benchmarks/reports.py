"""A report through HTTP, for the largest results that people ask for, on made-up data.

The first report is timed once, in a server that has not drawn a chart yet. The others are medians.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.harness import Figure, seconds, service
from evenhand.analyses import KINDS
from evenhand.samples import demand, hiring

TARGET = 2
GROUPS = 50
FEATURES = ["age", "experience", "hours", "test_score", "salary", "score", "department"]
BY_GROUP = {"sensitive": [{"column": "group", "reference": "group 0"}]}
CASES = {
    "a repair of 7 features and 50 groups": ("repair", BY_GROUP | {"features": FEATURES}),
    "an audit of 50 groups and 400 intersections": (
        "audit",
        {"sensitive": ["group", "race", "sex"], "score": {"column": "score", "favorable": "high"}},
    ),
    "a post-processor for 50 groups": ("postprocess", BY_GROUP),
    "the full missing-data study of 50 groups": (
        "missingness_study",
        BY_GROUP
        | {
            "treatments": ["listwise", "mode", "regression", "knn"],
            "models": ["logistic", "forest", "boosting", "svm"],
            "repetitions": 2,
        },
    ),
    "a study of repairs over 4 sizes and 3 grids": (
        "repair_study",
        {
            "features": FEATURES[:4],
            "research_sizes": [200, 400, 800, 1_600],
            "supports": [10, 30, 100],
            "repetitions": 2,
        },
    ),
    "a forecast of 1,000 periods": ("forecast", {}),
}


def measure() -> Iterator[Figure]:
    people = hiring(4_000)
    groups = np.random.default_rng(1).integers(GROUPS, size=people.height)
    people = people.with_columns(group=pl.Series([f"group {group}" for group in groups]))
    with service() as running:
        api = running.api
        datasets = {"hiring": api.upload(people), "demand": api.upload(demand(1_000))}
        for place, (name, (kind, fields)) in enumerate(CASES.items()):
            job = api.run(
                {**KINDS[kind].example, **fields, "dataset": datasets[KINDS[kind].sample]}
            )

            def report(job_id: str = job["id"]) -> None:
                api.get(f"/v1/jobs/{job_id}/report").raise_for_status()

            if place == 0:
                first = seconds(report, repeats=1, warmups=0)
                yield Figure("A server's first report", first, "s", at_most=TARGET)
            yield Figure(f"Report of {name}", seconds(report, repeats=3), "s", at_most=TARGET)

"""How fast a repair is, on Adult's age and hours, by sex, given education.

The million rows are drawn from Adult with replacement. Evenhand's transform goes from frame to
frame, with groups as text. The peers get a pandas frame and sex as a category, and have no strata
to keep apart. The HTTP call sends and receives the four columns as Parquet. The job has all of
Adult's columns. The 200 features are the made-up sample's three and 197 of noise, in 20,000 rows;
then the noise differs between the groups too, so that every feature needs a map.
"""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import Figure, peak_memory, seconds, service
from benchmarks.repair import ADULT, TWO, read_adult
from benchmarks.repair_peers import peers
from evenhand.plans.apply import Transform
from evenhand.plans.document import read_document
from evenhand.samples import hiring
from evenhand.tables import Table
from tests.support.deployment import as_parquet

PARQUET = {"Content-Type": "application/vnd.apache.parquet"}


def measure() -> Iterator[Figure]:
    whole = read_adult().sample(fraction=1, shuffle=True, seed=0)
    adult = whole.select("sex", "education-num", *TWO)
    research, million = adult[:10_000], adult.sample(1_000_000, with_replacement=True, seed=1)
    times = _peer_seconds(research, million)
    best = min(times.values())
    others = ", ".join(f"{name} {taken:.2f} s" for name, taken in times.items())

    with service() as running:
        api = running.api
        spec = {"kind": "repair", "dataset": api.upload(research), "features": TWO, **ADULT}
        fit = seconds(lambda: api.run(spec))
        yield Figure("Fit 10,000 rows, evidence included, through HTTP", fit, "s", at_most=1)

        _, plan = read_document(api.get("/v1/plans/repair/export").raise_for_status().content)

        def in_process() -> pl.DataFrame:
            return Transform(plan, Table(million), seed=0, on_unknown="fail").whole()

        ours = seconds(in_process, repeats=9)
        note = f"{ours:.3f} s; {others}"
        yield Figure(
            "Transform a million rows, against the faster peer",
            best / ours,
            "x",
            at_least=12,
            note=note,
        )

        body = as_parquet(million)
        route = "/v1/plans/repair/transform"
        call = seconds(lambda: api.post(route, content=body, headers=PARQUET).raise_for_status())
        yield Figure(
            "The same through HTTP, against the peer in process",
            best / call,
            "x",
            at_least=1,
            note=f"{call:.3f} s",
        )

        archive = api.upload(whole.sample(10_000_000, with_replacement=True, seed=2))
        started = time.perf_counter()
        with peak_memory(running.compute_children()) as peak:
            api.run({"kind": "transform", "dataset": archive, "plan": "repair"})
        name = f"A transform job of 10 million rows and {whole.width} columns"
        yield Figure(f"{name}: time", time.perf_counter() - started, "s", at_most=20)
        yield Figure(f"{name}: memory", peak.gigabytes, "GB", at_most=1)

        for name, gap, limit in (("", 0, 8), (", all of which differ", 0.2, None)):
            yield Figure(f"Fit 200 features{name}", _wide_seconds(api, gap), "s", at_most=limit)


def _wide_seconds(api, gap: float) -> float:
    rows = hiring(20_000, seed=5)
    shift = gap * (rows["sex"] == "male").fill_null(False).to_numpy()[:, None]
    noise = pl.DataFrame((np.random.default_rng(2).normal(size=(len(rows), 197)) + shift).round(3))
    features = ["experience", "hours", "test_score", *noise.columns]
    spec = {"kind": "repair", "sensitive": ["sex"], "given": ["degree"], "id_column": "id"}
    # The first wide repair on a machine compiles its trees.
    api.run(spec | {"dataset": api.upload(rows.hstack(noise)[:500]), "features": features[:30]})
    spec |= {"dataset": api.upload(rows.hstack(noise)), "features": features}
    return seconds(lambda: api.run(spec), repeats=1, warmups=0)


def _peer_seconds(research: pl.DataFrame, batch: pl.DataFrame) -> dict[str, float]:
    def arguments(rows: pl.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        features = pd.DataFrame({column: rows[column].to_numpy() for column in TWO})
        return features, pd.Series(rows["sex"].to_list(), name="sex", dtype="category")

    rows = arguments(batch)
    with peers() as others:
        transforms = {name: peer(*arguments(research)) for name, peer in others.items()}
    return {
        name: seconds(lambda transform=transform: transform(*rows), repeats=3, warmups=0)
        for name, transform in transforms.items()
    }

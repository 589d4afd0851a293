"""Imputation on 30,148 complete rows of Adult, half of them given MAR holes in two columns.

The peer is scikit-learn's KNNImputer on scaled numbers and indicators. It is timed on a tenth of
the holed rows and scaled, as its time is in step with them. The other figures go through HTTP.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from sklearn.impute import KNNImputer
from sklearn.preprocessing import minmax_scale

from benchmarks.harness import Figure, public_data, seconds, service
from evenhand.analyses.features import describe_features
from evenhand.methods.missing.indicators import fit_indicators
from evenhand.methods.missing.neighbours import Neighbours
from evenhand.plans.features import read_matrix
from evenhand.tables import Table
from tests.support.deployment import Api, as_parquet

ROWS = 30_148
HOLED = ["age", "relationship"]
SENSITIVE = [{"column": "sex", "reference": "Male"}]


def measure() -> Iterator[Figure]:
    adult = pl.read_csv(public_data() / "data/adult.csv").drop("fnlwgt", "income")
    with service() as running:
        api = running.api
        spec = {"sensitive": SENSITIVE, "dataset": api.upload(adult.drop_nulls().head(ROWS))}
        ampute = partial(api.run, spec | {"kind": "ampute", "columns": HOLED, "mechanism": "mar"})
        yield Figure("Make MAR holes", seconds(ampute, repeats=3), "s")
        spec["dataset"] = ampute()["result"]["dataset"]
        holed = api.download(spec["dataset"])
        audit = partial(api.run, spec | {"kind": "missingness_audit"})
        yield Figure("Missingness audit", seconds(audit, repeats=3), "s")
        for method in ("regression", "knn"):
            yield from _through_http(api, spec, holed, method)
    yield from _beside_scikit_learn(holed)


def _through_http(api: Api, spec: dict, holed: pl.DataFrame, method: str) -> Iterator[Figure]:
    features = holed.drop("sex").columns
    fit = {"kind": "impute", "name": method, "method": method, "features": features}
    run = partial(api.run, spec | fit | {"columns": HOLED})
    yield Figure(f"Fit a {method} plan", seconds(run, repeats=3), "s")

    def send(**body: object) -> None:
        api.post(f"/v1/plans/{method}/transform", **body).raise_for_status()

    parquet = {"content-type": "application/vnd.apache.parquet"}
    batch = partial(send, content=as_parquet(holed), headers=parquet)
    yield Figure(f"Fill every row by {method}", seconds(batch, repeats=3), "s")
    row = partial(send, json=holed.filter(pl.col("age").is_null()).head(1).to_dicts())
    yield Figure(f"Fill one row by {method}", 1000 * seconds(row, repeats=100), "ms")


def _beside_scikit_learn(holed: pl.DataFrame) -> Iterator[Figure]:
    table = Table(holed)
    features = describe_features(table, holed.columns)
    values, levels = read_matrix(table, features), [feature.levels for feature in features]
    ours = seconds(lambda: Neighbours(values, levels, k=5).fill(values), repeats=3)
    terms = minmax_scale(fit_indicators(values, levels).expand(values))
    tenth = terms[np.isnan(terms).any(axis=1)][::10]
    peer = 10 * seconds(partial(KNNImputer().fit(terms).transform, tenth), repeats=1, warmups=0)
    yield Figure("k-NN imputation in process", ours, "s", at_most=0.54)
    yield Figure(
        "k-NN imputation against KNNImputer",
        peer / ours,
        "x",
        at_least=2,
        note=f"it takes {peer:.0f} s",
    )

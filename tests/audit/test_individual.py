"""People with like features, and proxies among many features."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp

from evenhand.methods.evidence.dependence import dependences
from evenhand.methods.evidence.recoverability import recoverability
from evenhand.methods.evidence.wide_trees import WideTrees
from evenhand.methods.metrics import individual
from tests.audit.hidden import WAYS, hidden
from tests.audit.running import audit, by_name, label
from tests.reports.jobs import finished
from tests.reports.pages import said, table_of

SPEC = {"sensitive": [{"column": "group", "reference": "a"}], "prediction": label("d")}


def people(rows=600, *, penalty=0.0, shift=0.0):
    rng = np.random.default_rng(0)
    is_b = rng.random(rows) < 0.4
    x, pay = rng.normal(size=rows) + shift * is_b, 1e4 * rng.normal(size=rows)
    d, y = (x - cut + rng.normal(size=rows) / 2 > 0 for cut in (penalty * is_b, 0))
    return pl.DataFrame(
        {"group": np.where(is_b, "b", "a"), "x": x, "pay": pay, "d": 1 * d, "y": 1 * y}
    )


def test_the_figures_are_those_of_aif360_and_of_a_plain_search():
    from aif360.sklearn import metrics

    frame = people(penalty=0.5)
    found = audit(frame, **SPEC, outcome=label("y"), features=["x", "pay"]).individual
    x, d, is_a = (
        frame["x", "pay"].to_numpy(),
        frame["d"].to_numpy(),
        (frame["group"] == "a").to_numpy(),
    )
    x = x / x.std(axis=0)
    y = pd.Series(frame["y"].to_numpy(), index=pd.Index(frame["group"].to_list(), name="group"))
    assert found.consistency == approx(metrics.consistency_score(x, d))
    assert found.theil == approx(metrics.generalized_entropy_error(y, d, alpha=1))
    between = metrics.between_group_generalized_entropy_error(y, d, alpha=1)
    assert found.attributes[0].theil_between == approx(between)
    b = by_name(found.attributes[0])["b"]
    match = d[is_a][cdist(x[~is_a], x[is_a]).argmin(axis=1)]
    assert (b.match_better, b.match_worse) == approx(
        ((match > d[~is_a]).mean(), (match < d[~is_a]).mean())
    )
    assert b.difference.value == approx(b.match_worse - b.match_better)


def test_ties_are_shared_so_the_order_of_rows_does_not_matter():
    frame = people().with_columns(x=pl.col("x").round(), job=pl.col("pay") > 0)
    first, second = (
        by_name(audit(rows, **SPEC, features=["x", "job"]).individual.attributes[0])["b"]
        for rows in (frame, frame.sort("d"))
    )
    assert (first.consistency, first.match_better) == approx(
        (second.consistency, second.match_better)
    )


def test_a_match_is_of_the_same_stratum_and_never_the_same_person():
    frame = people().with_row_index("id").with_columns(site=pl.col("d"))
    within = audit(frame, **SPEC, features=["pay"], given=["site"]).individual
    assert within.consistency == within.consistency_floor == 1
    once = audit(frame, **SPEC, features=["pay"]).individual
    repeated = audit(pl.concat([frame] * 5), **SPEC, features=["pay"], id_column="id").individual
    assert (repeated.people, repeated.consistency) == (600, approx(once.consistency))


def test_weights_weigh_the_measured_people():
    frame = people().with_columns(w=1 + 1e6 * pl.col("d"))
    found = audit(frame, **SPEC, features=["pay"], weight="w").individual
    assert by_name(found.attributes[0])["b"].match_better < 1e-4


def test_a_clear_headline_does_not_hide_that_like_people_fare_differently():
    def job(**how):
        return finished({"kind": "audit", **SPEC, "features": ["x"]}, people(4000, **how))

    unlike = job(penalty=0.7, shift=0.7)
    assert unlike.result["verdict"] == "clear"
    assert "leaving aside a gap by group among people with like features" in said(unlike)
    assert (
        float(table_of(unlike, "People with like features by group")["b"]["Match did better"][:-1])
        > 20
    )
    assert "leaving aside" not in said(job())


@pytest.mark.parametrize(
    ("own", "others", "levels"), [(200, 200, 0), (300, 40, 0), (12, 200, 0), (300, 60, 4)]
)
def test_the_interval_of_a_matched_difference_covers(own, others, levels):
    rng, covered = np.random.default_rng(1), 0
    is_reference = np.arange(own + others) >= own
    for _ in range(600):
        x = (
            rng.integers(0, levels, (own + others, 1)) / levels
            if levels
            else rng.random((own + others, 1))
        )
        d = 1.0 * (rng.random(len(x)) < 0.2 + 0.3 * x[:, 0] + 0.1 * is_reference)
        (match,) = individual.nearest(x, d, np.zeros(len(x), np.int32), own, [(is_reference, 1)])
        found = individual.matched_difference(d[:own], match, np.ones(own), 1.96)
        covered += found.low <= -0.1 <= found.high
    assert 0.93 <= covered / 600 <= 0.995


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_the_trees_for_many_features_find_what_lightgbm_finds(way):
    values, groups, categorical = hidden(way, 3000, 26)
    ours, theirs = (
        recoverability(values, groups, 0 * groups, categorical=categorical, trees=trees)
        for trees in (WideTrees.of(values, categorical), None)
    )
    assert ours.auc > theirs.auc - 0.025
    assert (ours.auc > 0.5 + 2 * ours.standard_error) == (way != "nowhere")


def test_features_measured_together_have_the_figures_that_each_has_alone():
    values, groups, _ = hidden("in the gaps", 500, 3)
    values[:, 1] = values[:, 1].round()
    together = dependences(values, groups, 0 * groups, categorical=[False] * 3)
    for column, found in zip(values.T, together, strict=True):
        assert [found] == dependences(column[:, None], groups, 0 * groups, categorical=[False])
        samples = (column[groups == group] for group in (0, 1))
        assert found.distance == approx(ks_2samp(*samples, nan_policy="omit").statistic)


def test_a_sample_has_more_of_a_small_group_and_weighs_it_back(monkeypatch):
    frame = people(4000).with_columns(group=pl.Series(["a"] * 3900 + ["b"] * 100))
    frame = frame.with_columns(d=pl.when(group="a").then(0).otherwise("d"))
    frame = frame.with_columns(x=pl.col("x") + 50 * (pl.col("group") == "b"))
    whole = audit(frame, **SPEC, features=["x"]).individual
    monkeypatch.setattr("evenhand.analyses.audit.neighbours.MAX_WORK", 1)
    drawn = audit(frame, **SPEC, features=["x"]).individual
    assert (whole.people, drawn.people, drawn.attributes[0].groups[1].people) == (4000, 1000, 100)
    assert drawn.consistency == approx(whole.consistency)
    assert whole.consistency < 1


def test_an_audit_of_many_features_finds_the_proxy_among_them():
    values, groups, _ = hidden("in one mean", 600, 30)
    frame = pl.DataFrame(values)
    known = pl.Series(np.where(groups, "b", "a")).scatter(range(50), None)
    found = audit(
        frame.with_columns(group=known, d=np.arange(600) % 2), **SPEC, features=frame.columns
    )
    assert found.attributes[0].proxies.recoverability.low > 0.55
    assert found.attributes[0].proxies.features[0].column == frame.columns[-1]

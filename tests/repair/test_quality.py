"""Whether the group is hidden on rows that the plan never saw, and at what cost."""

import numpy as np
import ot
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from evenhand.errors import InvalidInput
from tests.repair.made_up import ADULT, MIXED, apply, in_groups, ks, mixed


def auc(frame, features):
    x = frame.select(features).with_columns(pl.col(pl.String).rank("dense")).to_numpy()
    y = (frame["group"] == "a").to_numpy()
    model = HistGradientBoostingClassifier(max_iter=40, random_state=0).fit(x[::2], y[::2])
    return roc_auc_score(y[1::2], model.decision_function(x[1::2]))


def test_adults_archive_is_repaired(fit, transform_job, adult):
    plan, _ = fit(adult[:10_000], **ADULT)
    result, repaired = transform_job(plan, adult[10_000:])
    age, hours = result.evidence.features
    assert (age.before.distance, hours.before.distance) == pytest.approx((0.11, 0.22), abs=0.015)
    for feature in (age, hours):
        assert feature.after.distance < 0.035
        assert ks(repaired, feature.column, "sex") < 0.035
    assert result.evidence.recoverability.before > 0.65
    assert result.evidence.recoverability.after < 0.545
    assert not result.drift.detected


def test_equal_marginals_with_opposite_correlation_are_repaired(fit):
    def draw(rows, seed):
        x, noise = np.random.default_rng(seed).normal(size=(2, 2 * rows))
        y = np.repeat([0.9, -0.9], rows) * x + np.sqrt(1 - 0.81) * noise
        return in_groups(a=x[:rows], b=x[rows:]).with_columns(y=y)

    research, archive, features = draw(2_000, 0), draw(5_000, 1), ["x", "y"]
    assert auc(apply(fit(research, features=features, joint=False)[0], archive), features) > 0.9
    assert auc(apply(fit(research, features=features)[0], archive), features) < 0.54


def test_a_relation_that_is_not_linear_is_repaired(fit):
    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        x, is_a = rng.normal(size=2 * rows), np.arange(2 * rows) < rows
        agrees = ((np.abs(x) > 0.67) == is_a) ^ (rng.random(2 * rows) < 0.15)
        return in_groups(a=x[:rows], b=x[rows:]).with_columns(y=np.where(agrees, "yes", "no"))

    research, archive, features = draw(2_000, 0), draw(5_000, 1), ["x", "y"]
    assert auc(archive, features) > 0.8
    assert auc(apply(fit(research, features=features)[0], archive), features) < 0.56


def test_three_groups_are_hidden_within_each_stratum_but_the_strata_stay_apart(fit):
    plan, result = fit(mixed(6_000, seed=0), **MIXED)
    strata = apply(plan, mixed(12_000, seed=1)).sort("stratum").partition_by("stratum")
    assert all(auc(stratum, MIXED["features"]) < 0.54 for stratum in strata)
    assert strata[1]["x"].mean() - strata[0]["x"].mean() == pytest.approx(1, abs=0.1)
    recoverability = [point.recoverability for point in result.trade_off]
    assert recoverability[0] > recoverability[1] > recoverability[-1]


def test_smoothing_removes_the_comb_that_whole_numbers_leave(fit):
    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        return in_groups(a=rng.integers(20, 70, rows), b=rng.integers(25, 80, rows))

    research, archive = draw(300, 0), draw(8_000, 1)
    rough, smooth = (apply(fit(research, smoothing=s)[0], archive) for s in (0, "auto"))
    assert auc(smooth, ["x"]) < auc(rough, ["x"]) - 0.05


def test_a_lone_continuous_feature_gets_a_deterministic_rising_map(fit):
    rng = np.random.default_rng(0)
    plan, _ = fit(in_groups(a=rng.normal(0, 1, 3_000), b=rng.normal(2, 3, 3_000)))
    batch = in_groups(a=np.linspace(-2, 2, 500))
    repaired = apply(plan, batch)["x"].to_numpy()
    assert (np.diff(repaired) > 0).all()
    assert apply(plan, batch, seed=9)["x"].to_list() == repaired.tolist()
    np.testing.assert_allclose(repaired, 1 + 2 * batch["x"].to_numpy(), atol=0.25)


def test_categories_reach_the_mixture_by_the_fewest_changes(fit):
    counts = np.array([[60, 30, 10], [40, 100, 160]])
    research = in_groups(a=np.repeat([7, 1, 300], counts[0]), b=np.repeat([7, 1, 300], counts[1]))
    plan, _ = fit(research, categorical=["x"])
    batch = pl.concat([research] * 100)
    repaired, mixture = apply(plan, batch)["x"].to_numpy(), counts.sum(axis=0) / counts.sum()
    for name, own in zip("ab", counts, strict=True):
        rows = (batch["group"] == name).to_numpy()
        shares = [np.mean(repaired[rows] == code) for code in (7, 1, 300)]
        np.testing.assert_allclose(shares, mixture, atol=0.015)
        fewest = ot.emd2(own / own.sum(), mixture, 1 - np.eye(3))
        assert np.mean((repaired != batch["x"].to_numpy())[rows]) == pytest.approx(
            fewest, abs=0.015
        )


def test_strength_moves_along_the_geodesic(fit):
    research, batch = mixed(1_500, seed=0), mixed(4_000, seed=1)
    none, part, full = (apply(fit(research, **MIXED, strength=t)[0], batch) for t in (0, 0.3, 1))
    assert none.equals(batch)
    np.testing.assert_allclose(part["x"], 0.7 * batch["x"] + 0.3 * full["x"], atol=1e-9)
    changed = [(frame["kind"] != batch["kind"]).mean() for frame in (part, full)]
    assert changed[0] == pytest.approx(0.3 * changed[1], abs=0.02)


@pytest.mark.parametrize("method", ["quantile", "grid"])
def test_a_constant_feature_is_left_as_it_is(fit, method):
    research = mixed(400, seed=0).with_columns(count=2.5, kind=pl.lit("only"))
    plan, result = fit(research, **MIXED, method=method)
    assert apply(plan, research).drop("x").equals(research.drop("x"))
    assert [feature.damage for feature in result.evidence.features[1:]] == [0, 0]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"features": ["group"]}, "in both `sensitive` and `features`"),
        ({"given": ["group"]}, "in both `sensitive` and `given`"),
        ({"id_column": "x"}, "in both `id_column` and `features`"),
        ({"method": "quantile", "supports": 50}, "`supports` applies only"),
        ({"strength": 1.5}, "strength"),
        ({"where": {"group": "a"}}, "one group 'a'"),
    ],
)
def test_a_spec_that_makes_no_sense_is_refused(fit, spec, message):
    with pytest.raises(InvalidInput, match=message):
        fit(mixed(100, seed=0), **spec)


def test_a_lone_continuous_feature_is_not_given_away_by_the_spacing_of_its_research_rows(fit):
    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        return in_groups(a=rng.normal(0, 1, rows), b=rng.normal(0.6, 1, rows))

    research, archive = draw(250, 0), draw(5_000, 1)
    exact, smooth = (apply(fit(research, smoothing=s)[0], archive) for s in (0, "auto"))
    assert auc(smooth, ["x"]) < 0.6 < auc(archive, ["x"]) < auc(exact, ["x"])


def test_a_gap_in_a_feature_stays_empty(fit):
    def draw(rows):
        return rng.random(rows) + 100 * (rng.random(rows) < 0.5)

    rng = np.random.default_rng(0)
    plan, _ = fit(in_groups(a=draw(2_000), b=draw(2_000)))
    repaired = apply(plan, in_groups(a=draw(2_000), b=draw(2_000)))["x"]
    assert repaired.is_between(2, 99).mean() < 0.04


@pytest.mark.parametrize("strength", [0.3, 0.7, 1])
def test_rounding_keeps_the_mean_so_that_strength_works_on_small_whole_numbers(fit, strength):
    research = in_groups(a=np.repeat([0, 1], [4_000, 1_000]), b=np.repeat([0, 1], [1_000, 4_000]))
    repaired = apply(fit(research, strength=strength)[0], research)
    means = [group["x"].mean() for group in repaired.partition_by("group")]
    assert means == pytest.approx([0.2 + 0.3 * strength, 0.8 - 0.3 * strength], abs=0.025)


def test_one_stray_value_does_not_change_the_smoothing(fit):
    rng = np.random.default_rng(0)
    clean = in_groups(a=rng.integers(20, 70, 1_000), b=rng.integers(25, 80, 1_000))
    stray = pl.concat([clean, in_groups(a=[99_999] * 3)])
    (_, expected), (_, found) = fit(clean), fit(stray)
    assert found.settings[0].smoothing == pytest.approx(expected.settings[0].smoothing, abs=0.4)


def test_with_many_cells_the_trade_off_has_only_its_ends_and_the_strength_asked_for(fit):
    rows = in_groups(a=np.arange(200), b=np.arange(200) + 50, **{f"g{n}": [n] for n in range(25)})
    assert [point.strength for point in fit(rows, strength=0.8)[1].trade_off] == [0, 0.8, 1]

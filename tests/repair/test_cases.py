"""Small inputs that other repairs get wrong."""

import numpy as np
import polars as pl
import pytest

from evenhand.errors import InvalidInput
from evenhand.tables import Table
from tests.repair.made_up import MIXED, apply, in_groups, ks, mixed

both_methods = pytest.mark.parametrize("method", ["quantile", "grid"])


def test_a_plan_repairs_a_later_row_alone_or_in_a_batch(fit):
    plan, result = fit(in_groups(a=[1, 2, 3], b=[11, 12, 13]), smoothing=0)
    assert apply(plan, in_groups(a=[2]))["x"].to_list() == [7]
    assert apply(plan, in_groups(b=[13, 11], a=[2, 3]))["x"].to_list() == [8, 6, 7, 8]
    assert result.evidence.recoverability.after is None
    assert result.evidence.recoverability.reason


@pytest.mark.parametrize("smoothing", [0, "auto"])
def test_a_small_group_does_not_coarsen_the_others(fit, smoothing):
    rng = np.random.default_rng(0)
    large = in_groups(a=rng.integers(300, 800, 2_500), b=rng.integers(350, 850, 2_500))
    plan, _ = fit(pl.concat([large, in_groups(c=rng.integers(300, 850, 45))]), smoothing=smoothing)
    without, _ = fit(large, smoothing=smoothing)
    repaired = apply(plan, large)["x"]
    assert repaired.n_unique() > 0.88 * large["x"].n_unique()
    assert (repaired - large["x"]).std() <= 1.2 * (
        apply(without, large)["x"] - large["x"]
    ).std() + 2


@both_methods
def test_values_out_of_range_stay_apart_and_are_counted(fit, method):
    plan, _ = fit(in_groups(a=np.arange(40, 105), b=np.arange(20, 85)), method=method)
    batch = in_groups(a=[110, 150, 60, 5])
    done = plan.transform(Table(batch), seed=0, on_unknown="fail")
    first, second, *_ = done.columns[0]
    assert (second - first, done.out_of_range) == (40, 3)
    assert abs(first - 100) <= 4


def test_an_unseen_group_is_refused_by_name_and_count(fit):
    plan, _ = fit(in_groups(a=[1, 2, 3], b=[11, 12, 13]))
    with pytest.raises(InvalidInput, match=r"'z' \(2 rows\) in 'group'"):
        apply(plan, in_groups(a=[1], z=[2, 3]))


@both_methods
def test_row_order_does_not_change_what_an_id_gets(fit, method):
    plan, _ = fit(mixed(1_500, seed=0), **MIXED, id_column="id", method=method)
    batch = mixed(300, seed=1)
    assert apply(plan, batch.reverse(), seed=5).reverse().equals(apply(plan, batch))


@both_methods
def test_large_units_do_not_empty_the_plan(fit, method):
    salaries = in_groups(a=[30_000, 50_000], b=[40_000, 60_000])
    plan, _ = fit(salaries, method=method, smoothing=0)
    repaired = apply(plan, pl.concat([salaries] * 2_000))
    assert ks(repaired) < 0.05
    low, high = np.quantile(repaired["x"], [0.25, 0.75])
    assert (low, high) == pytest.approx((35_000, 55_000), abs=2_000)


@both_methods
def test_very_unequal_groups_get_a_plan_and_a_note(fit, method):
    rng = np.random.default_rng(0)
    research = in_groups(a=rng.normal(3, 1, 5), b=rng.normal(0, 1, 960))
    plan, result = fit(research, method=method)
    repaired = apply(plan, research)
    for group in repaired.partition_by("group"):
        assert group["x"].median() == pytest.approx(0, abs=0.35)
    assert any("thin" in note and "a (5)" in note for note in result.notes)

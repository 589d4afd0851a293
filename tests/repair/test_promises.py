"""What every plan promises."""

import numpy as np
import polars as pl
import pytest

from evenhand.errors import InvalidInput
from evenhand.plans.document import read_document, serialise, write_document
from evenhand.tables import Table
from tests.repair.made_up import MIXED, apply, in_groups, ks, mixed

both_methods = pytest.mark.parametrize("method", ["quantile", "grid"])


@both_methods
def test_types_holes_and_ranges_are_kept(fit, method):
    def holed(frame):
        return frame.with_columns(
            pl.when(pl.col("id") % step > 0).then(column)
            for column, step in (("x", 7), ("count", 11), ("kind", 13))
        )

    research, batch = holed(mixed(2_000, seed=0)), holed(mixed(4_000, seed=1))
    plan, result = fit(research, **MIXED, method=method)
    repaired = apply(plan, batch)
    assert repaired.schema == batch.schema
    assert repaired.select(pl.all().is_null()).equals(batch.select(pl.all().is_null()))
    assert repaired.drop(MIXED["features"]).equals(batch.drop(MIXED["features"]))
    assert set(repaired["kind"]) == set(research["kind"])
    for column in ("x", "count"):
        bounds = research[column].min(), research[column].max()
        assert repaired[column].filter(batch[column].is_between(*bounds)).is_between(*bounds).all()
    assert any("stay missing" in note for note in result.notes)


def test_whole_numbers_in_a_float_column_stay_whole(fit):
    research = mixed(500, seed=0).cast({"count": pl.Float64})
    repaired = apply(fit(research, features=["count"], strength=0.5)[0], research)["count"]
    assert (repaired == repaired.round()).all()
    assert (repaired != research["count"]).any()


def test_a_value_beyond_the_range_moves_like_its_cells_end_with_no_noise(fit):
    rng = np.random.default_rng(0)
    research = in_groups(a=rng.normal(2, 1, 200), b=rng.normal(0, 1, 300))
    ends = research.filter(group="a")["x"].sort()[[0, -1]].to_numpy()
    shifts = apply(fit(research, smoothing=0)[0], in_groups(a=ends))["x"].to_numpy() - ends
    noisy, _ = fit(research, smoothing=2)
    for seed in (1, 2):
        beyond = apply(noisy, in_groups(a=[-50.0, 50.0]), seed=seed)["x"]
        np.testing.assert_allclose(beyond, np.array([-50, 50]) + shifts)


@both_methods
@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_changing_the_unit_changes_only_the_unit(fit, method, unit):
    def converted(frame):
        return frame.with_columns(x=(pl.col("x") + 3) * unit)

    research, batch = mixed(1_500, seed=0), mixed(500, seed=1)
    expected = converted(apply(fit(research, **MIXED, method=method)[0], batch))
    found = apply(fit(converted(research), **MIXED, method=method)[0], converted(batch))
    np.testing.assert_allclose(found["x"], expected["x"], rtol=1e-6, atol=1e-6 * unit)
    assert found.drop("x").equals(expected.drop("x"))


def test_an_id_gets_one_result_alone_in_a_batch_and_as_text(fit):
    plan, _ = fit(mixed(1_500, seed=0), **MIXED, id_column="id")
    batch = mixed(40, seed=1)
    together = apply(plan, batch)
    assert pl.concat(apply(plan, batch[n], seed=n) for n in range(40)).equals(together)
    as_text = apply(plan, batch.cast(pl.String))
    assert as_text.cast(together.schema).equals(together)


def test_without_an_id_draws_follow_the_seed_and_the_row_number(fit):
    plan, _ = fit(mixed(1_500, seed=0), **MIXED)
    batch = mixed(300, seed=1)
    whole = apply(plan, batch, seed=3)
    pieces = Table(batch).batches(70)
    assert pl.concat(plan.transform(p, seed=3, on_unknown="fail").onto(p) for p in pieces).equals(
        whole
    )
    assert not apply(plan, batch, seed=4).equals(whole)


def test_rows_sent_singly_with_no_id_are_repaired_as_well_as_a_batch(embedded):
    # Group a is one block of ties, so only fresh draws can spread it like group b.
    rows = in_groups(a=np.full(80, 40), b=np.arange(80))
    spec = {"kind": "repair", "sensitive": ["group"], "features": ["x"]}
    plan = embedded.api.run({**spec, "dataset": embedded.api.upload(rows)})["result"]["plan"]
    route = f"/v1/plans/{plan}/transform"
    singly = [embedded.api.post(route, json=[row]).json()[0] for row in rows.to_dicts()]
    # One shared draw gives at least 0.5, and chance gives 0.35 under once in a million runs.
    assert ks(pl.DataFrame(singly)) < 0.35


@pytest.mark.parametrize("column", ["group", "stratum", "kind"])
def test_what_the_plan_has_not_seen_fails_or_is_kept_and_counted(fit, column):
    plan, _ = fit(mixed(600, seed=0), **MIXED, smoothing=1)
    batch = mixed(50, seed=0).cast({column: pl.String})
    batch[[3, 8], column] = "new"
    with pytest.raises(InvalidInput, match=rf"'new' \(2 rows\) in '{column}'"):
        apply(plan, batch)
    done = plan.transform(Table(batch), seed=0, on_unknown="keep")
    repaired = done.onto(Table(batch))
    assert done.rows_kept == 2
    assert repaired[[3, 8]].equals(batch[[3, 8]])
    assert (repaired["x"] != batch["x"]).sum() == 48


@both_methods
def test_a_feature_that_a_group_never_had_is_not_silently_left(fit, method):
    research = in_groups(a=np.arange(30.0), b=np.arange(30.0) + 9, c=np.full(30, np.nan))
    plan, _ = fit(research, method=method)
    assert apply(plan, in_groups(c=[np.nan]))["x"].is_nan().all()
    with pytest.raises(InvalidInput, match="'x' in the group 'c'"):
        apply(plan, in_groups(c=[4.0]))
    assert plan.transform(Table(in_groups(c=[4.0])), seed=0, on_unknown="keep").rows_kept == 1


@pytest.mark.parametrize("thin_rows", [0, 6])
def test_a_thin_cell_borrows_its_own_groups_rows(fit, thin_rows):
    rng = np.random.default_rng(0)
    full = in_groups(a=rng.normal(0, 1, 2_000), b=rng.normal(10, 1, 2_000))
    thin = in_groups(a=rng.normal(0, 1, 2_000), b=rng.normal(10, 1, thin_rows))
    research = pl.concat([full.with_columns(u=1), thin.with_columns(u=2)])
    plan, result = fit(research, given=["u"])
    batch = in_groups(a=rng.normal(0, 1, 2_000), b=rng.normal(10, 1, 2_000)).with_columns(u=2)
    assert ks(apply(plan, batch)) < 0.1
    assert [(c.group, c.stratum) for c in result.cells if c.borrowed] == [(["b"], ["2"])]
    assert any("borrow" in note and "b in 2" in note for note in result.notes)


def test_a_feature_that_defines_the_strata_stays_in_its_stratum(fit):
    research = in_groups(a=np.arange(100), b=np.r_[np.arange(40), 60, 61, 62])
    plan, _ = fit(research, given=[{"column": "x", "cuts": [49]}])
    batch = in_groups(a=np.arange(100), b=np.arange(100))
    assert ((apply(plan, batch)["x"] > 49) == (batch["x"] > 49)).all()


def test_a_feature_that_defines_the_strata_does_not_borrow_from_another(fit):
    research = in_groups(a=np.arange(100), b=np.arange(40))
    plan, _ = fit(research, given=[{"column": "x", "cuts": [49]}], smoothing=0)
    assert apply(plan, in_groups(b=[55, 70]))["x"].to_list() == [55, 70]


def test_rows_with_no_group_are_a_group_of_their_own(fit):
    rng = np.random.default_rng(0)
    research = in_groups(a=rng.normal(0, 1, 500), NA=rng.normal(5, 1, 500))
    plan, result = fit(research)
    assert ks(apply(plan, research)) < 0.06
    assert [cell.group for cell in result.cells] == [["a"], [None]]


def test_a_plan_does_not_grow_with_the_rows_and_says_that_it_needs_the_group(fit):
    small, large = (fit(mixed(rows, seed=0), smoothing=0)[0] for rows in (6_000, 18_000))
    assert len(large.model_dump_json()) < 1.3 * len(small.model_dump_json())
    assert "'group' at decision time" in large.notes[0]


@both_methods
def test_an_exported_plan_gives_the_same_rows(fit, method):
    plan, _ = fit(mixed(1_500, seed=0), **MIXED, method=method)
    content, sha256 = serialise(plan)
    _, imported = read_document(write_document(content, name="a", version=1, sha256=sha256))
    batch = mixed(500, seed=1)
    assert imported == plan
    assert apply(imported, batch).equals(apply(plan, batch))

"""By default a repair leaves alone what it has no evidence for, or else it is refused."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency, kstest

from evenhand.errors import InvalidInput
from evenhand.methods.transport.shrinkage import p_values
from tests.repair.made_up import apply, in_groups, ks, mixed

FEATURES = ["x", "count", "kind"]


def fair(rows, seed):
    groups = np.random.default_rng(seed).choice(["a", "b"], rows, p=[0.35, 0.65])
    return mixed(rows, seed=seed + 1).with_columns(group=groups)


@pytest.mark.parametrize("rows", [25, 500, 3_000])
def test_fair_features_are_left_as_they_are(fit, rows):
    plan, result = fit(fair(rows, 0), features=FEATURES)
    batch = fair(500, 9)
    assert apply(plan, batch).equals(batch)
    assert [each.share for each in result.settings] == [0, 0, 0]
    assert any("More rows may show one" in note for note in result.notes)


def test_only_the_features_and_strata_that_differ_are_repaired(fit):
    rows = fair(4_000, 0).with_columns(y=np.random.default_rng(5).normal(size=4_000))
    rows = rows.with_columns(y=pl.col("y") + (pl.col("group") == "a") * pl.col("stratum"))
    repaired = apply(fit(rows, features=["x", "y"], given=["stratum"])[0], rows)
    assert repaired["x"].equals(rows["x"])
    assert repaired.filter(stratum=0).equals(rows.filter(stratum=0))
    assert ks(repaired.filter(stratum=1), "y") < 0.06


def test_groups_that_are_like_the_rest_do_not_get_maps_of_their_own(fit):
    rng = np.random.default_rng(0)
    alike = {f"g{n}": rng.normal(size=200) for n in range(19)}
    rows = in_groups(odd=rng.normal(1.5, 1, 200), **alike)
    moved = (apply(fit(rows)[0], rows)["x"] != rows["x"]).to_numpy()
    assert moved[:200].all() and moved[200:].mean() < 0.15


def test_among_many_features_chance_relations_are_not_repaired(fit):
    values = np.random.default_rng(0).normal(size=(1_500, 40))
    values[::2, 7] += 1
    rows = pl.DataFrame(values).with_columns(group=pl.Series(["a", "b"] * 750))
    _, result = fit(rows, features=rows.columns[:-1])
    assert [each.column for each in result.settings if each.share > 0.5] == ["column_7"]
    found = result.evidence.recoverability
    assert found.before > 0.62 and found.after < 0.57


def test_the_test_of_a_difference_keeps_its_level_and_agrees_with_pearsons():
    rng = np.random.default_rng(0)
    table = rng.multinomial(5_000, [0.2, 0.3, 0.5], size=2) * 1.0
    found = p_values(table[None], ordered=False)[0]
    assert found == pytest.approx(chi2_contingency(table).pvalue, rel=0.01)
    sparse = 0.7 ** np.arange(30) / (0.7 ** np.arange(30)).sum()
    draws = rng.multinomial([[5, 40], [60, 15], [9, 9]], sparse, size=(400, 3, 2)) * 1.0
    for ordered in (False, True):
        ps = [p_values(counts, ordered=ordered)[0] for counts in draws]
        assert kstest(ps, "uniform", alternative="greater").pvalue > 0.01
        assert np.mean(np.less(ps, 0.02)) <= 0.03


@pytest.mark.parametrize(("level", "thin_rows"), [(0, 8), (6, 8), (6, 0)])
def test_a_thin_cell_does_not_borrow_a_gap_that_its_stratum_lacks(fit, level, thin_rows):
    rng = np.random.default_rng(0)

    def site(number, a, b, gap, level):
        rows = in_groups(a=rng.normal(level, 1, a), b=rng.normal(level + gap, 1, b))
        return rows.with_columns(site=number)

    research = pl.concat([site(1, 1_500, 1_500, 2, 0), site(2, 300, thin_rows, 0, level)])
    assert ks(apply(fit(research, given=["site"])[0], site(2, 2_000, 2_000, 0, level))) < 0.07


def test_a_fit_that_still_does_harm_is_refused(fit):
    # All of a group's rows have one id, and so one draw, which bunches them.
    rng = np.random.default_rng(0)
    a, b = (np.where(rng.random(2_000) < p, 40, rng.integers(0, 80, 2_000)) for p in (0.3, 0.5))
    rows, spec = in_groups(a=a, b=b).with_columns(id="group"), {"id_column": "id", "seed": 1}
    with pytest.raises(InvalidInput, match=r"easier to tell \(AUC 0\.\d+ to .* needs more rows"):
        fit(rows, **spec)
    assert any("easier to tell" in note for note in fit(rows, **spec, smoothing=2)[1].notes)


@pytest.mark.parametrize("seed", range(3))
def test_the_evidence_of_a_repaired_relation_speaks_for_the_stored_plan(fit, seed):
    # Neither feature differs alone, and which is the less tied changes with the rows.
    values = np.random.default_rng(seed).normal(size=(1_500, 2)).round(3)
    rows = pl.DataFrame({"group": values.prod(axis=1) > 0, "x": values[:, 0], "y": values[:, 1]})
    found = fit(rows, features=["x", "y"])[1].evidence.recoverability
    assert found.before > 0.95 and found.after < 0.8

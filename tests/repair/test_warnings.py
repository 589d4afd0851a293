"""Where a figure could mislead, the result says so."""

import numpy as np
import pytest

from tests.repair.made_up import MIXED, apply, in_groups, ks, mixed


def says(result, words):
    return any(words in note for note in result.notes)


def test_evidence_on_the_research_rows_is_called_flattering(fit, transform_job):
    plan, _ = fit(mixed(600, seed=0), **MIXED)
    assert says(transform_job(plan, mixed(600, seed=0).reverse())[0], "flatters")
    assert not says(transform_job(plan, mixed(600, seed=1))[0], "flatters")


def test_the_evidence_of_a_fit_shows_what_repeated_ids_cost(fit):
    rows = in_groups(a=np.full(900, 40), b=np.arange(900) % 80).with_columns(id=7)
    plan, result = fit(rows, id_column="id")
    assert result.evidence.features[0].after.distance == pytest.approx(
        ks(apply(plan, rows)), abs=0.1
    )
    assert says(result, "share an id")


def test_a_small_group_that_stays_recoverable_is_named(fit):
    rng = np.random.default_rng(0)
    holed = np.where(rng.random(240) < 0.8, np.nan, rng.normal(size=240))
    _, result = fit(in_groups(a=rng.normal(size=6_000), b=rng.normal(size=6_000), c=holed))
    recoverability = result.evidence.recoverability
    assert recoverability.after < 0.6
    assert [cell.group for cell in recoverability.exposed] == [["c"]]
    assert says(result, "'c in (all rows)'")


def test_a_repair_that_makes_the_group_easier_to_tell_says_so(fit, transform_job):
    rng = np.random.default_rng(0)
    research, batch = (in_groups(a=rng.random(n), b=rng.random(n)) for n in (50, 2_000))
    assert says(transform_job(fit(research, smoothing=0)[0], batch)[0], "easier to tell")


def test_the_damage_from_a_stray_value_is_pointed_out(fit, transform_job):
    rng = np.random.default_rng(0)
    clean = in_groups(a=rng.integers(20, 70, 2_000), b=rng.integers(25, 80, 2_000))
    plan, _ = fit(in_groups(a=np.r_[np.arange(20, 70), 99_999], b=np.arange(45, 100)))
    assert says(transform_job(plan, clean)[0], "stray values")
    assert not says(fit(clean)[1], "stray values")

"""`fairness` and `indicator`, on arrays."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2_contingency, ks_2samp

from evenhand.methods.missing.treatments import treat, with_fairness

LEVELS = [0, 3, 0, 2]


def rows(count, seed):
    """A number and a category with holes, a predictor, and the group, which shifts all three."""
    rng = np.random.default_rng(seed)
    groups = (rng.random(count) < 0.3).astype(np.int32)
    base = rng.normal(size=count) + groups
    number = base + groups + rng.normal(size=count)
    category = np.digitize(base + rng.normal(size=count), [0, 1])
    values = np.column_stack([number, category, base, groups])
    values[:, :2][rng.random((count, 2)) < 0.3] = np.nan
    return values, groups


# The tests of equality allow for chance in the later rows only, so the map is given many more.
TRAIN, TRAIN_GROUPS = rows(15_000, 0)
TEST, TEST_GROUPS = rows(2_000, 1)
HOLES = np.isnan(TRAIN), np.isnan(TEST)


def completed(treatment):
    return treat(treatment, TRAIN, TEST, LEVELS, rng=np.random.default_rng(0), imputations=1)[0]


def moved(copy, fairness, groups=(TRAIN_GROUPS, TEST_GROUPS), count=2):
    rng = np.random.default_rng(1)
    return with_fairness(
        copy, fairness, LEVELS, holes=HOLES, groups=groups, group_count=count, rng=rng
    )


def p_values(copy):
    numbers, categories = (
        [copy.test[HOLES[1][:, column] & (group == TEST_GROUPS), column] for group in (0, 1)]
        for column in (0, 1)
    )
    table = [np.bincount(codes.astype(int), minlength=3) for codes in categories]
    return ks_2samp(*numbers).pvalue, chi2_contingency(table).pvalue


@pytest.mark.parametrize("treatment", ["regression", "knn", "multiple"])
def test_the_groups_fills_end_alike_and_observed_values_stay(treatment):
    copy = completed(treatment)
    fair = moved(copy, 1)
    assert max(p_values(copy)) < 1e-6
    assert min(p_values(fair)) > 0.01
    assert (fair.train == TRAIN)[~HOLES[0]].all()
    assert (fair.test == TEST)[~HOLES[1]].all()
    assert moved(copy, 0) is copy


def test_half_the_fairness_goes_half_the_way():
    copy = completed("regression")
    half, full = moved(copy, 0.5).test, moved(copy, 1).test
    np.testing.assert_allclose(half[:, 0], (copy.test[:, 0] + full[:, 0]) / 2)
    changed = [(test[:, 1] != copy.test[:, 1]).sum() for test in (half, full)]
    assert changed[0] / changed[1] == pytest.approx(0.5, abs=0.12)


def test_the_test_rows_do_not_shape_the_map():
    copy = completed("regression")
    other = replace(copy, test=copy.test * [3, 0, 1, 1])
    assert (moved(other, 1).train == moved(copy, 1).train).all()


def test_a_group_with_no_training_fill_keeps_its_own():
    copy = completed("regression")
    fair = moved(copy, 1, groups=(TRAIN_GROUPS, np.full_like(TEST_GROUPS, 2)), count=3)
    assert (fair.test == copy.test).all()


@pytest.mark.parametrize("treatment", ["listwise", "mode", "mean", "indicator"])
def test_one_value_for_everyone_cannot_move(treatment):
    copy = completed(treatment)
    assert moved(copy, 1) is copy


def test_indicator_is_the_mode_with_a_flag_for_each_holed_column():
    copy, plain = completed("indicator"), completed("mode")
    features = copy.with_flags(copy.test, HOLES[1])
    assert (features == np.column_stack([plain.test, HOLES[1][:, :2]])).all()
    assert plain.with_flags(plain.test, HOLES[1]) is plain.test

import numpy as np
import pytest
from scipy.stats import ks_2samp, norm

from evenhand.methods.evidence.damage import damage
from evenhand.methods.evidence.dependence import dependences
from evenhand.methods.evidence.drift import shift
from evenhand.methods.evidence.linear import linear_recoverability
from evenhand.methods.evidence.recoverability import recoverability
from tests.repair.made_up import in_groups

RNG = np.random.default_rng(0)
GROUPS, NOISE = RNG.integers(0, 2, 20_000), RNG.normal(size=20_000)
ONE_STRATUM = np.zeros(20_000, int)


def dependence(values, groups, strata, *, categorical):
    return dependences(values[:, None], groups, strata, categorical=[categorical])[0]


def test_two_unit_gaussians_one_apart_have_a_kld_of_a_half_in_any_unit():
    found = dependence(NOISE + GROUPS, GROUPS, ONE_STRATUM, categorical=False)
    assert found.kld == pytest.approx(0.5, abs=0.03)
    assert dependence(1e6 * (NOISE + GROUPS), GROUPS, ONE_STRATUM, categorical=False) == found


def test_equal_groups_read_their_floor():
    found = dependence(NOISE, GROUPS, ONE_STRATUM, categorical=False)
    assert found.kld < 0.01
    assert found.kld == pytest.approx(found.kld_floor, rel=0.6)


def test_distance_is_the_mean_over_strata_of_the_largest_pair():
    rng = np.random.default_rng(1)
    groups, strata = rng.integers(0, 3, 900), (rng.random(900) < 0.3).astype(int)
    values = np.rint(rng.normal(groups * (1 + strata), 3))
    expected = 0
    for stratum in (0, 1):
        a, b, c = (values[(groups == g) & (strata == stratum)] for g in range(3))
        pairs = [ks_2samp(*pair, method="asymp").statistic for pair in ((a, b), (a, c), (b, c))]
        expected += np.mean(strata == stratum) * max(pairs)
    assert dependence(values, groups, strata, categorical=False).distance == pytest.approx(expected)


def test_categories_are_compared_by_total_variation():
    codes = np.repeat([0.0, 1, 2, 0, 1, 2, np.nan], [50, 10, 40, 20, 70, 10, 30])
    groups = np.repeat([0, 1], [100, 130])
    assert dependence(codes, groups, groups * 0, categorical=True).distance == pytest.approx(0.6)


def test_too_few_rows_give_no_figure():
    groups = np.repeat([0, 1], [100, 3])
    assert dependence(NOISE[:103], groups, groups * 0, categorical=False) is None
    assert recoverability(NOISE[:103, None], groups, groups * 0, categorical=[False]) is None


def test_damage():
    before = np.array([0.0, 4, 0, 4, np.nan])
    after = np.array([2.0, 4, 0, 4, np.nan])
    assert damage(before, after, categorical=False) == 0.5
    assert damage(before, after, categorical=True) == 0.25
    assert damage(before[:1], after[:1], categorical=False) is None


@pytest.mark.parametrize("unit", [1, 1e-60])
def test_recoverability_is_near_the_best_possible_auc(unit):
    features = (unit * (NOISE + GROUPS))[:, None]
    found = recoverability(features, GROUPS, ONE_STRATUM, categorical=[False])
    assert found.auc == pytest.approx(norm.cdf(1 / np.sqrt(2)), abs=0.015)


def test_what_the_stratum_explains_is_not_recoverable():
    strata = GROUPS ^ (np.random.default_rng(1).random(20_000) < 0.2)
    found = recoverability((NOISE + 3 * strata)[:, None], GROUPS, strata, categorical=[False])
    assert abs(found.auc - 0.5) < 3 * found.standard_error < 0.03


def test_each_of_many_groups_is_set_against_the_rest():
    groups = np.arange(3_000) % 6
    features = np.where(groups < 3, groups, 3.0)[:, None]
    found = recoverability(features, groups, groups * 0, categorical=[True])
    assert found.auc == pytest.approx((1 + 0.8) / 2, abs=0.02)


@pytest.mark.parametrize(("research", "batch"), [(40, 40), (200, 10**7), (10**6, 10**7)])
def test_drift_is_seldom_a_false_alarm(research, batch):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(20), 4)
    alarms = [
        shift(
            rng.multinomial(research, shares), rng.multinomial(batch, shares), alpha=0.05
        ).detected
        for _ in range(200)
    ]
    assert np.mean(alarms) <= 0.02


def test_a_trifling_shift_in_a_huge_batch_is_not_drift():
    found = shift(np.array([[500_000, 500_000]]), np.array([[5_100_000, 4_900_000]]), alpha=0.05)
    assert found.at_least > 0
    assert not found.detected


def test_a_fits_evidence_is_held_out(fit):
    # Each value occurs in one group only, which a plan can learn for its own rows but no others.
    codes = np.arange(1_200) // 2
    _, result = fit(in_groups(a=codes, b=codes + 600), categorical=["x"])
    assert result.evidence.rows == 800
    assert result.evidence.features[0].after.distance > 0.5


def test_the_distributions_show_the_groups_coming_together(fit):
    _, result = fit(in_groups(a=NOISE[:3_000], b=NOISE[3_000:6_000] + 2))
    shown = result.evidence.features[0].distribution
    middles = np.convolve(shown.edges, [0.5, 0.5], "valid")
    means = [[middles @ group.before, middles @ group.after] for group in shown.groups]
    np.testing.assert_allclose(means, [[0, 1], [2, 1]], atol=0.12)


def test_the_linear_bound_is_a_close_lower_bound():
    rng = np.random.default_rng(0)
    groups = np.arange(6_000, dtype=np.int32) % 2

    def bound(values, categorical=False):
        kinds = [categorical] * values.shape[1]
        return linear_recoverability(values, groups, 0 * groups, categorical=kinds, level=0.025)

    assert sum(bound(rng.normal(size=(6_000, 5))) > 0.5 for _ in range(40)) <= 3
    # Phi(gap sqrt(8 / 2)), for eight unit normals that are each `gap` apart.
    for gap, auc in ((0.2, 0.655), (0.5, 0.841), (50, 1)):
        assert auc - 0.04 < bound(rng.normal(size=(6_000, 8)) + gap * groups[:, None]) <= auc
    rare = groups * (rng.random(6_000) < 0.04)
    assert bound(rare[:, None] * 1.0, categorical=True) == pytest.approx(0.52, abs=0.005)

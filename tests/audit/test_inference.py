"""Intervals and tests against SciPy and statsmodels."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import (
    confint_proportions_2indep,
    proportion_confint,
    proportions_ztest,
)
from statsmodels.stats.proportion import test_proportions_2indep as score_test

from evenhand.methods.metrics import conditional, intervals, significance
from evenhand.methods.metrics.gap_intervals import gap_intervals
from evenhand.methods.metrics.intervals import Proportion, critical_value, wilson


def sample(hits, total):
    return Proportion.unweighted(np.array(hits, float), np.array(total, float))


def random_pairs(count, largest):
    rng = np.random.default_rng(0)
    total = np.exp(rng.uniform(0.7, np.log(largest), (2, count))).astype(int)
    hits = rng.binomial(total, rng.uniform(size=count))
    return hits[0], total[0], hits[1], total[1]


def small_pairs(largest):
    tables = [(x, n) for n in range(1, largest + 1) for x in range(n + 1)]
    return np.array([(*a, *b) for a, b in itertools.product(tables, repeat=2)]).T


@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
def test_wilson_and_newcombe_agree_with_statsmodels(confidence):
    x1, n1, x2, n2 = random_pairs(200, 1e7)
    z = critical_value(confidence)
    first, second = wilson(sample(x1, n1), z), wilson(sample(x2, n2), z)
    assert_allclose(first[1:], proportion_confint(x1, n1, 1 - confidence, "wilson"), atol=1e-12)
    expected = confint_proportions_2indep(x1, n1, x2, n2, "newcomb", alpha=1 - confidence)
    assert_allclose(intervals.difference(first, second)[1:], expected, atol=1e-12)


def test_ratio_interval_agrees_with_statsmodels():
    tables = np.array(random_pairs(150, 1e5), float).T
    tables = [t for t in tables if 0 < t[0] < t[1] and 0 < t[2] < t[3]]
    x1, n1, x2, n2 = np.array(tables).T
    found = intervals.rate_ratio(sample(x1, n1), sample(x2, n2), critical_value(0.95))
    expected = [confint_proportions_2indep(*t, method="score", compare="ratio") for t in tables]
    # The closed form in statsmodels loses digits to cancellation; the next test is the sharp one.
    assert_allclose(np.transpose(found[1:]), expected, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
@pytest.mark.parametrize("tables", [small_pairs(5), random_pairs(150, 1e5)], ids=["all", "random"])
def test_ratio_limit_inverts_the_score_test_even_at_rates_of_0_and_1(tables):
    x1, n1, x2, n2 = np.array(tables, float)
    low = intervals.lowest_ratio(sample(x1, n1), sample(x2, n2), critical_value(0.95))
    assert np.array_equal(low == 0, x1 == 0)
    for *table, limit in zip(x1, n1, x2, n2, low, strict=True):
        if limit > 0:
            test = score_test(*table, value=limit, method="score", compare="ratio")
            assert test.pvalue == pytest.approx(0.05, rel=1e-7), table


def test_ratio_from_limits_is_fiellers_for_symmetric_intervals():
    top = intervals.Interval(*np.array([[3.0], [2.0], [4.0]]))
    bottom = intervals.Interval(*np.array([[5.0], [4.5], [5.5]]))
    # Fieller: (3 - 5 r)^2 = 1^2 + 0.5^2 r^2.
    roots = np.sort(np.roots([25 - 0.25, -30, 9 - 1]))
    assert_allclose(np.ravel(intervals.ratio(top, bottom)), [0.6, *roots])


@pytest.mark.parametrize("tables", [small_pairs(6), random_pairs(400, 1e6)], ids=["all", "random"])
def test_fisher_agrees_with_scipy(tables):
    expected = [
        stats.fisher_exact([[x1, n1 - x1], [x2, n2 - x2]]).pvalue
        for x1, n1, x2, n2 in zip(*tables, strict=True)
    ]
    assert_allclose(significance.fisher(*np.array(tables, float)), expected, rtol=1e-7)


def test_fisher_keeps_its_precision_far_in_the_tail_and_z_takes_over_for_large_counts():
    found = significance.p_values(
        sample([100, 5000], [1000, 10000]), sample([500, 5150], [900, 10000])
    )
    assert found[0] == pytest.approx(stats.fisher_exact([[100, 900], [500, 400]]).pvalue, 1e-8, 0)
    assert found[1] == pytest.approx(proportions_ztest([5000, 5150], [10000, 10000])[1], rel=1e-10)


def test_holm_agrees_with_statsmodels():
    p = np.random.default_rng(1).uniform(size=40).round(2) ** 4
    assert_allclose(significance.holm(p), multipletests(p, method="holm")[1])


def test_two_groups_gap_intervals_are_the_usual_pairwise_ones():
    found = gap_intervals(np.array([[28.0, 0, 0, 12], [32, 0, 0, 48]]), confidence=0.95)
    difference = confint_proportions_2indep(48, 80, 12, 40, method="newcomb")
    ratio = confint_proportions_2indep(12, 40, 48, 80, method="score", compare="ratio")
    assert_allclose(found["demographic_parity"], [0.3, *difference])
    assert_allclose(found["disparate_impact"], [0.5, *ratio])


def test_mantel_haenszel_agrees_with_statsmodels():
    rng = np.random.default_rng(2)
    total = rng.integers(1, 40, (12, 2))
    hits = rng.binomial(total, rng.uniform(size=(12, 1)) * [1, 0.8])
    expected = StratifiedTable(list(np.stack([hits, total - hits], axis=-1))).test_null_odds()
    found = conditional.mantel_haenszel(sample(hits, total))
    assert_allclose(found, [expected.statistic, 1, expected.pvalue])

    first, second = conditional.standardised_pairs(sample(hits, total))
    (x1, x2), (n1, n2) = hits.T, total.T
    risk_difference = ((x1 * n2 - x2 * n1) / (n1 + n2)).sum() / (n1 * n2 / (n1 + n2)).sum()
    assert (first.rate - second.rate)[0, 1] == pytest.approx(risk_difference)


def test_mantel_haenszel_in_one_stratum_is_pearsons_test_for_any_number_of_groups():
    hits, total = np.array([10, 25, 3, 40]), np.array([50, 60, 20, 70])
    pearson = stats.chi2_contingency([hits, total - hits]).statistic
    found = conditional.mantel_haenszel(sample([[*hits, 0]], [[*total, 0]]))
    assert found.statistic == pytest.approx(pearson * 199 / 200)
    assert found.degrees_of_freedom == 3

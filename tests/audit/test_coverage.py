"""The 95% intervals hold the truth at least 93% of the time, and false alarms stay under 5%."""

import numpy as np
import pytest

from evenhand.methods.metrics.conditional import mantel_haenszel
from evenhand.methods.metrics.counts import RATES
from evenhand.methods.metrics.intervals import Proportion
from tests.audit import simulation
from tests.audit.simulation import DESIGNS, TRUTHS, WEIGHTS

designs = pytest.mark.parametrize("sizes", DESIGNS.values(), ids=DESIGNS)


def short_of_the_mark(coverage):
    return {name: share for name, share in coverage.items() if not share >= 0.93}


@designs
@pytest.mark.parametrize("truth", TRUTHS)
def test_rates_differences_ratios_and_gaps_cover_the_truth(sizes, truth):
    coverage = simulation.label_coverage(sizes, truth, audits=8000 // len(sizes))
    assert short_of_the_mark(coverage) == {}


@designs
def test_weighted_intervals_cover_the_truth(sizes):
    coverage = simulation.label_coverage(
        sizes, "equal", audits=8000 // len(sizes), weights="at random"
    )
    assert short_of_the_mark(coverage) == {}


@pytest.mark.parametrize("sizes", [[500, 500], [100, 5000], [200] * 6], ids=str)
@pytest.mark.parametrize("weights", ["by decision", "by outcome"])
def test_intervals_cover_the_truth_where_weights_follow_a_label(sizes, weights):
    coverage = simulation.label_coverage(sizes, "near", audits=2000, weights=weights)
    assert short_of_the_mark(coverage) == {}


def test_intervals_are_not_needlessly_wide():
    coverage = simulation.label_coverage([5000, 5000], "equal", audits=4000)
    assert max(coverage.values()) < 0.965


@pytest.mark.parametrize("rows", [5, 50, 500])
def test_score_intervals_cover_the_truth(rows):
    assert short_of_the_mark(simulation.score_coverage(rows, audits=2000)) == {}


@pytest.mark.parametrize("sizes", [[5, 5], [5, 5000], [2000, 2000], [100] * 6], ids=str)
def test_the_gap_within_strata_covers_the_truth(sizes):
    coverage = [simulation.conditional_coverage(sizes, gap, audits=250) for gap in (0, 0.3, 0.8)]
    assert np.mean(coverage) >= 0.93


@designs
@pytest.mark.parametrize("weights", list(WEIGHTS)[:3])
def test_equal_groups_are_seldom_adverse(sizes, weights):
    assert simulation.false_alarms(sizes, audits=190, weights=weights) <= 0.05


@pytest.mark.parametrize("weights", ["at random", "by decision"])
def test_equal_groups_seldom_differ_within_thin_weighted_strata(weights):
    rng = np.random.default_rng(0)
    p = []
    for _ in range(300):
        rate = rng.uniform(0.05, 0.6, (300, 1, 1))
        cells = np.tile(rate * [0, 0, 0, 1] + (1 - rate) * [1, 0, 0, 0], (1, 2, 1))
        counts = simulation.draw_counts(rng, rng.poisson([2, 10], (300, 2)), cells, weights)
        p.append(mantel_haenszel(Proportion.of(RATES["selection_rate"], *counts)).p_value)
    assert 0.01 <= np.mean(np.array(p) < 0.05) <= 0.08


def test_equal_groups_are_seldom_adverse_by_any_of_five_attributes():
    assert simulation.false_alarms_by_attribute(100, 5, audits=95) <= 0.05

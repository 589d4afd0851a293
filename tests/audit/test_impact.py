"""Verdicts and bounds against plain restatements of their definitions."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from evenhand.methods.metrics import impact
from tests.audit.test_inference import sample


def test_four_fifths_is_exact_where_floats_cannot_tell():
    first = sample([8, 4 * 10**15 - 1, 4 * 10**15], [100, 9 * 10**15, 9 * 10**15])
    second = sample([10, 5 * 10**15, 5 * 10**15], [100, 9 * 10**15, 9 * 10**15])
    assert impact.below_four_fifths(first, second).tolist() == [False, True, False]


@pytest.mark.parametrize("seed", range(8))
def test_verdicts_follow_their_definition(seed):
    rng = np.random.default_rng(seed)
    total = rng.integers(2, 400, 6)
    hits = rng.binomial(total, rng.uniform(0.2, 0.6, 6))
    pairs = list(itertools.combinations(range(6), 2))
    table = np.column_stack([hits, total - hits])
    p = multipletests([stats.fisher_exact(table[[i, j]]).pvalue for i, j in pairs], method="holm")[
        1
    ]
    adjusted = dict(zip(pairs, p, strict=True)) | dict(
        zip([q[::-1] for q in pairs], p, strict=True)
    )
    rate = [Fraction(int(x), int(n)) for x, n in zip(hits, total, strict=True)]

    found = impact.verdicts(sample(hits, total), 0.95)
    for group in range(6):
        below = {j: adjusted[group, j] for j in range(6) if 5 * rate[group] < 4 * rate[j]}
        assert found.adverse[group] == any(p <= 0.05 for p in below.values())
        if below:
            assert found.p_adjusted[group] == pytest.approx(min(below.values()))
            assert below[found.against[group]] == pytest.approx(min(below.values()))
        else:
            assert found.against[group] == -1


def test_a_tiny_lucky_group_neither_hides_a_disparity_nor_makes_everyone_adverse():
    found = impact.verdicts(sample([2, 500, 300, 490], [2, 1000, 1000, 1000]), 0.95)
    assert found.adverse.tolist() == [False, False, True, False]
    assert found.against[2] == 1


def shares(rows, groups):
    return [s for s in itertools.product(range(rows + 1), repeat=groups) if sum(s) == rows]


@pytest.mark.parametrize("seed", range(25))
def test_bounds_are_the_extremes_over_every_assignment(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(2, 5)
    total = rng.integers(1, 12, groups)
    hits = rng.binomial(total, 0.5)
    selected, rejected = rng.integers(1, 3), rng.integers(0, 6)
    rates = np.array(
        [
            (hits + s) / (total + s + r)
            for s in shares(selected, groups)
            for r in shares(rejected, groups)
        ]
    )
    ratios = rates / rates.max(axis=1, keepdims=True)
    unknown = {"selected": selected, "rejected": rejected, "eligible": np.ones(groups, bool)}

    worst, best = impact.ratio_bounds(sample(hits, total), **unknown, whole=True)
    assert worst == pytest.approx(ratios.min(axis=0))
    assert best == pytest.approx(ratios.max(axis=0))
    _, split = impact.ratio_bounds(sample(hits, total), **unknown, whole=False)
    assert np.all(split >= best - 1e-12)

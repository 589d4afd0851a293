"""Simulations of people with several rows, and of sparse strata."""

import numpy as np
from scipy.special import expit, ndtr, ndtri

from evenhand.methods.metrics import conditional, scores
from evenhand.methods.metrics.clusters import Clusters, across_strata, design_effect
from evenhand.methods.metrics.intervals import (
    Interval,
    Proportion,
    difference,
    odds_ratio,
    rate_ratio,
    wilson,
)
from evenhand.methods.metrics.significance import p_values
from evenhand.methods.metrics.strata import SELECTION
from tests.audit.simulation import Z, covered

# People in each of two groups, their mean number of rows, and the correlation of their rows.
REPEATS = [(5, 8, 0.3), (20, 6, 0.9), (20, 30, 0.1), (150, 3, 0.5)]
# Strata, people, and the rows of each.
ACROSS = [(6, 60, 6), (300, 150, 6), (30, 300, 3)]


def _latent(rng, person, correlation):
    own = rng.normal(size=person.max() + 1)[person]
    return np.sqrt(correlation) * own + np.sqrt(1 - correlation) * rng.normal(size=len(person))


def _stacked(intervals):
    return Interval(*np.transpose(intervals))


def repeated_people(people, rows, correlation, rates, *, audits, weighted=False):
    """The coverage of each interval, and how often the two groups' rates differ at 5%."""
    rng, found, p = np.random.default_rng(0), [], []
    for _ in range(audits):
        person = np.repeat(np.arange(2 * people), rng.geometric(1 / rows, 2 * people))
        group = person % 2
        weight = rng.lognormal(0, 0.6 * weighted, 2 * people)[person]
        score = _latent(rng, person, correlation)
        label = 1.0 * (score < ndtri(rates)[group])
        clusters = Clusters.of(person, group, 2)
        cells = [np.bincount(4 * group + 3 * label.astype(int), w, 8) for w in (weight, weight**2)]
        both = Proportion.of(SELECTION, *np.reshape(cells, (2, 2, 4)))
        both = both.inflated(design_effect(clusters, label, weight))
        first, second = both.at([0]), both.at([1])

        squares = weight**2 * design_effect(clusters, score, weight)[group]
        means = scores.moments(group, score, groups=2, weight=weight, squares=squares)
        event = _latent(rng, person, correlation) > 0
        ranked = group, score + event, event
        influence = scores.auc_influence(*ranked, groups=2, weight=weight)
        squares = weight**2 * design_effect(clusters, influence, weight)[group]
        areas = scores.areas(*ranked, groups=2, weight=weight, squares=squares)
        found.append(
            [
                wilson(first, Z).at(0),
                difference(wilson(first, Z), wilson(second, Z)).at(0),
                rate_ratio(first.complement(), second.complement(), Z).at(0),
                odds_ratio(first, second, Z).at(0),
                scores.mean_difference(means.at(0), means.at(1), 0.95),
                scores.auc_interval(*areas, 0.95).at(0),
            ]
        )
        p.append(p_values(first, second)[0])
    one, other = rates
    truths = {
        "rate": one,
        "difference": one - other,
        "ratio of unfavorable rates": (1 - one) / (1 - other),
        "odds ratio": one / (1 - one) * (1 - other) / other,
        "difference of means": 0,
        "auc": ndtr(np.sqrt(0.5)),
    }
    coverage = {
        name: covered(_stacked(intervals), np.full(audits, truth))
        for (name, truth), intervals in zip(truths.items(), zip(*found, strict=True), strict=True)
    }
    return coverage, np.mean(np.array(p) < 0.05)


def people_across_strata(strata, people, rows, *, audits):
    """With equal groups: the coverage of the pooled difference and odds ratio, and false alarms."""
    rng, found, p = np.random.default_rng(0), [], []
    person = np.repeat(np.arange(people), rows)
    group, ones = 1 * (person % 3 == 0), np.ones(len(person))
    for _ in range(audits):
        stratum = rng.integers(0, strata, len(person))
        label = 1.0 * (_latent(rng, person, 0.8) < rng.normal(0, 1, strata)[stratum])
        cell = 2 * stratum + group
        clusters = Clusters.of(person, cell, 2 * strata)
        hits, total = (np.bincount(cell, w, 2 * strata).reshape(-1, 2) for w in (label, ones))
        within = design_effect(clusters, label, ones).reshape(-1, 2)
        rates = Proportion.unweighted(hits, total).inflated(within)
        effects = across_strata(clusters, label, ones, 2)
        sides = conditional.standardised_pairs(rates, None, effects)
        most = max(effects[0, 1], effects[1, 0])
        odds = conditional.pooled_odds_ratio(rates, total, 0, Z, most)
        found.append([difference(*(wilson(side, Z) for side in sides)).at((1, 0)), odds.at(1)])
        p.append(conditional.pairwise_mantel_haenszel(rates, effects)[0][0, 1])
    gaps, odds = map(_stacked, zip(*found, strict=True))
    coverage = min(covered(gaps, np.zeros(audits)), covered(odds, np.ones(audits)))
    return coverage, np.mean(np.array(p) < 0.05)


def sparse_odds(strata, rows, odds, *, audits):
    """The coverage of the pooled odds ratio, in strata of about so many rows in each group."""
    rng, found = np.random.default_rng(0), []
    for _ in range(audits):
        total = rng.poisson(rows, (strata, 2))
        hits = rng.binomial(total, expit(rng.normal(-1, 1, (strata, 1)) + np.log([1, odds])))
        rates = Proportion.unweighted(1.0 * hits, 1.0 * total)
        found.append(conditional.pooled_odds_ratio(rates, rates.total, 0, Z).at(1))
    return covered(_stacked(found), np.full(audits, odds))

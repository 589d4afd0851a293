"""The candidates that each way of searching gives."""

from copy import copy
from dataclasses import replace

import numpy as np

from evenhand.methods.alternatives.rules import SHRUNK, Family
from evenhand.methods.alternatives.scorers import BoostedScorer, LinearScorer, Scorer
from evenhand.methods.alternatives.training import Candidate, Training
from evenhand.methods.alternatives.tree import SmallTree
from evenhand.methods.arrays import Floats
from evenhand.methods.binning import shares_by_bin
from evenhand.methods.mitigation.rebalancing import label_counts, reweigh

RUNGS = 16


def plain(training: Training, family: Family) -> Candidate:
    """The family's model of the outcome, with no regard to the groups."""
    if family == "tree":
        return SmallTree(training, 0).plain()
    return _scorer(training, family, np.empty((len(training.outcome), 0))).plain()


def reweighed(training: Training, family: Family) -> Candidate:
    """`plain`, with the weights that make the outcome independent of the group."""
    groups, outcome = training.groups, training.outcome
    counts = label_counts(groups, outcome, groups=int(groups.max()) + 1)
    weights = reweigh(counts.clip(1))[groups, outcome.astype(np.intp)]
    return plain(replace(training, weights=weights), family)


def constrained(training: Training, family: Family, limit: float | None = None) -> list[Candidate]:
    """Candidates for `RUNGS` even steps from the family's own gap down to 0, and for `limit`."""
    if family == "tree":
        return [each for sign in (-1, 1) for each in ladder(SmallTree(training, sign), limit)]
    scorer = _scorer(training, family, training.contrasts())
    candidates = ladder(scorer, limit)
    rates = np.array([each.figures.selection_rate for each in candidates])
    rarer = np.minimum(rates, 1 - rates)
    if not training.selection_rate and rarer.min() <= SHRUNK * rarer[0]:
        # A free rate that drifts towards selecting everybody or nobody can pass better rules by.
        anchored = copy(scorer)
        anchored.training = replace(training, selection_rate=float(training.outcome.mean()))
        candidates += ladder(anchored, limit, RUNGS // 2)
    return candidates


def gaps_alone(training: Training) -> Floats:
    """(d,) the gap in the chance of the outcome, as each column alone tells it."""
    rates, sums = training.rates, []
    for column, categorical in zip(training.values.T, training.categorical, strict=True):
        chances = shares_by_bin(column, training.outcome, column, categorical=categorical)
        sums.append(np.bincount(rates.cells, chances)[: len(rates)])
    return rates.gap(np.array(sums) / rates.sizes)


def ladder(fit: Scorer | SmallTree, limit: float | None, rungs: int = RUNGS) -> list[Candidate]:
    start = fit.plain()
    aims = np.linspace(0, start.figures.gap, rungs, endpoint=False).tolist()
    if limit is not None and limit < start.figures.gap:
        aims.append(limit)
    return [start, *fit.narrowed(sorted(set(aims), reverse=True), limit)]


def _scorer(training: Training, family: Family, contrasts: Floats) -> Scorer:
    return (BoostedScorer if family == "boosting" else LinearScorer)(training, contrasts)

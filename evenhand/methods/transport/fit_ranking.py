"""Learns the score of the outcome, and where to cut its ranks."""

from collections.abc import Sequence

import numpy as np

from evenhand.methods.arrays import Codes
from evenhand.methods.draws import row_keys
from evenhand.methods.learners.boosting import fit_boosting
from evenhand.methods.learners.encoding import fit_encoding
from evenhand.methods.learners.models import Predictor
from evenhand.methods.splits import sample_rows
from evenhand.methods.transport.cells import cell_samples
from evenhand.methods.transport.curves import Curves
from evenhand.methods.transport.fit import Column
from evenhand.methods.transport.quantile import rank_curve
from evenhand.methods.transport.ranking import Ranking, filled

MAX_ROWS = 100_000
MAX_STUMPS, ROWS_PER_STUMP, SHRINKAGE = 300, 25, 0.4
# The rows of the second largest group, in an average stratum, that a side needs to be halved.
ROWS_TO_HALVE = 1_000
MIN_RANGE = 0.1
PRIOR_ROWS = 20


def fit_ranking(
    features: Sequence[Column], outcome: Codes, cells: Codes, shape: tuple[int, int], *, seed: int
) -> Ranking:
    """Boosted stumps as the score, and a cut at the rank above which to favor is most accurate.

    That cut is the best rule under demographic parity. A side with enough rows is halved.

    The stumps also read the cell's favorable rate, which the stored score holds constant. Without
    it they would learn by heart which rows are of a less favored group, and later rows of that
    group would rank higher than those of the fit did.

    `outcome` is (rows,) 1, 0, or negative if unknown, and `shape` is (strata, groups).
    """
    columns = [feature.values for feature in features]
    fills = np.array([f.levels or np.nanmedian(f.values) for f in features], np.float64)
    known = np.flatnonzero(outcome >= 0)
    known = known[sample_rows(len(known), MAX_ROWS, np.random.default_rng(seed))]
    some, favorable = [values[known] for values in columns], outcome[known] == 1
    fills = np.append(fills, overall := favorable.mean())
    values, own = filled(some, fills), cells[known]
    rates = (np.bincount(own, favorable) + PRIOR_ROWS * overall) / (np.bincount(own) + PRIOR_ROWS)
    values[:, -1] = rates[own]
    encoding = fit_encoding(values, [*(bool(feature.levels) for feature in features), False])
    stumps = min(MAX_STUMPS, len(known) // ROWS_PER_STUMP + 5)
    model = fit_boosting(encoding.apply(values), favorable, stumps=stumps, shrinkage=SHRINKAGE)
    score = Predictor.of(encoding, model)

    scores = score.predict(filled(columns, fills))
    samples = cell_samples(scores, cells, shape, defines_strata=False)
    ranking = Ranking(
        score=score,
        fills=fills,
        curves=np.maximum(samples.of_cell, 0),
        ranks=Curves.join([rank_curve(sample) for sample in samples.values]),
        cuts=np.empty(0),
    )
    ranks = ranking.cell_ranks(some, own, row_keys(known, seed))
    order = np.argsort(ranks)
    best = ranks[order][np.cumsum(0.5 - favorable[order]).argmax()]
    cut = float(np.clip(best, MIN_RANGE, 1 - MIN_RANGE))
    rows = np.sort(samples.counts.sum(axis=0))[-2] / shape[0]
    halves = [
        (low + high) / 2
        for low, high in ((0, cut), (cut, 1))
        if (high - low) * rows >= ROWS_TO_HALVE
    ]
    ranking.cuts = np.sort([cut, *halves])
    return ranking

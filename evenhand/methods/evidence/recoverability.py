"""How well boosted trees can tell a row's group from its features."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import lightgbm
import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.evidence.dependence import MIN_GROUP_ROWS, dependences
from evenhand.methods.evidence.wide_trees import WideTrees
from evenhand.methods.metrics.placements import area_under_curve
from evenhand.methods.splits import rows_by_code, sample_rows

MAX_ROWS = 40_000
ROUNDS = 40
LEARNING_RATE = 0.2
MAX_LEAVES = 24
# With many groups each is set against a sample of the rest, so that time grows with rows alone.
OTHERS_PER_MEMBER = 4
MIN_OTHERS = 500
TREES = {
    "objective": "binary",
    "learning_rate": LEARNING_RATE,
    "max_bin": 127,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}

Scorer = Callable[..., Floats]
"""(rows seen, their labels, rows unseen, leaves=, leaf_rows=) -> the scores of the unseen."""


@dataclass(frozen=True)
class Contrast:
    """One group against the others of its stratum."""

    stratum: int
    group: int
    auc: float
    standard_error: float
    covers: list[int]  # the group, and the other too if the stratum has only two
    members: Codes  # the rows that were compared
    others: Codes
    weight: int  # the rows of the groups that it covers


@dataclass(frozen=True)
class Recoverability:
    """A held-out AUC, where 0.5 is chance, with the standard error that chance alone gives it."""

    auc: float
    standard_error: float
    contrasts: list[Contrast]  # of which `auc` is the mean


def recoverability(
    features: Floats,
    groups: Codes,
    strata: Codes,
    *,
    categorical: Sequence[bool],
    seed: int = 0,
    trees: WideTrees | None = None,
) -> Recoverability | None:
    """The mean by rows, over groups and strata, of AUC = P(s(member) > s(other)) + P(tie) / 2.

    s is the score of boosted trees, fitted on each half of at most `MAX_ROWS` rows and scored on
    the other: a classifier two-sample test (Lopez-Paz and Oquab 2017). A value of 0.5 shows that
    these trees learn nothing from this many rows, not that nothing could.

    `features` is (rows, columns): numbers or category codes from 0, with NaN for missing. None if
    no stratum has two groups of `MIN_GROUP_ROWS`. The trees are LightGBM's, unless `trees`
    of the same rows are given.
    """
    sample = sample_rows(len(groups), MAX_ROWS, np.random.default_rng(seed))
    scores: Scorer
    if trees:
        scores = partial(trees.at(sample).scores, rounds=ROUNDS, rate=LEARNING_RATE)
    else:
        scores = partial(_lightgbm_scores, as_ranks(features[sample], categorical), categorical)
    groups, strata = groups[sample], strata[sample]
    contrasts = []
    for rows in rows_by_code(strata):
        sizes = np.bincount(groups[rows])
        measurable = np.flatnonzero(sizes >= MIN_GROUP_ROWS)
        if len(measurable) < 2:
            continue
        is_pair = np.count_nonzero(sizes) == 2
        for group in measurable[:1] if is_pair else measurable:
            members, others = rows[groups[rows] == group], rows[groups[rows] != group]
            if not is_pair:
                others = others[: max(MIN_OTHERS, OTHERS_PER_MEMBER * len(members))]
            auc = _held_out_auc(scores, members, others)
            # An AUC's variance under chance, doubled since each half also teaches the other.
            error = ((1 / len(members) + 1 / len(others)) / 6) ** 0.5
            covers = measurable.tolist() if is_pair else [int(group)]
            stratum, weight = int(strata[rows[0]]), len(rows) if is_pair else len(members)
            compared = sample[members], sample[others]
            contrasts.append(Contrast(stratum, int(group), auc, error, covers, *compared, weight))
    if not contrasts:
        return None
    weights = np.array([one.weight for one in contrasts])
    shares = weights / weights.sum()
    aucs, errors = np.array([(one.auc, one.standard_error) for one in contrasts]).T
    return Recoverability(float(shares @ aucs), float(np.linalg.norm(shares * errors)), contrasts)


def lone_aucs(
    features: Floats, contrasts: Sequence[Contrast], *, categorical: Sequence[bool], seed: int = 0
) -> Floats:
    """The mean AUC over the contrasts that each column surely gives by itself.

    A distance d between members and others gives at least 0.5 + d / 2. Chance can reach twice its
    floor, which is taken off. A blank counts as the lowest value, so that all rows are measured.
    """
    filled = np.where(np.isnan(features), -np.inf, features)
    distances = []
    for one in contrasts:
        sides = np.repeat([1, 0], [len(one.members), len(one.others)])
        values, strata = filled[np.r_[one.members, one.others]], np.zeros_like(sides)
        found = dependences(values, sides, strata, categorical=categorical, seed=seed)
        distances.append([each.distance - 2 * each.distance_floor if each else 0 for each in found])
    return 0.5 + np.asarray(np.average(distances, 0, [one.weight for one in contrasts])) / 2


def as_ranks(features: Floats, categorical: Sequence[bool]) -> NDArray[np.float32]:
    """Number each column's distinct values, since LightGBM reads very small numbers as zero."""
    ranked = np.full(features.shape, np.nan, np.float32)
    for column, is_category in enumerate(categorical):
        known = ~np.isnan(features[:, column])
        values = features[known, column]
        ranked[known, column] = values if is_category else np.unique(values, return_inverse=True)[1]
    return ranked


def _held_out_auc(scores: Scorer, members: Codes, others: Codes) -> float:
    def auc(half: int) -> float:
        inside, outside = members[half::2], others[half::2]
        fewer = min(len(inside), len(outside))
        found = scores(
            np.r_[inside, outside],
            np.repeat([1, 0], [len(inside), len(outside)]),
            np.r_[members[1 - half :: 2], others[1 - half :: 2]],
            leaves=min(4 + fewer // 25, MAX_LEAVES),
            leaf_rows=min(fewer // 2, 20),
        )
        return area_under_curve(*np.split(found, [len(members) - len(inside)]))

    with ThreadPoolExecutor(2) as halves:
        return sum(halves.map(auc, (0, 1))) / 2


def _lightgbm_scores(
    ranked: NDArray[np.float32],
    categorical: Sequence[bool],
    seen: Codes,
    labels: Codes,
    unseen: Codes,
    *,
    leaves: int,
    leaf_rows: int,
) -> Floats:
    settings = TREES | {
        "num_leaves": leaves,
        "min_data_in_leaf": leaf_rows,
        "min_data_per_group": leaf_rows,
    }
    categories = np.flatnonzero(categorical).tolist()
    rows = lightgbm.Dataset(ranked[seen], labels, categorical_feature=categories)
    # Or else the model is written out as text and read again, which costs a small fit a third more.
    trees = lightgbm.train(settings, rows, ROUNDS, keep_training_booster=True)
    return np.asarray(trees.predict(ranked[unseen], raw_score=True, num_threads=1))

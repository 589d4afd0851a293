"""What a repair does to a model of the outcome that is trained and used on its rows."""

from collections.abc import Sequence
from typing import NamedTuple

import lightgbm
import numpy as np

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.evidence.recoverability import TREES, as_ranks
from evenhand.methods.metrics.placements import area_under_curve

ROUNDS, LEAVES = 60, 15
MIN_GROUP_ROWS = 30


class Performance(NamedTuple):
    accuracy: float
    auc: float
    disparate_impact: float | None


def retrained_scores(
    training: Floats, favorable: Flags, batches: Sequence[Floats], *, categorical: Sequence[bool]
) -> list[Floats]:
    """For each batch (rows, columns), the log odds by boosted trees fitted to `training`."""
    sizes = np.cumsum([len(training), *map(len, batches)])
    seen, *others = np.split(as_ranks(np.vstack([training, *batches]), categorical), sizes[:-1])
    rows = lightgbm.Dataset(
        seen, favorable, categorical_feature=np.flatnonzero(categorical).tolist()
    )
    settings = TREES | {"num_leaves": LEAVES, "learning_rate": 0.15, "max_bin": 255}
    trees = lightgbm.train(settings, rows, min(ROUNDS, 10 + len(seen) // 50))
    return [np.asarray(trees.predict(batch, raw_score=True, num_threads=1)) for batch in others]


def performance(scores: Floats, favorable: Flags, groups: Codes) -> Performance:
    """Of the rule "favor if the log odds are above 0". All arrays are (rows,).

    The impact is the lowest selection rate over the highest, among groups of `MIN_GROUP_ROWS`.
    """
    selected, sizes = scores > 0, np.bincount(groups)
    rates = (np.bincount(groups, selected) / np.maximum(sizes, 1))[sizes >= MIN_GROUP_ROWS]
    return Performance(
        accuracy=float(np.mean(selected == favorable)),
        auc=area_under_curve(scores[favorable], scores[~favorable]),
        disparate_impact=rates.min() / rates.max() if len(rates) > 1 and rates.any() else None,
    )

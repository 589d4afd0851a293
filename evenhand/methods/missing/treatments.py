"""The treatments of a study, each fitted on the training rows and applied to the test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.draws import row_keys
from evenhand.methods.missing.chained import fit_chain
from evenhand.methods.missing.constants import fit_constants
from evenhand.methods.missing.fair_fills import fit_fill_transport, move_fills
from evenhand.methods.missing.neighbours import Neighbours
from evenhand.methods.missing.regression import fit_regression

Treatment = Literal["listwise", "mode", "mean", "regression", "knn", "multiple", "indicator"]


class UntreatableError(ValueError):
    """The holes leave nothing to learn from. The message is a reason that users can read."""


@dataclass(frozen=True)
class Completed:
    """Training and test rows with no hole left."""

    rows: NDArray[np.intp]
    """The positions of the training rows that were kept."""
    train: NDArray[np.float64]
    test: NDArray[np.float64] | None
    """None after listwise deletion, which imputes nothing."""
    flagged: tuple[int, ...] = ()
    """After `indicator`, the columns of which a model is also told where they were missing."""

    def with_flags(self, features: Floats, holes: Flags) -> Floats:
        """`features` and then a 0/1 column for each of `flagged`. `holes` is of the same rows."""
        return np.column_stack([features, holes[:, self.flagged]]) if self.flagged else features


def treat(
    treatment: Treatment,
    train: NDArray[np.float64],
    test: NDArray[np.float64],
    levels: Sequence[int],
    *,
    rng: np.random.Generator,
    k: int = 5,
    imputations: int = 5,
) -> list[Completed]:
    """One completed copy, or `imputations` of them for `multiple` (Bhatti, 2023).

    The columns are the features and the sensitive attribute, never the outcome. The test rows have
    random numbers of their own, so nothing about them changes the completed training rows.
    """
    holes = np.isnan(train)
    if treatment == "listwise":
        kept = np.flatnonzero(~holes.any(axis=1))
        if not kept.size:
            raise UntreatableError("No training row is complete.")
        return [Completed(kept, train[kept], None)]
    if holes.all(axis=0).any():
        raise UntreatableError("A column has no value left in the training rows.")

    train_rng, test_rng = rng.spawn(2)
    if treatment == "multiple":
        chains = [fit_chain(train, levels, train_rng) for _ in range(imputations)]
        copies = [(chain.training, chain.fill(test, test_rng)) for chain in chains]
    elif treatment == "regression":
        model = fit_regression(train, levels, targets=np.flatnonzero(holes.any(axis=0)).tolist())
        copies = [(model.fill(train, rng=train_rng), model.fill(test, rng=test_rng))]
    elif treatment == "knn":
        neighbours = Neighbours(train, levels, k=k)
        copies = [(neighbours.fill(train), neighbours.fill(test))]
        if any(np.isnan(filled).any() for filled in copies[0]):
            raise UntreatableError("A row has no donor: none that has its value shares a column.")
    else:
        constants = fit_constants(train, levels, average=treatment == "mean")
        copies = [
            (
                np.where(holes, constants, train),
                np.where(np.isnan(test), constants, test),
            )
        ]
    flagged = np.flatnonzero(holes.any(axis=0)).tolist() if treatment == "indicator" else []
    return [
        Completed(np.arange(len(train), dtype=np.int32), *copy, tuple(flagged)) for copy in copies
    ]


def with_fairness(
    copy: Completed,
    fairness: float,
    levels: Sequence[int],
    *,
    holes: tuple[Flags, Flags],
    groups: tuple[Codes, Codes],
    group_count: int,
    rng: np.random.Generator,
) -> Completed:
    """The copy with each group's fills moved that share of the way to all groups' barycentre.

    `holes` and `groups` are those of the training rows, and then of the test rows. The map is
    learned from the training rows' fills alone. If no fill can move, `copy` itself comes back.
    """
    if not fairness or copy.test is None:
        return copy
    columns = [c for c, at in enumerate(holes[0].T) if at.any() and np.ptp(copy.train[at, c])]
    if not columns:
        return copy
    train, test = copy.train.copy(), copy.test.copy()
    seeds = rng.integers(2**63, size=2).tolist()
    for column in columns:
        at = holes[0][:, column]
        transport = fit_fill_transport(
            train[at, column], groups[0][at], group_count, levels[column]
        )
        for values, mask, codes, seed in zip((train, test), holes, groups, seeds, strict=True):
            rows = np.flatnonzero(mask[:, column])
            values[rows, column] = move_fills(
                transport,
                values[rows, column],
                codes[rows],
                row_keys(rows, seed),
                name=str(column),
                fairness=fairness,
            )
    return replace(copy, train=train, test=test)

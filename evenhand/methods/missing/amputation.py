"""Multivariate amputation (Schouten, Lugtig and Vink, 2018): holes made on purpose.

A row draws one pattern, and loses that pattern's columns with probability s(shape(z) + b), where s
is the logistic function and z the row's standardised weighted score. The shift b is solved on the
real scores, so the expected share of rows with holes is as asked, even if z has two values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal

import numpy as np

from evenhand.methods.arrays import Flags, Floats, sigmoid

Mechanism = Literal["mcar", "mar", "mnar", "mixed"]
Shape = Literal["right", "left", "mid", "tail"]

_SHARE_OF_ALL_AT_ONCE = 0.2
_SHOULDER = 0.75
_BINS_FOR_SHIFT = 4096


def components(mechanism: Mechanism) -> tuple[Mechanism, ...]:
    """The mechanisms that a row may draw, with equal chances."""
    return ("mcar", "mar", "mnar") if mechanism == "mixed" else (mechanism,)


@dataclass(frozen=True)
class Pattern:
    """Columns that go missing together."""

    columns: tuple[int, ...]
    frequency: float = 1.0
    weights: Mapping[int, float] = field(default_factory=dict)

    @property
    def weighted_for(self) -> Mechanism | None:
        """The mechanism that the weights describe: MNAR if a lost column drives its own loss."""
        drivers = {column for column, weight in self.weights.items() if weight}
        if not drivers:
            return None
        return "mnar" if drivers & set(self.columns) else "mar"


def default_patterns(columns: Sequence[int]) -> list[Pattern]:
    """Each column alone in four rows of five, and all of them at once in the fifth."""
    if len(columns) == 1:
        return [Pattern(tuple(columns))]
    alone = (1 - _SHARE_OF_ALL_AT_ONCE) / len(columns)
    singles = [Pattern((column,), alone) for column in columns]
    return [*singles, Pattern(tuple(columns), _SHARE_OF_ALL_AT_ONCE)]


@dataclass(frozen=True)
class _Risk:
    """One pattern's chance of holes as a function of a row."""

    columns: list[int]
    slopes: Floats
    group_slope: float
    centre: float
    shape: Shape
    shift: float = 0.0

    def logits(self, values: Floats, unprivileged: Flags) -> Floats:
        z = values[:, self.columns] @ self.slopes + self.group_slope * unprivileged - self.centre
        if self.shape in ("mid", "tail"):
            z = np.abs(z) - _SHOULDER
        return (z if self.shape in ("right", "tail") else -z) + self.shift


@dataclass(frozen=True)
class Amputer:
    """Makes holes in any rows by the rule that was fitted to the training rows."""

    patterns: tuple[Pattern, ...]
    risks: tuple[_Risk, ...]
    flat: tuple[int, ...]
    """Patterns under MAR or MNAR whose rows all run the same risk, which is really MCAR."""

    def holes(
        self,
        values: Floats,
        unprivileged: Flags,
        rng: np.random.Generator,
    ) -> Flags:
        """Which cells of `values` to blank: each row draws a pattern, then whether it is hit."""
        frequencies = np.array([pattern.frequency for pattern in self.patterns])
        drawn = rng.choice(len(frequencies), size=len(values), p=frequencies / frequencies.sum())
        luck = rng.random(len(values))
        holes = np.zeros(values.shape, dtype=np.bool_)
        for index, (pattern, risk) in enumerate(zip(self.patterns, self.risks, strict=True)):
            rows = np.flatnonzero(drawn == index)
            hit = rows[luck[rows] < sigmoid(risk.logits(values[rows], unprivileged[rows]))]
            holes[hit[:, None], pattern.columns] = True
        return holes


def fit_amputer(
    values: Floats,
    unprivileged: Flags,
    patterns: Sequence[Pattern],
    *,
    mechanism: Mechanism,
    proportion: float,
    shape: Shape = "right",
) -> Amputer:
    """For each pattern, the z and b of P(hole) = s(shape(z) + b), from complete rows.

    z is the weighted sum of standardised columns, standardised again, and b makes the mean chance
    `proportion`. shape(z) is z, -z, 0.75 - |z| or |z| - 0.75 (Schouten, Lugtig and Vink, 2018).

    A pattern's weights are used under the mechanism that they describe. Otherwise MNAR follows the
    pattern's first column, and MAR follows `unprivileged` (rows,), the rows outside the reference
    group. They lose more whatever the shape: two values have no middle and no tails.

    `mixed` holds each pattern once for each of its components, so a row draws both together.
    """
    pairs, risks, flat = list(product(patterns, components(mechanism))), [], []
    for index, (pattern, component) in enumerate(pairs):
        risk = _standardised_risk(values, unprivileged, pattern, component, shape)
        logits = risk.logits(values, unprivileged)
        if component != "mcar" and np.ptp(logits) < 1e-9:
            flat.append(index)
        risks.append(replace(risk, shift=_solve_shift(logits, proportion)))
    return Amputer(tuple(pattern for pattern, _ in pairs), tuple(risks), tuple(flat))


def _standardised_risk(
    values: Floats,
    unprivileged: Flags,
    pattern: Pattern,
    mechanism: Mechanism,
    shape: Shape,
) -> _Risk:
    weights: Mapping[int, float] = {}
    if pattern.weighted_for == mechanism:
        weights = pattern.weights
    elif mechanism == "mnar":
        weights = {pattern.columns[0]: 1.0}
    by_group = mechanism == "mar" and not weights
    drivers = values[:, list(weights)]
    spreads = np.where(np.ptp(drivers, axis=0) > 0, drivers.std(axis=0), np.inf)
    slopes = np.array(list(weights.values()), dtype=np.float64) / spreads
    score = drivers @ slopes + by_group * unprivileged
    spread = float(score.std())
    scale = 1 / spread if spread > 1e-9 * np.abs(slopes * drivers.std(axis=0)).sum() else 0.0
    return _Risk(
        columns=list(weights),
        slopes=slopes * scale,
        group_slope=by_group * scale,
        centre=float(score.mean()) * scale,
        shape="right" if by_group else shape,
    )


def _solve_shift(logits: Floats, proportion: float) -> float:
    """The b for which the mean of s(logits + b) is `proportion`, by bisection."""
    # Narrow bins stand in for the rows, so the steps cost the same for any number of rows.
    span = float(np.ptp(logits)) or 1.0
    bins = ((logits - logits.min()) * (_BINS_FOR_SHIFT / span)).astype(np.intp)
    counts, sums = np.bincount(bins), np.bincount(bins, weights=logits)
    means, shares = sums[counts > 0] / counts[counts > 0], counts[counts > 0] / len(logits)
    target = np.log(proportion / (1 - proportion))
    low, high = target - means.max(), target - means.min()
    while high - low > 1e-10:
        middle = (low + high) / 2
        if shares @ sigmoid(means + middle) < proportion:
            low = middle
        else:
            high = middle
    return float(low + high) / 2

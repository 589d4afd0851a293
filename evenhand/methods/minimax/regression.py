"""Least squares in coordinates that take constant and collinear features out of the problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evenhand.methods.learners.design import Design, Encoding, fit_encoding
from evenhand.methods.minimax.linear import Floats, LinearScore

# A direction of the standardised features with less variance than this counts as collinear.
COLLINEAR = 1e-11


@dataclass(frozen=True)
class Regression:
    """Rows X and a basis B for which Z = X B has Z'Z / n = I, and its first column is all ones.

    A score is Z v. Its mean squared error is that of least squares plus |v - v_ls|^2. Among the
    coefficients that give one score, B v has the shortest slopes: the limit of a tiny ridge.
    """

    design: Design
    gram: Floats
    """X'X / n."""
    basis: Floats
    """(width, k), where k is the rank of X."""
    encoding: Encoding
    levels: Sequence[int]

    @classmethod
    def of(cls, values: Floats, levels: Sequence[int]) -> Self:
        """`levels` has, for each column of values (n, d), its number of codes, or 0 for numbers."""
        encoding = fit_encoding(values, np.asarray(levels) > 0)
        design = encoding.apply(values)
        moments = design.gram(np.ones(len(design))) / len(design)
        mean = moments[0, 1:]
        slopes = whitening(moments[1:, 1:] - np.outer(mean, mean))
        basis = np.block([[np.ones(1), -mean @ slopes], [np.zeros((len(mean), 1)), slopes]])
        return cls(design, moments, basis, encoding, levels)

    def __len__(self) -> int:
        return len(self.design)

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    def least_squares(self, target: Floats) -> Floats:
        """The coordinates (k,) of the score nearest to the target (n,)."""
        return self.basis.T @ self.design.transposed_times(target) / len(self)

    def fitted(self, coordinates: Floats) -> Floats:
        """Z v, (n,)."""
        return self.design.times(self.basis @ coordinates)

    def moments(self, rows: Design, weights: Floats, target: Floats) -> Floats:
        """The weighted mean of [z y]'[z y] over some of the rows, (k + 1, k + 1)."""
        weighted = weights * target
        square = self.basis.T @ rows.gram(weights) @ self.basis
        cross = self.basis.T @ rows.transposed_times(weighted)
        moments = np.empty((self.rank + 1, self.rank + 1))
        moments[:-1, :-1], moments[-1, -1] = square, weighted @ target
        moments[:-1, -1] = moments[-1, :-1] = cross
        return moments / len(rows)

    def score(self, coordinates: Floats) -> LinearScore:
        """The score Z v."""
        return in_own_units(self.basis @ coordinates, self.encoding, self.levels)


def in_own_units(coefficients: Floats, encoding: Encoding, levels: Sequence[int]) -> LinearScore:
    """Coefficients (width,) of a design, as a score. A code that it lacks has no effect."""
    first = 1 + len(encoding.centre)
    slopes = coefficients[1:first] / encoding.scale
    numbers, seen = iter(slopes), iter(encoding.levels)
    terms: list[float | Floats] = []
    for count in levels:
        if count == 0:
            terms.append(float(next(numbers)))
            continue
        codes, effects = next(seen), np.zeros(count)
        effects[codes] = coefficients[first : first + len(codes)]
        first += len(codes)
        terms.append(effects)
    return LinearScore(float(coefficients[0] - slopes @ encoding.centre), tuple(terms))


def whitening(moments: Floats) -> Floats:
    """W (p, rank) with W' M W = I, for a positive semi-definite M (p, p) scaled to about 1."""
    variances, directions = np.linalg.eigh(moments)
    kept = variances > COLLINEAR * variances.max(initial=1.0)
    return np.asarray(directions[:, kept] / np.sqrt(variances[kept]))


def triangular_factor(moments: Floats) -> Floats:
    """An upper triangular R with R'R = M, for an M that may be singular."""
    variances, directions = np.linalg.eigh(moments)
    return np.asarray(np.linalg.qr((directions * np.sqrt(variances.clip(0))).T, mode="r"))

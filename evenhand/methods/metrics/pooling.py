"""Rubin's rules, as design effects: how many times more a mean varies because values were drawn.

Over m completed copies, an estimate is the copies' mean, and its variance is

    T = U + (1 + 1/m) B

where U is the variance within a copy and B that between the copies' estimates (Rubin, 1987). An
effective size is divided by T / U, and then every interval and test for complete rows applies.
Where the copies agree the effect is exactly 1. Each row of a copy weighs 1/m of its own weight.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.metrics.clusters import TAIL
from evenhand.methods.metrics.counts import divide


def degrees_of_freedom(share: Floats, copies: int, complete: Floats) -> Floats:
    """Barnard and Rubin's (1999), for the `share` s = (1 + 1/m) B / T and v `complete` degrees:

    1 / (s² / (m - 1)  +  (v + 3) / (v (v + 1) (1 - s)))
    """
    observed = complete * (complete + 1) / (complete + 3) * (1 - share)
    return np.asarray(1 / (share**2 / (copies - 1) + 1 / observed))


def rubin_effect(between: Floats, within: Floats, copies: int, size: Floats) -> Floats:
    """T / U, times the square of how far the `degrees_of_freedom` lengthen Student's t."""
    increase = np.nan_to_num(divide((1 + 1 / copies) * between, within)).round(12)
    effect, varies = 1 + increase, increase > 0
    share, complete = (increase / effect)[varies], np.fmax(size[varies] - 1, 2)
    drawn, undrawn = (
        stdtrit(np.maximum(degrees_of_freedom(s, copies, complete), 1), TAIL)
        for s in (share, 0 * share)
    )
    effect[varies] *= (drawn / undrawn) ** 2
    return np.asarray(effect)


@dataclass(frozen=True)
class CopiedCells:
    """Each row's copy and cell (n,), both numbered from 0."""

    copy: Codes
    cell: Codes
    cells: int

    def sums(self, values: Floats | None) -> Floats:
        """(copies, cells)"""
        copies = int(self.copy.max()) + 1
        slots = self.copy.astype(np.intp) * self.cells + self.cell
        return np.bincount(slots, values, copies * self.cells).reshape(copies, -1).astype(float)

    def effect(self, values: Floats, weight: Floats) -> Floats:
        """(cells,) that of each cell's mean of the values (n,). A row of weight 0 is left out.

        Where rows change cell from copy to copy, one cell's gain is another's loss. B then counts
        twice, since the variance of a difference is at most twice the sum of the two. No cell's
        effective size is left under one row.
        """
        residual, mass = self._residuals(values, weight, self.cell), self.sums(weight)
        copies, total = len(mass), mass.sum(axis=0)
        squares = copies * self.sums(weight**2).sum(axis=0)
        between = (copies * self.sums(weight * residual)).var(axis=0, ddof=1)
        between *= 1 + (np.ptp(self.sums(None), axis=0) > 0)
        within = np.fmax(
            squares * divide(self.sums(weight * residual**2).sum(axis=0), total),
            copies * self.sums((weight * residual) ** 2).sum(axis=0),
        )
        size = divide(total**2, squares)
        return np.fmin(rubin_effect(between, within, copies, size), size)

    def across_strata(self, values: Floats, weight: Floats, groups: int) -> Floats:
        """(groups, groups) the further effect that gives each pair's pooled difference its T.

        A cell is stratum · groups + group, and B is that of the copies' own Mantel-Haenszel
        differences. The effect is under 1 where the cells' changes cancel, as when rows only move
        between strata.
        """
        residual = self._residuals(values, weight, self.cell // groups)
        mass, hits, squares, scatter = (
            self.sums(terms).reshape(-1, self.cells // groups, groups)
            for terms in (weight, weight * residual, weight**2, weight * residual**2)
        )
        copies, total, mean = len(mass), mass.sum(axis=0), np.nan_to_num(divide(hits, mass))
        spread = np.nan_to_num(divide(scatter.sum(axis=(0, 2)), total.sum(axis=1)))
        noise = copies * squares.sum(axis=0) * spread[:, None]
        widened = noise * self.effect(values, weight).reshape(-1, groups)
        between, plain, so_far = np.zeros((3, groups, groups))
        for group in range(groups):
            own = np.s_[..., [group]]
            weights = np.nan_to_num(divide(mass[own] * mass, mass[own] + mass))
            gaps = divide((weights * (mean[own] - mean)).sum(axis=1), weights.sum(axis=1))
            share = np.nan_to_num(divide(total, total[own] + total))
            gaps = np.ma.masked_invalid(gaps * (share * total[own]).sum(axis=0))
            between[group] = gaps.var(axis=0, ddof=1).filled(0)
            plain[group], so_far[group] = np.array([noise[:, group], widened[:, group]]) @ share**2
        plain, so_far = plain + plain.T, so_far + so_far.T
        size = divide(total.sum(axis=0) ** 2, copies * squares.sum(axis=(0, 1)))
        effects = rubin_effect(between, plain, copies, np.add.outer(size, size))
        return np.nan_to_num(effects * divide(plain, so_far), nan=1).round(9)

    @staticmethod
    def _residuals(values: Floats, weight: Floats, codes: Codes) -> Floats:
        values = np.where(weight > 0, values, 0)
        sums, total = np.array([np.bincount(codes, terms) for terms in (weight * values, weight)])
        mean = divide(sums, total)
        return np.asarray(values - np.nan_to_num(mean)[codes])

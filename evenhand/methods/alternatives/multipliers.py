"""The multipliers that bring a blind score's gap down to a given size.

With p(x) the chance of the favorable outcome and c(x) the groups' expected contrasts, the most
accurate blind rule within a gap thresholds p(x) + lambda' c(x), where lambda holds the duals of the
constraints. Estimates of p and c are not calibrated, so lambda is sought directly: on cross-fitted
outputs, for the most right decisions whose rates, in the rows' true groups, are within the gap.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from evenhand.methods.alternatives.training import Training
from evenhand.methods.arrays import Floats, sigmoid

# Accuracy given up for each unit of gap over the aim, so that an aim out of reach has a solution.
PENALTY = 10.0
MAX_STEPS = 25
NEAR_ROWS, FEW_RATES = 8_000, 6


class Step(NamedTuple):
    multipliers: Floats
    shift: float


class Multipliers:
    """Solves for a change to scores (n,) along the cross-fitted contrasts of outputs (n, 1 + r)."""

    def __init__(self, training: Training, outputs: Floats) -> None:
        rates, count = training.rates, len(outputs)
        self._training, self._spreads = training, outputs[:, 1:].std(axis=0) + 1e-9
        self._terms = np.vstack([(outputs[:, 1:] / self._spreads).T, np.ones(count)])
        # The outcome alone is noisy, and its estimate alone may be biased.
        benefit = training.outcome + expit(outputs[:, 0]) - 1
        counted = np.flatnonzero(rates.cells < len(rates))
        cells = rates.cells[counted]
        means = sparse.csr_array((1 / rates.sizes[cells], (cells, counted)), (len(rates), count))
        # Rows: the rule's rates, the selection rate, and the accuracy up to a constant.
        sums = sparse.vstack([means, np.vstack([np.ones(count), benefit]) / count], "csc")
        # A few rates are summed more quickly as a dense matrix.
        self._sums = sums.toarray() if len(rates) <= FEW_RATES else sums
        self._sides = np.column_stack(rates.comparisons) * 1.0

    def step(self, scores: Floats, aim: float) -> Step:
        """Maximise accuracy - PENALTY * excess, with floor <= each rate <= floor + aim + excess.

        A decision 1[s > 0] is smoothed to expit(s / h), plus what that misses at `scores`.
        """
        spread, free = scores.std() + 1e-9, len(self._terms)
        sides, held = self._sides, self._training.selection_rate
        bandwidth = 0.6 * len(scores) ** -0.25
        # A step changes only decisions that are near the cut.
        most = min(max(NEAR_ROWS, len(scores) // 6, 200 * len(sides)), len(scores))
        distances = np.abs(scores)
        near = np.flatnonzero(distances <= np.partition(distances, most - 1)[most - 1])
        start = scores[near] / (spread * bandwidth)
        terms = self._terms.take(near, axis=1) / bandwidth
        exact, summing = self._sums @ (1.0 * (scores > 0)), self._sums[:, near]
        missed = exact - summing @ sigmoid(start)
        last: dict[bytes, tuple[Floats, Floats]] = {}

        def at(x: Floats) -> tuple[Floats, Floats]:
            if (key := x[:free].tobytes()) not in last:
                soft = sigmoid(start + x[:free] @ terms)
                slopes = summing @ (terms * (soft * (1 - soft))).T
                padded = np.hstack([slopes, np.zeros((len(slopes), len(x) - free))])
                last[key] = summing @ soft + missed, padded
            return last[key]

        # The variables: the multipliers and the shift, each side's floor, and the excess.
        floors = np.pad(sides, [(0, 0), (free, 1)])
        excess = np.eye(floors.shape[1])[-1]

        def loss(x: Floats) -> tuple[float, Floats]:
            sums, slopes = at(x)
            return 10 * (PENALTY * x[-1] - sums[-1]), 10 * (PENALTY * excess - slopes[-1])

        def margins(x: Floats) -> Floats:
            above = at(x)[0][:-2] - floors @ x
            return np.concatenate([above, aim + x[-1] - above])

        def margin_slopes(x: Floats) -> Floats:
            above = at(x)[1][:-2] - floors
            return np.vstack([above, excess - above])

        constraints = [{"type": "ineq", "fun": margins, "jac": margin_slopes}]
        if held:
            rate = {"fun": lambda x: at(x)[0][-2] - held, "jac": lambda x: at(x)[1][-2]}
            constraints.append({"type": "eq", **rate})
        rates = self._training.rates
        lowest = [exact[:-2][own].min() for own in rates.comparisons]
        found = minimize(
            loss,
            np.r_[np.zeros(free), lowest, max(rates.gap(exact[:-2]) - aim, 0)],
            jac=True,
            method="SLSQP",
            # Within these, the smoothing still suits the scores.
            bounds=[(-0.4, 0.4)] * free + [(-1, 1)] * len(lowest) + [(0, 1)],
            constraints=constraints,
            options={"maxiter": MAX_STEPS, "ftol": 1e-4},
        )
        change = spread * np.nan_to_num(found.x[:free])
        return Step(change[:-1] / self._spreads, float(change[-1]))

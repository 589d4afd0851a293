"""Logistic and boosted candidates: one cross-fitted model of several outputs gives them all."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
from scipy.optimize import nnls

from evenhand.methods.alternatives.boosting import VectorTrees, fit_vector_trees, mean_of_trees
from evenhand.methods.alternatives.multipliers import Multipliers
from evenhand.methods.alternatives.rules import cutoff
from evenhand.methods.alternatives.training import FOLDS, Candidate, Training
from evenhand.methods.arrays import Floats
from evenhand.methods.learners.least_squares import fit_least_squares
from evenhand.methods.learners.logistic import fit_logistic
from evenhand.methods.learners.models import LinearModel, TreeModel

RIDGE = 1.0
RETRIES = 6


class Scorer(ABC):
    """Cross-fitted outputs (n, 1 + r): the outcome's log odds, and r contrasts of the groups.

    A candidate selects the rows with outputs @ direction + shift > 0.
    """

    def __init__(self, training: Training, outputs: Floats, fitted: Floats) -> None:
        """`fitted` are the same rows' outputs by the model of all rows."""
        self.training, self.outputs, self._fitted = training, outputs, fitted

    def plain(self) -> Candidate:
        """The model of the outcome alone."""
        return self._candidate(None, np.eye(self.outputs.shape[1])[0], 0)[0]

    def narrowed(self, aims: list[float], limit: float | None) -> Iterator[Candidate]:
        """A candidate for each of the falling `aims`, and more until one is within `limit`."""
        solver = Multipliers(self.training, self.outputs)
        direction = np.eye(self.outputs.shape[1])[0]
        _, scores, shift = self._candidate(None, direction, 0)
        for aim in aims:
            tightened = aim
            for attempt in range(RETRIES if aim == limit else 1):
                step = solver.step(scores, tightened)
                direction = direction + np.r_[0, step.multipliers]
                candidate, scores, shift = self._candidate(aim, direction, shift + step.shift)
                yield candidate
                if candidate.figures.gap <= aim:
                    break
                tightened = max(tightened - 0.0005 * 2**attempt, 0)

    def _candidate(
        self, aim: float | None, direction: Floats, shift: float
    ) -> tuple[Candidate, Floats, float]:
        """With its cross-fitted scores, and the shift that holds any selection rate."""
        training, own_shift = self.training, shift
        # Equal rows must tie, however their sums were rounded.
        crossed, own = np.round(self._scores(direction), 9)
        if rate := training.selection_rate:
            shift, own_shift = -cutoff(crossed, rate), -cutoff(own, rate)
        figures = training.figures(crossed + shift > 0, final=own + own_shift > 0)
        candidate = Candidate(aim, figures, partial(self.mean, direction, own_shift))
        return candidate, crossed + shift, shift

    def _scores(self, direction: Floats) -> tuple[Floats, Floats]:
        """Cross-fitted, and by the model of all rows."""
        return self.outputs @ direction, self._fitted @ direction

    @abstractmethod
    def mean(self, direction: Floats, shift: float) -> LinearModel | TreeModel:
        """The model of all rows."""


class _CrossFitted(Scorer):
    """Each fold's outputs come from a fit to the others, and `mean` is the mean of those fits."""

    def __init__(self, training: Training, contrasts: Floats) -> None:
        outputs, fitted = np.zeros((2, len(contrasts), 1 + contrasts.shape[1]))
        super().__init__(training, outputs, fitted)
        for fold in range(FOLDS):
            own, held = self._fit(contrasts, training.fold_weights(fold)), training.folds == fold
            outputs[held] = own[held]
            fitted += own / FOLDS

    def _scores(self, direction: Floats) -> tuple[Floats, Floats]:
        if not self.training.signs.any():
            return super()._scores(direction)
        # A model that was made monotone is no longer the sum of its outputs.
        models = (self._collapsed(direction, fold) for fold in range(FOLDS))
        scores = np.array([model.decision_function(self.training.design) for model in models])
        return np.choose(self.training.folds, scores), scores.mean(axis=0)

    @abstractmethod
    def _fit(self, contrasts: Floats, weights: Floats) -> Floats:
        """Keep the next fold's model, and return its outputs (n, 1 + r)."""

    @abstractmethod
    def _collapsed(self, direction: Floats, fold: int) -> LinearModel | TreeModel: ...


class BoostedScorer(_CrossFitted):
    def __init__(self, training: Training, contrasts: Floats) -> None:
        self._trees: list[VectorTrees] = []
        super().__init__(training, contrasts)

    def _fit(self, contrasts: Floats, weights: Floats) -> Floats:
        rows = self.training
        trees, outputs = fit_vector_trees(rows.bins, rows.outcome, contrasts, weights, rows.signs)
        self._trees.append(trees)
        return outputs

    def _collapsed(self, direction: Floats, fold: int) -> TreeModel:
        return self._trees[fold].collapsed(direction)

    def mean(self, direction: Floats, shift: float) -> TreeModel:
        return mean_of_trees([trees.collapsed(direction) for trees in self._trees], shift)


class LinearScorer(_CrossFitted):
    def __init__(self, training: Training, contrasts: Floats) -> None:
        self._coefficients: list[Floats] = []
        super().__init__(training, contrasts)

    def _fit(self, contrasts: Floats, weights: Floats) -> Floats:
        design, outcome = self.training.design, self.training.outcome
        start = self._coefficients[0][:, 0] if self._coefficients else None
        models = [
            fit_logistic(design, outcome, weights, ridge=RIDGE, start=start, tolerance=1e-5),
            *(fit_least_squares(design, each, weights, ridge=20 * RIDGE) for each in contrasts.T),
        ]
        self._coefficients.append(np.column_stack([model.weights for model in models]))
        return np.column_stack([design.times(model.weights) for model in models])

    def _collapsed(self, direction: Floats, fold: int) -> LinearModel:
        return LinearModel.of(self._monotone(self._coefficients[fold] @ direction), "logit")

    def mean(self, direction: Floats, shift: float) -> LinearModel:
        coefficients = np.mean([self._monotone(b @ direction) for b in self._coefficients], axis=0)
        coefficients[0] += shift
        return LinearModel.of(coefficients, "logit")

    def _monotone(self, coefficients: Floats) -> Floats:
        """The coefficients of the allowed signs whose scores are nearest, in least squares."""
        signs = self.training.signs
        if (coefficients * signs >= 0).all():
            return coefficients
        bound = np.flatnonzero(signs)
        pushes = self._inverse_gram[:, bound] * signs[bound]
        root = np.linalg.cholesky(pushes[bound] * signs[bound, None])
        duals = nnls(root.T, -np.linalg.solve(root, (coefficients * signs)[bound]))[0]
        nearest = coefficients + pushes @ duals
        return np.where(nearest * signs < 0, 0, nearest)

    @cached_property
    def _inverse_gram(self) -> Floats:
        design = self.training.design
        gram = design.gram(np.ones(len(design))) + RIDGE * np.eye(design.width)
        return np.asarray(np.linalg.inv(gram), np.float64)

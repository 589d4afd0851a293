"""What each method of imputation stores. A plan can be imported, so each checks its own indices.

`levels` holds, for each column of the plan's matrix, its number of categories or 0 for a number.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from evenhand.methods.array_fields import require
from evenhand.methods.arrays import Floats
from evenhand.methods.learners.encoding import Indicators
from evenhand.model import Model

if TYPE_CHECKING:
    from evenhand.methods.missing.regression import Regression

MAX_NEIGHBOURS = 100
MAX_TERMS = 1_200

Filler = Callable[[Floats], Floats]
"""(rows, columns) with holes -> a filled copy."""


def _require_codes(codes: Sequence[float | None], levels: int) -> None:
    valid = {None, *range(levels)}
    require(valid.issuperset(codes), "it holds a code that is no category's")


def _has_shape(matrix: Sequence[Sequence[object]], rows: int, columns: int) -> bool:
    return len(matrix) == rows and all(len(row) == columns for row in matrix)


class Constants(Model):
    method: Literal["auto", "mode", "mean", "indicator"]
    values: list[float]
    """A number or a code for each column."""

    def check(self, levels: Sequence[int]) -> None:
        require(len(self.values) == len(levels), "it needs one value for each column")
        for value, count in zip(self.values, levels, strict=True):
            if count:
                _require_codes([value], count)

    def filler(self, levels: Sequence[int], targets: Sequence[int]) -> Filler:
        return lambda values: np.where(np.isnan(values), self.values, values)


class Donors(Model):
    method: Literal["knn"] = "knn"
    k: Annotated[int, Field(ge=1, le=MAX_NEIGHBOURS)]
    columns: Annotated[list[list[float | None]], Field(min_length=1)]
    """The training rows, a column at a time."""

    @classmethod
    def of(cls, donors: Floats, k: int) -> Self:
        stored = donors.T.astype(object)
        stored[np.isnan(donors.T)] = None
        return cls(k=k, columns=stored.tolist())

    def check(self, levels: Sequence[int]) -> None:
        rows = len(self.columns[0])
        require(rows > 0 and _has_shape(self.columns, len(levels), rows), "its rows are ragged")
        for column, count in zip(self.columns, levels, strict=True):
            if count:
                _require_codes(column, count)

    def filler(self, levels: Sequence[int], targets: Sequence[int]) -> Filler:
        from evenhand.methods.missing.neighbours import Neighbours  # Numba is slow to import

        donors = np.array(self.columns, dtype=np.float64).T
        return partial(Neighbours(donors, levels, k=self.k).fill, targets=targets)


class StoredModel(Model):
    """See `methods.learners.columns.ColumnModel`."""

    target: NonNegativeInt
    predictors: list[NonNegativeInt]
    classes: list[NonNegativeInt]
    coefficients: list[list[float]]

    def check(self, levels: Sequence[int]) -> None:
        require(max([self.target, *self.predictors]) < len(levels), "a model names no column")
        require(self.target not in self.predictors, "a column predicts itself")
        require(bool(self.classes) == bool(levels[self.target]), "a model is of the wrong type")
        _require_codes(self.classes, levels[self.target])
        terms = 1 + sum(levels[column] or 1 for column in self.predictors)
        require(
            _has_shape(self.coefficients, terms, len(self.classes) or 1),
            "a model has the wrong number of coefficients",
        )


class Term(Model):
    """See `methods.learners.encoding.Indicators`."""

    column: NonNegativeInt
    centre: float
    scale: NonNegativeFloat
    mean: float


class Regressions(Model):
    method: Literal["regression"] = "regression"
    models: list[StoredModel]
    terms: Annotated[list[Term], Field(min_length=1, max_length=MAX_TERMS)]
    precision: list[list[float]]
    """The terms' inverse covariance, for the patterns of holes that have no model."""

    @classmethod
    def of(cls, fit: "Regression") -> Self:
        parts = fit.indicators.columns, fit.indicators.centres, fit.indicators.scales
        return cls(
            models=[
                StoredModel(
                    target=model.target,
                    predictors=list(model.predictors),
                    classes=model.classes.tolist(),
                    coefficients=model.coefficients.tolist(),
                )
                for model in fit.models
            ],
            terms=[
                Term(column=column, centre=centre, scale=scale, mean=mean)
                for column, centre, scale, mean in zip(*parts, fit.joint.mean, strict=True)
            ],
            precision=fit.joint.precision.tolist(),
        )

    def check(self, levels: Sequence[int]) -> None:
        for model in self.models:
            model.check(levels)
        for term in self.terms:
            require(term.column < len(levels), "a term names no column")
            require((term.scale == 0) == bool(levels[term.column]), "a term is of the wrong type")
            if levels[term.column]:
                _require_codes([term.centre], levels[term.column])
        width = len(self.terms)
        require(_has_shape(self.precision, width, width), "`precision` has the wrong shape")
        precision = np.array(self.precision)
        require((precision == precision.T).all(), "`precision` is not symmetric")
        require(np.linalg.eigvalsh(precision)[0] > 0, "`precision` is not positive definite")

    def filler(self, levels: Sequence[int], targets: Sequence[int]) -> Filler:
        # Numba and SciPy are slow to import.
        from evenhand.methods.learners.columns import ColumnModel
        from evenhand.methods.missing.gaussian import Gaussian
        from evenhand.methods.missing.regression import Regression

        models = tuple(
            ColumnModel(
                model.target,
                tuple(model.predictors),
                np.array(model.classes, dtype=np.intp),
                np.array(model.coefficients),
            )
            for model in self.models
        )
        columns, centres, scales, means = (
            np.array([getattr(term, field) for term in self.terms]) for field in Term.model_fields
        )
        joint = Gaussian(means, np.array(self.precision))
        fit = Regression(tuple(levels), models, Indicators(columns, centres, scales), joint)
        return partial(fit.fill, targets=targets)

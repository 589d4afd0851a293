"""What learners return: models that predict, and that are stored as plain JSON.

Each is validated when it is made or loaded, since compiled code does not check its indices. Each
sums a row's terms in a fixed order, so a row's prediction does not depend on its batch.
"""

from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from evenhand.methods.array_fields import ArrayModel, CodeArray, FloatArray, require, require_array
from evenhand.methods.arrays import LARGEST, Floats, sigmoid
from evenhand.methods.learners.encoding import UNSEEN, Encoding
from evenhand.methods.learners.linear import linear_scores
from evenhand.model import Model

if TYPE_CHECKING:
    from evenhand.methods.learners.design import Design

LEAF = -1
MAX_CODE = 2**24
CELLS_AT_ONCE = 2**17
# Up to this many nodes, passing all rows by every split is quicker than walking each row down.
SMALL_TREE, ROWS_IN_CACHE = 63, 512


class FittedModel(ArrayModel):
    """A function f of the rows of a design, and a link from f to the prediction."""

    width: Annotated[int, Field(gt=0, lt=2**31)]
    """The number of columns of the designs that it reads."""
    link: Literal["identity", "logit", "softmax"] = "identity"

    def predict(self, design: "Design") -> Floats:
        """(n,): f, or with `logit` 1 / (1 + exp(-f)). With `softmax`, (n, classes) chances."""
        scores = self.decision_function(design)
        if self.link == "logit":
            return sigmoid(scores)
        if self.link == "softmax":
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            return np.asarray(odds / odds.sum(axis=1, keepdims=True))
        return scores

    def decision_function(self, design: "Design") -> Floats:
        """f itself, such as the log odds."""
        if design.width != self.width:
            raise ValueError(f"The model reads {self.width} columns, not {design.width}.")
        return self._scores(design)

    def _scores(self, design: "Design") -> Floats:
        raise NotImplementedError


class LinearModel(FittedModel):
    """f(x) = x'B."""

    type: Literal["linear"] = "linear"
    weights: FloatArray
    """B, row by row."""

    @classmethod
    def of(cls, coefficients: Floats, link: Literal["identity", "logit", "softmax"]) -> Self:
        """From B, which is (width,), or (width, classes) for `softmax`."""
        return cls(width=len(coefficients), link=link, weights=coefficients)

    @property
    def coefficients(self) -> Floats:
        """B, in its own shape."""
        return self.weights.reshape(self.width, -1) if self.link == "softmax" else self.weights

    @model_validator(mode="after")
    def _check(self) -> Self:
        outputs = max(len(self.weights) // self.width, 1) if self.link == "softmax" else 1
        require(len(self.weights) == self.width * outputs, "`weights` does not fit `width`")
        require(np.isfinite(self.weights).all(), "`weights` must be finite")
        return self

    def _scores(self, design: "Design") -> Floats:
        leading, coefficients = design.numbers.shape[1], self.coefficients
        numbers = np.asarray(design.numbers[:, 1:], np.float64)
        scores = linear_scores(coefficients[:leading], numbers, [0] * (leading - 1))
        # The extra last row is the one that `UNSEEN` finds.
        effects = np.concatenate([coefficients, np.zeros_like(coefficients[:1])])
        for slots in design.slots.T:
            scores += effects.take(slots, axis=0)
        return scores


class TreeModel(FittedModel):
    """f(x) = intercept + the sum over trees of the value of the leaf that x reaches.

    The arrays hold the nodes of all trees. From node i a row goes to node children[i] if
    x[columns[i]] <= values[i], and otherwise to the node after that one.
    """

    type: Literal["trees"] = "trees"
    link: Literal["identity", "logit"] = "identity"
    intercept: float
    roots: CodeArray
    columns: CodeArray
    """The design's column that a node tests, or `LEAF`."""
    values: FloatArray
    """A node's threshold, or a leaf's value."""
    children: CodeArray

    @model_validator(mode="after")
    def _check(self) -> Self:
        nodes = len(self.columns)
        require_array("roots", self.roots, len(self.roots), 0, nodes - 1)
        require_array("columns", self.columns, nodes, LEAF, self.width - 1)
        require_array("values", self.values, nodes, -LARGEST, LARGEST)
        require_array("children", self.children, nodes, 0, max(nodes - 2, 0))
        splits = np.flatnonzero(self.columns != LEAF)
        require((self.children[splits] > splits).all(), "a node's children must come after it")
        return self

    def _scores(self, design: "Design") -> Floats:
        # Numba is slow to import.
        from evenhand.methods.learners.trees import add_leaves, add_small_leaves

        scores = np.full(len(design), self.intercept)
        trees = self.roots, self.columns, self.values, self.children
        if len(self.columns) <= SMALL_TREE * len(self.roots):
            for rows, block in design.blocks(ROWS_IN_CACHE):
                add_small_leaves(block.dense().T.copy(), *trees, scores[rows])
        else:
            for rows, block in design.blocks(CELLS_AT_ONCE * 8 // self.width):
                add_leaves(block.dense(), *trees, scores[rows])
        return scores


class KernelModel(FittedModel):
    """f(x) = intercept + sum_i duals_i exp(-gamma |x - z_i|^2), over stored rows z_i of a design.

    The z_i are training rows, so whatever stores this model holds people's rows.
    """

    type: Literal["kernel"] = "kernel"
    link: Literal["identity"] = "identity"
    intercept: float
    gamma: PositiveFloat
    duals: Annotated[FloatArray, Field(min_length=1)]
    numbers: FloatArray
    slots: CodeArray
    """The two parts of the design of the z_i, row by row."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        rows = len(self.duals)
        require_array("duals", self.duals, rows, -LARGEST, LARGEST)
        require_array("numbers", self.numbers, len(self.numbers) // rows * rows, -LARGEST, LARGEST)
        require_array("slots", self.slots, len(self.slots) // rows * rows, UNSEEN, self.width - 1)
        return self

    def _scores(self, design: "Design") -> Floats:
        count = len(self.duals)
        numbers, slots = self.numbers.reshape(count, -1), self.slots.reshape(count, -1)
        scores = np.empty(len(design))
        for rows, block in design.blocks(CELLS_AT_ONCE // count):
            distances = np.zeros((len(block), count))
            for own, stored in zip(block.numbers.T, numbers.T, strict=True):
                distances += np.square(own[:, None] - stored)
            for level, levels in zip(block.slots.T[..., None], slots.T, strict=True):
                distances += (level != levels) * (1.0 * (level != UNSEEN) + (levels != UNSEEN))
            scores[rows] = (np.exp(-self.gamma * distances) * self.duals).sum(axis=1)
        return scores + self.intercept


AnyModel = Annotated[LinearModel | TreeModel | KernelModel, Field(discriminator="type")]


class NumberColumn(Model):
    """Enters the design as (x - centre) / scale."""

    centre: float
    scale: PositiveFloat | None
    """Null for a column that was constant in training, and so has no effect."""


class CategoryColumn(Model):
    """Enters the design as one indicator for each code."""

    codes: Annotated[list[Annotated[int, Field(ge=0, le=MAX_CODE)]], Field(min_length=1)]
    """Those that training saw, in ascending order."""


class Predictor(Model):
    """A model with its encoding: all that it takes to predict from a table's values."""

    columns: list[NumberColumn | CategoryColumn]
    model: AnyModel

    @classmethod
    def of(cls, encoding: Encoding, model: AnyModel) -> Self:
        """For a model that was fitted on a design of this encoding."""
        numbers = (
            NumberColumn(centre=centre, scale=scale if np.isfinite(scale) else None)
            for centre, scale in zip(encoding.centre, encoding.scale, strict=True)
        )
        categories = (CategoryColumn(codes=codes.tolist()) for codes in encoding.levels)
        columns = [next(categories) if flag else next(numbers) for flag in encoding.categorical]
        return cls(columns=columns, model=model)

    @property
    def encoding(self) -> Encoding:
        """The encoding that `columns` describes."""
        numbers = [column for column in self.columns if isinstance(column, NumberColumn)]
        return Encoding(
            np.array([isinstance(column, CategoryColumn) for column in self.columns], np.bool_),
            np.array([column.centre for column in numbers]),
            np.array([column.scale or np.inf for column in numbers]),
            tuple(np.array(c.codes) for c in self.columns if isinstance(c, CategoryColumn)),
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        encoding, model = self.encoding, self.model
        require(all((np.diff(codes) > 0).all() for codes in encoding.levels), "`codes` must ascend")
        require(encoding.width == model.width, "`columns` does not fit the model's `width`")
        if isinstance(model, KernelModel):
            stored = len(model.numbers) // len(model.duals), len(model.slots) // len(model.duals)
            fits = stored == (1 + len(encoding.centre), len(encoding.levels))
            require(fits, "`columns` does not fit the model's rows")
        return self

    def predict(self, values: Floats) -> Floats:
        """The model's predictions for values (n, d). They are NaN for a row that lacks a value."""
        known = np.isfinite(values)
        predictions = self.model.predict(self.encoding.apply(np.where(known, values, 0)))
        predictions[~known.all(axis=1)] = np.nan
        return predictions

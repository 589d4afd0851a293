"""A stored model that scores and decides from its features alone, with no group and no draw."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from evenhand.methods.array_fields import require
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.learners.encoding import Encoding
from evenhand.methods.learners.models import KernelModel, Predictor
from evenhand.plans.features import Feature, read_matrix
from evenhand.plans.notation import kept_notation
from evenhand.plans.plan import Kept, OnUnknown, Plan, Transformed, require_scored
from evenhand.plans.postprocess import DECISION, SCORE
from evenhand.tables import UNSEEN, Attribute, Table

NewValues = Literal["unknown", "rare"]
Fills = Sequence[float | None]


def model_columns(features: Sequence[Feature], fills: Fills) -> tuple[list[int], Flags]:
    """The feature that each column of `with_blanks_coded` comes from, and which are categories."""
    flagged = [p for p, fill in enumerate(fills) if fill is not None and not features[p].levels]
    categorical = [*(feature.levels > 0 for feature in features), *[True] * len(flagged)]
    return [*range(len(features)), *flagged], np.array(categorical)


def with_blanks_coded(values: Floats, features: Sequence[Feature], fills: Fills) -> Floats:
    """Values (n, d) with each blank as its fill, and then a flag for each number that has one."""
    blank, flagged = np.isnan(values), model_columns(features, fills)[0][len(features) :]
    return np.hstack([np.where(blank, np.array(fills, np.float64), values), blank[:, flagged]])


class AlternativesPlan(Plan):
    """Adds `adjusted_score`, from 0 to 1, and `adjusted_decision`: whether that is above 0.5."""

    decision_column: ClassVar[str | None] = DECISION

    type: Literal["alternatives"] = "alternatives"
    features: Annotated[list[Feature], Field(min_length=1)]
    ranges: list[tuple[float, float]]
    """The least and greatest value, or code, of each feature at the fit."""
    fills: list[float | None]
    """What a blank is read as: a number's mean, or a code of its own. Null for a feature that had
    no blanks, where one leaves the row undecided."""
    new_values: NewValues
    predictor: Predictor
    sensitive: list[Attribute] = Field(default_factory=list)
    """Only to count a batch's decisions by."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        count, model = len(self.features), self.predictor.model
        require(len(self.ranges) == len(self.fills) == count, "each feature needs a range and fill")
        wanted = model_columns(self.features, self.fills)[1]
        fits = np.array_equal(wanted, self._encoding.categorical)
        require(fits, "`predictor` does not fit `features`")
        gives_score = not isinstance(model, KernelModel) and model.link != "softmax"
        require(gives_score, "`predictor` must be trees, or linear with one output")
        return self

    @property
    def inputs(self) -> list[str]:
        return [feature.column for feature in self.features]

    @property
    def counted_by(self) -> list[Attribute]:
        return self.sensitive

    def fitted_on(self, table: Table, sensitive: Sequence[Attribute] = ()) -> Self:
        """With counts of all rows together: each group's would be a naive Bayes model of it."""
        attributes = [attribute.settle(table) for attribute in sensitive]
        columns = [*self.inputs, *(attribute.column for attribute in attributes)]
        kept = {"sensitive": attributes, "notation": kept_notation(table, columns)}
        return super().fitted_on(table).model_copy(update=kept)

    def transform(self, batch: Table, *, seed: int, on_unknown: OnUnknown) -> Transformed:
        as_rare = self.new_values == "rare"
        values = read_matrix(batch, self.features, keep_unseen=as_rare or on_unknown == "keep")
        lacking = np.isnan(values) & np.array([fill is None for fill in self.fills])
        is_category = self._encoding.categorical[: len(self.features)]
        if not as_rare:
            lacking |= (values == UNSEEN) & is_category
        low, high = np.transpose(self.ranges)
        undecided = lacking.any(axis=1)

        coded = with_blanks_coded(np.where(lacking, 0, values), self.features, self.fills)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.predictor.model.predict(self._encoding.apply(coded))
        require_scored(batch, np.isnan(scores) & ~undecided)
        scored = pl.Series(SCORE, np.where(undecided, np.nan, scores), nan_to_null=True)
        return Transformed(
            [scored, (scored > 0.5).rename(DECISION)],
            rows_kept=int(np.count_nonzero(undecided)),
            out_of_range=int(np.count_nonzero(((values < low) | (values > high)) & ~is_category)),
            causes=[*map(Kept, lacking.T, self.inputs)] if undecided.any() else (),
        )

    @cached_property
    def _encoding(self) -> Encoding:
        return self.predictor.encoding

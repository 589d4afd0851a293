"""A stored imputer, which fills the holes of later batches."""

from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, model_validator

from evenhand.errors import InvalidInput, listing
from evenhand.plans.features import Feature, read_matrix
from evenhand.plans.impute_models import Constants, Donors, Filler, Regressions
from evenhand.plans.plan import OnUnknown, Plan, Transformed
from evenhand.tables import MISSING, UNSEEN, Partition, Table
from evenhand.tables.fields import require_distinct


class ImputePlan(Plan):
    """The imputer sees a matrix of the features and then, if there is a partition, the group."""

    type: Literal["impute"] = "impute"
    features: Annotated[list[Feature], Field(min_length=1)]
    columns: Annotated[list[str], Field(min_length=1)]
    """The features whose holes are filled."""
    whole: list[str] = Field(default_factory=list)
    """Those of `columns` that are filled with whole numbers."""
    partition: Partition | None = None
    imputer: Annotated[Constants | Regressions | Donors, Field(discriminator="method")]

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_distinct(self.inputs)
        require_distinct(self.columns)
        names = {feature.column for feature in self.features}
        if strays := [name for name in (*self.columns, *self.whole) if name not in names]:
            raise InvalidInput(f"{listing(strays)} is not one of the plan's features.")
        self.imputer.check(self.levels)
        return self

    @property
    def holds_rows(self) -> bool:
        return isinstance(self.imputer, Donors)

    @property
    def inputs(self) -> list[str]:
        attributes = self.partition.attributes if self.partition else []
        return [item.column for item in self.features] + [item.column for item in attributes]

    @property
    def levels(self) -> list[int]:
        groups = [len(self.partition.groups)] if self.partition else []
        return [feature.levels for feature in self.features] + groups

    @cached_property
    def _targets(self) -> list[int]:
        return [self.inputs.index(name) for name in self.columns]

    @cached_property
    def _fill(self) -> Filler:
        return self.imputer.filler(self.levels, self._targets)

    def transform(self, batch: Table, *, seed: int, on_unknown: OnUnknown) -> Transformed:
        values = self._read(batch, keep_unseen=True)
        holes = np.isnan(values[:, self._targets])
        wanting = holes.any(axis=1)
        unknown = np.zeros_like(wanting)
        # An unseen value matters only where the imputer would have to learn from it.
        if not isinstance(self.imputer, Constants):
            unknown = wanting & ((values == UNSEEN) & (np.array(self.levels) > 0)).any(axis=1)
        if on_unknown == "fail" and unknown.any():
            self._read(batch.without(~unknown, "known"), keep_unseen=False)

        filled = np.full(holes.shape, np.nan, order="F")
        if len(rows := np.flatnonzero(wanting & ~unknown)):
            with np.errstate(over="ignore", invalid="ignore"):
                filled[rows] = self._fill(values[rows])[:, self._targets]
        filled[~holes | ~np.isfinite(filled)] = np.nan
        unfilled = holes & np.isnan(filled)
        if on_unknown == "fail" and unfilled.any():
            raise self._unfilled_error(batch, unfilled)
        has_holes = np.count_nonzero(holes, axis=0) > 0
        # A typed column may change its type, and must do so in every batch alike.
        columns = [
            self._write(batch, place, new)
            for place, new, holed in zip(self._targets, filled.T, has_holes, strict=True)
            if holed or batch.cells(self.features[place].column).dtype != pl.String
        ]
        return Transformed(columns, rows_kept=int(unfilled.any(axis=1).sum()))

    def _read(self, batch: Table, *, keep_unseen: bool) -> NDArray[np.float64]:
        values = read_matrix(batch, self.features, keep_unseen=keep_unseen)
        if self.partition is None:
            return values
        # A row with no group is not of an unseen one: it only has one column fewer.
        blank = np.any([a.values(batch)[0] == MISSING for a in self.partition.attributes], axis=0)
        groups = np.full(batch.height, np.nan)
        if not blank.all():
            known = batch.without(blank, "unknown group")
            groups[~blank] = self.partition.assign(known, keep_unseen=keep_unseen)
        return np.column_stack([values, groups])

    def _write(self, batch: Table, place: int, new: NDArray[np.float64]) -> pl.Series:
        feature = self.features[place]
        if feature.categories:
            codes = np.nan_to_num(new, nan=MISSING).astype(np.intp)
            return batch.write_categories(feature.column, codes, feature.categories)
        whole = feature.column in self.whole
        return batch.write_numbers(feature.column, np.rint(new) if whole else new, whole=whole)

    def _unfilled_error(self, batch: Table, unfilled: NDArray[np.bool_]) -> InvalidInput:
        row, place = np.argwhere(unfilled)[0]
        cause = (
            "has no donor: no training row has that column and shares another with it"
            if self.holds_rows
            else "has no finite prediction"
        )
        return InvalidInput(
            f"The hole in {self.columns[place]!r} of row {batch.row_numbers[row] + 1:,} {cause}. "
            f"Rows like it: {unfilled.any(axis=1).sum():,}. Pass them through with on_unknown=keep."
        )

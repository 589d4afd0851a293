"""A stored imputer, which fills the holes of later batches."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr, model_validator

from evenhand.errors import InvalidInput, listing
from evenhand.methods.array_fields import require
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.transport.form import Transport
from evenhand.model import Model
from evenhand.plans.features import Feature, read_matrix
from evenhand.plans.impute_models import Constants, Donors, Filler, Regressions
from evenhand.plans.plan import Kept, OnUnknown, Plan, Transformed
from evenhand.tables import MISSING, UNSEEN, Partition, Table
from evenhand.tables.fields import require_distinct

# The ridge that keeps least squares defined moves a prediction by less than this share.
REGRESSION_TOLERANCE = 1e-7


def flag_name(column: str) -> str:
    return f"{column}_missing"


class Observed(Model):
    """What a column of numbers held in the training rows. Its fills keep to that."""

    low: float
    high: float
    two_valued: bool = False
    """Whether it held nothing between the two."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high:
            raise InvalidInput("`low` must not be above `high`.")
        return self

    @classmethod
    def of(cls, values: Floats) -> Self:
        low, high = np.nanmin(values), np.nanmax(values)
        return cls(low=low, high=high, two_valued=not ((low < values) & (values < high)).any())

    def confine(self, fills: Floats, *, tolerance: float = 0) -> Floats:
        """The nearest number in the range, or of the two, less the digits that are only noise.

        Those are the last of a float's, and any below `tolerance` times the fill and the range.
        """
        if self.two_valued:
            return np.where(fills > self.low / 2 + self.high / 2, self.high, self.low)
        fills = fills.clip(self.low, self.high)
        sizes = np.abs(fills)
        noise = np.maximum(1e-13 * sizes, tolerance * np.minimum(sizes, self.high - self.low))
        decimals = -np.floor(np.log10(noise.clip(1e-200)))
        # A power of ten is exact only with a positive exponent.
        up, down = 10 ** decimals.clip(0), 10 ** (-decimals).clip(0)
        return np.asarray(np.rint(fills * up / down) * down / up).clip(self.low, self.high)


class ImputePlan(Plan):
    """The imputer sees a matrix of the features and then, if there is a partition, the group."""

    expects_holes: ClassVar[bool] = True

    type: Literal["impute"] = "impute"
    features: Annotated[list[Feature], Field(min_length=1)]
    columns: Annotated[list[str], Field(min_length=1)]
    """The features whose holes are filled."""
    whole: list[str] = Field(default_factory=list)
    """Those of `columns` that are filled with whole numbers."""
    observed: dict[str, Observed] = Field(default_factory=dict)
    """By column. Empty for constants, which are confined when they are fitted, and in format 1."""
    partition: Partition | None = None
    imputer: Annotated[Constants | Regressions | Donors, Field(discriminator="method")]
    flagged: list[str] = Field(default_factory=list)
    """Those of `columns` that get a further column, which is 1 where there was a hole."""
    fairness: Annotated[float, Field(ge=0, le=1)] = 0
    transports: dict[str, Transport] = Field(default_factory=dict)
    """By column: the map along which each group's fills move that share of the way."""
    _holed_elsewhere: frozenset[str] = PrivateAttr(frozenset())

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_distinct([*self._read_columns, *self.flags.values()])
        require_distinct(self.columns)
        names = {feature.column for feature in self.features}
        if strays := [name for name in (*self.columns, *self.whole) if name not in names]:
            raise InvalidInput(f"{listing(strays)} is not one of the plan's features.")
        numbers = {feature.column for feature in self.features if not feature.levels}
        if strays := [name for name in self.observed if name not in numbers]:
            raise InvalidInput(f"{listing(strays)} has a range, but is not a numeric feature.")
        self.imputer.check(self.levels)
        require({*self.flagged, *self.transports} <= {*self.columns}, "it names no filled column")
        for name, transport in self.transports.items():
            step, *others = transport.steps
            shape = (
                transport.strata,
                transport.groups,
                step.levels if step.type == "category" else 0,
            )
            wanted = 1, self.partition and self.levels[-1], self.levels[self.inputs.index(name)]
            require(shape == wanted and not others, f"the map of {name!r} does not fit it")
        return self

    @property
    def holds_rows(self) -> bool:
        return isinstance(self.imputer, Donors)

    @property
    def flags(self) -> dict[str, str]:
        """The name of each flagged column's flag."""
        return {column: flag_name(column) for column in self.flagged}

    @property
    def inputs(self) -> list[str]:
        ids = [self.id_column] if self.transports and self.id_column else []
        return list(dict.fromkeys([*self._read_columns, *ids]))

    @property
    def _read_columns(self) -> list[str]:
        attributes = self.partition.attributes if self.partition else []
        return [item.column for item in self.features] + [item.column for item in attributes]

    @property
    def partitions(self) -> list[Partition]:
        return [self.partition] if self.partition else []

    @property
    def levels(self) -> list[int]:
        groups = [len(partition.groups) for partition in self.partitions]
        return [feature.levels for feature in self.features] + groups

    @cached_property
    def _targets(self) -> list[int]:
        return [self.inputs.index(name) for name in self.columns]

    @cached_property
    def _fill(self) -> Filler:
        return self.imputer.filler(self.levels, self._targets)

    def for_pieces_of(self, table: Table) -> Self:
        """A column with a hole may change its type, and must then do so in every piece."""
        plan = self.model_copy()
        plan._holed_elsewhere = frozenset(c for c in self.columns if table.is_missing(c).any())
        return plan

    def transform(self, batch: Table, *, seed: int, on_unknown: OnUnknown) -> Transformed:
        values = self._read(batch, keep_unseen=True)
        holes = np.isnan(values[:, self._targets])
        wanting = np.asarray(holes.any(axis=1))
        unseen = np.zeros(values.shape, np.bool_)
        # An unseen value matters only where the imputer would have to learn from it.
        if not isinstance(self.imputer, Constants):
            unseen = wanting[:, None] & (values == UNSEEN) & (np.array(self.levels) > 0)
        unknown = np.asarray(unseen.any(axis=1))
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
        if self.transports:
            self._move(filled, values[:, -1], self.row_keys(batch, seed))
        has_holes = np.count_nonzero(holes, axis=0) > 0
        columns = [
            self._write(batch, self.features[place], new)
            for place, new, holed in zip(self._targets, filled.T, has_holes, strict=True)
            if holed or self.features[place].column in self._holed_elsewhere
        ]
        columns += [
            pl.Series(flag, holes[:, self.columns.index(column)], pl.Int8)
            for column, flag in self.flags.items()
        ]
        kept = int(np.count_nonzero(unfilled.any(axis=1)))
        causes = list(self._causes(unseen, unfilled & ~unknown[:, None])) if kept else []
        return Transformed(columns, rows_kept=kept, causes=causes)

    def _move(self, filled: Floats, groups: Floats, keys: NDArray[np.uint64]) -> None:
        """In place. `filled` has the fills of `columns`, and NaN in every other cell."""
        from evenhand.methods.missing.fair_fills import move_fills  # Numba is slow to import

        codes = np.nan_to_num(groups, nan=MISSING).astype(np.int32)
        for name, transport in self.transports.items():
            fills = filled[:, self.columns.index(name)]
            if len(rows := np.flatnonzero(~np.isnan(fills))):
                fills[rows] = move_fills(
                    transport,
                    fills[rows],
                    codes[rows],
                    keys[rows],
                    name=name,
                    fairness=self.fairness,
                )

    def _causes(self, unseen: Flags, unpredicted: Flags) -> Iterator[Kept]:
        inputs: list[str | Partition] = [*(f.column for f in self.features), *self.partitions]
        for by, rows in zip(inputs, unseen.T, strict=True):
            if rows.any():
                yield Kept(rows, by)
        for column, rows in zip(self.columns, unpredicted.T, strict=True):
            if rows.any():
                yield Kept(rows, column, "no donor" if self.holds_rows else "no finite prediction")

    def _read(self, batch: Table, *, keep_unseen: bool) -> Floats:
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

    def _write(self, batch: Table, feature: Feature, new: Floats) -> pl.Series:
        if feature.categories:
            codes = np.nan_to_num(new, nan=MISSING).astype(np.intp)
            return batch.write_categories(feature.column, codes, feature.categories)
        if observed := self.observed.get(feature.column):
            rows = ~np.isnan(new)
            tolerance = REGRESSION_TOLERANCE if isinstance(self.imputer, Regressions) else 0
            new[rows] = observed.confine(new[rows], tolerance=tolerance)
        whole = feature.column in self.whole
        new = np.rint(new) if whole else new
        return batch.write_numbers(feature.column, new, whole=whole)

    def _unfilled_error(self, batch: Table, unfilled: Flags) -> InvalidInput:
        row, place = np.argwhere(unfilled)[0]
        cause = (
            "has no donor: no training row has that column and shares another with it"
            if self.holds_rows
            else "has no finite prediction"
        )
        return InvalidInput(
            f"The hole in {self.columns[place]!r} of row {batch.row_number(row):,} {cause}. "
            f"Rows like it: {unfilled.any(axis=1).sum():,}. Pass them through with on_unknown=keep."
        )

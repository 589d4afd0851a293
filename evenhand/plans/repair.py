"""A repair: moves features so that, within each stratum, they no longer depend on the group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from evenhand.errors import InvalidInput
from evenhand.methods.array_fields import ArrayModel, CodeArray, FloatArray, require, require_array
from evenhand.methods.arrays import LARGEST, Codes, Flags, Floats
from evenhand.methods.transport.form import Transport
from evenhand.methods.transport.limits import implausible
from evenhand.methods.transport.ranking import Ranking
from evenhand.plans.features import Feature
from evenhand.plans.plan import Kept, OnUnknown, Plan, Transformed
from evenhand.plans.reference import Reference
from evenhand.tables import UNSEEN, Partition, Table, describe_group
from evenhand.tables.fields import require_distinct

Strength = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class EncodedRows:
    """Rows as arrays, each (rows,). A column holds numbers or category codes, NaN for missing."""

    columns: list[Floats]
    groups: Codes
    strata: Codes
    outcome: Codes | None = None
    """1, 0 or MISSING. Only a fit reads it."""

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "EncodedRows":
        columns = [values[rows] for values in self.columns]
        outcome = None if self.outcome is None else self.outcome[rows]
        return EncodedRows(columns, self.groups[rows], self.strata[rows], outcome)

    @property
    def has_both_outcomes(self) -> bool:
        return self.outcome is not None and all((self.outcome == side).any() for side in (0, 1))

    def cells(self, groups: int) -> Codes:
        return self.strata * np.int32(groups) + self.groups


@dataclass(frozen=True)
class Repaired:
    columns: list[Floats]
    """In the order of the features. A row that is `kept` is as it came."""
    kept: Flags
    causes: list[Kept]
    out_of_range: int


class CellCounts(ArrayModel):
    """How many research rows of each cell fell in each bin of a feature."""

    edges: FloatArray
    counts: CodeArray  # (cells, edges + 2)


class RepairedFeature(Feature):
    """Its `categories` run from commonest to rarest."""

    reference: CellCounts | None = None
    """Where format 1 kept what it judged drift by."""


class RepairPlan(Plan):
    type: Literal["repair"] = "repair"
    method: Literal["quantile", "grid"]
    strength: Strength
    groups: Partition
    strata: Partition
    features: list[RepairedFeature]
    order: list[int]
    """The feature that each step of `transport` repairs."""
    transport: Transport
    ranking: Ranking | None = None
    """With `outcome`, it parts each stratum into those of `transport`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        transport = self.transport
        shape = (len(self.groups.groups), len(self.strata.groups))
        ranges = self.ranking.ranges if self.ranking else 1
        fits = (shape[0], shape[1] * ranges) == (transport.groups, transport.strata)
        require(fits, "its groups do not fit its steps")
        if self.ranking:
            require(len(self.ranking.curves) == shape[0] * shape[1], "each cell needs its ranks")
            require(
                len(self.ranking.fills) == len(self.features) + 1, "the score needs each feature"
            )
        require(len(self.features) == len(transport.steps), "each feature needs one step")
        require(sorted(self.order) == list(range(len(self.features))), "`order` is no order")
        require_distinct([feature.column for feature in self.features])
        for number, step in zip(self.order, transport.steps, strict=True):
            feature = self.features[number]
            require(feature.levels == step.levels, f"{feature.column!r} does not fit its step")
            if feature.reference:
                edges, counts = feature.reference.edges, feature.reference.counts
                require_array("edges", edges, len(edges), -LARGEST, LARGEST)
                require_array("counts", counts, shape[0] * shape[1] * (len(edges) + 2), 0, 2**31)
        return self

    @property
    def partitions(self) -> list[Partition]:
        return [self.groups, self.strata]

    @property
    def drift_reference(self) -> Reference | None:
        bins = [(f.reference.edges, f.reference.counts) for f in self.features if f.reference]
        if len(bins) < len(self.features):
            return self.reference
        return Reference.of_every_cell(self.groups, self.strata, bins)

    @property
    def holds_rows(self) -> bool:
        """A number's quantiles and extremes are the exact values of some research rows."""
        return not all(feature.levels for feature in self.features)

    @property
    def inputs(self) -> list[str]:
        attributes = self.groups.attributes + self.strata.attributes
        columns = [a.column for a in attributes] + [feature.column for feature in self.features]
        return list(
            dict.fromkeys(columns if self.id_column is None else [*columns, self.id_column])
        )

    def read(self, batch: Table, *, keep_unseen: bool) -> EncodedRows:
        return EncodedRows(
            [feature.read(batch, keep_unseen=keep_unseen) for feature in self.features],
            self.groups.assign(batch, keep_unseen=keep_unseen),
            self.strata.assign(batch, keep_unseen=keep_unseen),
        )

    def obstacles(self, rows: EncodedRows) -> tuple[Flags, list[Kept]]:
        """The rows that the plan cannot repair, and why."""
        causes = [
            Kept(rows.groups == UNSEEN, self.groups),
            Kept(rows.strata == UNSEEN, self.strata),
        ]
        kept = no_cell = causes[0].rows | causes[1].rows
        for number, step in zip(self.order, self.transport.steps, strict=True):
            values, column = rows.columns[number], self.features[number].column
            if step.type == "category":
                causes.append(Kept(values == UNSEEN, column))
            if len(step.unlearned):
                stranded = np.isin(rows.cells(self.transport.groups), step.unlearned)
                reason = f"no research value of {column!r}"
                causes.append(Kept(stranded & ~no_cell & ~np.isnan(values), self.groups, reason))
        for cause in causes[2:]:
            kept = kept | cause.rows
        return kept, causes if kept.any() else []

    def apply(self, rows: EncodedRows, keys: NDArray[np.uint64]) -> Repaired:
        """The repair itself, for a batch as for the evidence of a fit or a study."""
        from evenhand.methods.transport.apply import apply_transport  # Numba is slow to import

        kept, causes = self.obstacles(rows)
        known = rows
        if causes:
            # Missing values pass through, so a row that is kept goes in as one with none.
            blanks = [np.where(kept, np.nan, values) for values in rows.columns]
            known = EncodedRows(blanks, rows.groups * ~kept, rows.strata * ~kept)
        strata = known.strata
        if self.ranking:
            strata = self.ranking.strata(
                known.columns, known.cells(self.transport.groups), strata, keys
            )
        moved, out_of_range = apply_transport(
            self.transport,
            [known.columns[number] for number in self.order],
            known.groups,
            strata,
            keys,
            names=[self.features[number].column for number in self.order],
            strength=self.strength,
        )
        columns = list(rows.columns)
        if self.strength > 0:
            for number, values in zip(self.order, moved, strict=True):
                columns[number] = np.where(kept, columns[number], values) if causes else values
        return Repaired(columns, kept, causes, out_of_range)

    def implausible(self, columns: Sequence[Floats]) -> Flags | None:
        """The rows that break a limit of the research set. None if the plan knows of no limits."""
        limits = self.transport.limits
        return None if limits is None else implausible(limits, [columns[n] for n in self.order])

    def transform(self, batch: Table, *, seed: int, on_unknown: OnUnknown) -> Transformed:
        rows = self.read(batch, keep_unseen=on_unknown == "keep")
        done = self.apply(rows, self.row_keys(batch, seed))
        if done.causes and on_unknown == "fail":
            raise self._unlearned_error(rows, next(c for c in done.causes if c.rows.any()))
        columns = []
        for number, step in zip(self.order, self.transport.steps, strict=True):
            feature, values = self.features[number], done.columns[number]
            if done.causes:
                values = np.where(done.kept, np.nan, values)
            if self.strength == 0:
                columns.append(batch.cells(feature.column))
            elif step.type == "category":
                codes = np.nan_to_num(values, nan=-1).astype(np.int32)
                columns.append(
                    batch.write_categories(feature.column, codes, feature.categories or [])
                )
            else:
                whole = step.rounding != "none" and not step.decimals
                if done.out_of_range:
                    _require_below(2.0**63 if whole else LARGEST, values, feature.column, batch)
                # The step has rounded them, as the research set asked and not as this batch might.
                columns.append(batch.write_numbers(feature.column, values, whole=whole, exact=True))
        kept = int(np.count_nonzero(done.kept))
        return Transformed(columns, kept, done.out_of_range, done.causes)

    def _unlearned_error(self, rows: EncodedRows, cause: Kept) -> InvalidInput:
        groups = rows.groups[cause.rows]
        group = describe_group(self.groups.groups[groups[0]])
        return InvalidInput(
            f"The plan has {cause.reason} in the group {group!r}, which has "
            f"{np.count_nonzero(groups == groups[0]):,} here. Fit a new plan, or pass such rows "
            "through with on_unknown=keep."
        )


def _require_below(largest: float, values: Floats, column: str, batch: Table) -> None:
    if (huge := np.abs(values) >= largest).any():
        raise InvalidInput(
            f"Row {batch.row_number(int(huge.argmax())):,} of column {column!r} is too large to "
            "repair. If it stands for a blank, list it in `missing`."
        )

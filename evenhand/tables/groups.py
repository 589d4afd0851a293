"""Sensitive attributes and legitimate factors, and the groups that they make of a table's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from evenhand.errors import InvalidInput, listing
from evenhand.limits import enforce, limits
from evenhand.model import Model
from evenhand.tables.codes import FEW_VALUES, count_codes, recode_in_place
from evenhand.tables.columns import MISSING, UNSEEN
from evenhand.tables.fields import (
    Against,
    ColumnName,
    DistinctColumns,
    against,
    require_numbers,
    require_values,
)
from evenhand.tables.profile import ColumnProfile, name_key
from evenhand.tables.table import Table
from evenhand.tables.values import IfSet, Value, value_key, value_keys
from evenhand.words import counted

# So few groups may be a toy table, however few its rows.
_FEW_GROUPS = 4
# Of more combinations than this, only those that occur are counted.
_MAX_COUNTED = 1 << 24

Group = list[str | None]
"""One value for each attribute; None where rows have no value."""


class Attribute(Model):
    """A column that sorts rows into groups."""

    groups_limit: ClassVar[str] = "max_groups"
    values_limit: ClassVar[str] = "max_categories"

    column: ColumnName
    reference: Value | None = None
    """The group that others are compared with. By default the largest."""
    rest: Annotated[str, Field(min_length=1)] | None = None
    """Merges every value but the reference into one group of this name."""
    cuts: Annotated[list[float | date], Field(min_length=1, max_length=100)] | None = None
    """Bins a number: `[25]` makes the groups `<=25` and `>25`. For dates: `["2020-12-31"]`."""
    unknown: Annotated[list[Value] | None, IfSet] = None
    """Values that mean "not known", and count as blanks. Where groups are judged, by default the
    usual ones, such as "Declined". An empty list makes groups of them."""

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        kinds = {type(cut) for cut in self.cuts or []}
        if len(kinds) > 1 or any(low >= high for low, high in pairwise(self._edges)):
            raise InvalidInput("`cuts` must be all numbers or all dates, in rising order.")
        if self.reference is not None and value_key(self.reference) == value_key(self.rest or ""):
            raise InvalidInput("`reference` must name a value, and not the same one as `rest`.")
        if value_key(self.reference) in value_keys(self.unknown):
            raise InvalidInput(f"{self.reference!r} is both the `reference` and `unknown`.")
        present = self._bins() if self.cuts else None
        if context := against(info):
            column = context.profile.column(self.column)
            if column.type == "empty":
                raise InvalidInput(f"Column {self.column!r} has no values.")
            if self.cuts:
                if (date in kinds) != (column.type == "date"):
                    raise InvalidInput(
                        "`cuts` are dates, such as 2020-12-31, for a column of dates and for no "
                        f"other. Column {self.column!r} is of the type {column.type}."
                    )
                is_excused = context.filtered or bool(self.unknown)
                require_numbers(column, filtered=is_excused, or_dates=True)
            elif column.values is not None:
                present = [entry.value for entry in column.values]
            if not (self.cuts or self.rest):
                _require_groups(column, context, self.groups_limit)
        if present is not None and self.reference is not None:
            require_values(self.column, [self.reference], present)
        return self

    @property
    def _edges(self) -> list[float]:
        """A date's edge is just short of the next day, so that all its hours are on one side."""
        return [
            (cut - date(1970, 1, 1)).days + 1 - 1e-9 if isinstance(cut, date) else cut
            for cut in self.cuts or []
        ]

    def _bins(self) -> list[str]:
        edges = [value_key(cut) for cut in self.cuts or []]
        return [f"<={edges[0]}", *(f">{a} to {b}" for a, b in pairwise(edges)), f">{edges[-1]}"]

    def values(self, table: Table) -> tuple[NDArray[np.int32], list[str]]:
        """Each row's code (n,), MISSING for none, and the codes' names, before `rest` applies."""
        if self.unknown:
            table = table.blanking(self.unknown)
        if not self.cuts:
            categories = table.categories(self.column, self.values_limit)
            return categories.codes, categories.names
        numbers = table.numbers(self.column)
        if len(self.cuts) <= FEW_VALUES:
            codes = np.zeros(len(numbers), dtype=np.int32)
            for cut in self._edges:
                codes += numbers > cut
        else:
            codes = np.searchsorted(self._edges, numbers).astype(np.int32)
        codes[np.isnan(numbers)] = MISSING
        return codes, self._bins()

    def levels(self, table: Table) -> tuple[NDArray[np.int32], list[str]]:
        """As `values`, with `rest` merged. It needs the reference to be settled."""
        codes, names = self.values(table)
        if self.rest is None:
            return codes, names
        lookup = [value_key(name) != value_key(self.reference) for name in names]
        return np.array([*lookup, MISSING], np.int32)[codes], [str(self.reference), self.rest]

    def settle(self, table: Table) -> "Attribute":
        """The attribute in the table's own spelling, with the reference that `rest` needs."""
        reference = None
        if self.reference is not None or self.rest is not None:
            codes, names = self.values(table)
            counts = count_codes(codes + 1, len(names) + 1)[1:]
            present = [name for name, count in zip(names, counts, strict=True) if count]
            if not present:
                raise InvalidInput(f"Column {self.column!r} has no values.")
            wanted = names[counts.argmax()] if self.reference is None else self.reference
            require_values(self.column, [wanted], present)
            reference = next(name for name in present if value_key(name) == value_key(wanted))
        return self.model_copy(update={"column": table.name(self.column), "reference": reference})


class Factor(Attribute):
    """A column that sorts rows into strata, which may be far more than groups."""

    groups_limit: ClassVar[str] = "max_strata"
    values_limit: ClassVar[str] = "max_strata"


def _require_groups(column: ColumnProfile, context: Against, setting: str) -> None:
    """Refuse an id or a measurement, unless `where` picks some of its values."""
    if name_key(column.name) in map(name_key, context.where):
        return
    rows, most = context.profile.rows - column.missing, getattr(limits(), setting)
    is_over_limit = column.distinct > most and not context.filtered
    # Many a requisition has a single applicant.
    nearly_all = rows * 9 // 10 if setting == Factor.groups_limit else rows // 2
    is_like_id = column.distinct > max(_FEW_GROUPS, nearly_all) and not context.has_counts
    if is_over_limit or is_like_id:
        limit = f" (EVENHAND_{setting.upper()} is {most:,})" if is_over_limit else ""
        raise InvalidInput(
            f"Column {column.name!r} has {column.distinct:,} distinct values in {rows:,} rows: too "
            f"many to be groups{limit}. If it is a measurement and not an id, give `cuts`."
        )


def _from_name(value: object) -> object:
    if isinstance(value, dict) and "probabilities" in value:
        raise InvalidInput(
            "Each row's group must be known here, so give a `column`. Only the `sensitive` of an "
            "audit or an adjusted_gap takes `probabilities`."
        )
    return {"column": value} if isinstance(value, str) else value


Attributes = Annotated[
    list[
        Annotated[
            Attribute, BeforeValidator(_from_name, json_schema_input_type=ColumnName | Attribute)
        ]
    ],
    DistinctColumns,
]
"""Each is a column's name or an `Attribute`."""

Factors = Annotated[
    list[
        Annotated[Factor, BeforeValidator(_from_name, json_schema_input_type=ColumnName | Factor)]
    ],
    DistinctColumns,
]

Sensitive = Annotated[Attributes, Field(min_length=1)]


def require_references(attributes: Sequence[Attribute], *, because: str) -> None:
    if lacking := [attribute.column for attribute in attributes if attribute.reference is None]:
        raise InvalidInput(f"{because}, so give a `reference` for {listing(lacking)}.")


def describe_group(group: Sequence[str | None]) -> str:
    return " / ".join("(unknown)" if value is None else value for value in group) or "(all rows)"


def group_key(group: Sequence[str | None]) -> tuple[str | None, ...]:
    """The same for all spellings of a group, as in two batches or two stages of a funnel."""
    return tuple(None if value is None else value_key(value) for value in group)


class Partition(Model):
    """The groups that a fit saw, as a plan stores them."""

    attributes: list[Attribute]
    groups: Annotated[list[Group], Field(min_length=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(len(group) != len(self.attributes) for group in self.groups):
            raise InvalidInput("Each group needs one value for each attribute.")
        return self

    @cached_property
    def _codes(self) -> dict[tuple[str | None, ...], int]:
        return {group_key(group): code for code, group in enumerate(self.groups)}

    def assign(self, table: Table, *, keep_unseen: bool) -> NDArray[np.int32]:
        """(n,) each row's place in `groups`. Any other group is UNSEEN, or else an error."""
        codes, found, counts = _intersect(table, self.attributes)
        lookup = np.array([self._codes.get(group_key(g), UNSEEN) for g in found], dtype=np.int32)
        if not keep_unseen and (lookup == UNSEEN).any():
            unseen = np.flatnonzero(lookup == UNSEEN)
            raise unseen_error(
                " / ".join(attribute.column for attribute in self.attributes),
                {describe_group(found[code]): int(counts[code]) for code in unseen},
                [describe_group(group) for group in self.groups],
            )
        recode_in_place(codes, lookup)
        return codes


def unseen_error(column: str, counts: dict[str, int], known: Sequence[str]) -> InvalidInput:
    """The refusal of a batch with groups or categories that its plan never saw."""
    named = [f"{name[:80]!r} ({counted(count, 'row')})" for name, count in counts.items()]
    more = f" and {len(named) - 12:,} more" if len(named) > 12 else ""
    return InvalidInput(
        f"The plan has not seen {', '.join(named[:12])}{more} in {column!r}. It knows "
        f"{listing(known)}. Fit a new plan, or pass such rows through with on_unknown=keep."
    )


@dataclass(frozen=True)
class Groups:
    """The g groups that have rows, in sorted order."""

    attributes: list[Attribute]  # settled
    labels: list[Group]  # (g,)
    codes: NDArray[np.int32]  # (n,), MISSING for rows in no group
    counts: NDArray[np.int64]  # (g,)

    @property
    def columns(self) -> list[str]:
        return [attribute.column for attribute in self.attributes]

    @property
    def partition(self) -> Partition:
        return Partition(attributes=self.attributes, groups=self.labels)

    @property
    def reference(self) -> int:
        """The largest group that has every named reference, or else the largest of all."""
        named = self._has_references()
        return int((self.counts * named).argmax() if named.any() else self.counts.argmax())

    @property
    def privileged(self) -> int:
        """The reference, for methods that must not fall back on another group."""
        if not self._has_references().any():
            wanted = [attribute.reference for attribute in self.attributes]
            raise InvalidInput(f"No row is in the reference group {listing(wanted)}.")
        return self.reference

    def _has_references(self) -> NDArray[np.bool_]:
        wanted = [attribute.reference for attribute in self.attributes]
        return np.array(
            [all(w in (None, v) for w, v in zip(wanted, g, strict=True)) for g in self.labels]
        )


def read_groups(
    table: Table, attributes: Sequence[Attribute], *, unknown_as_group: bool = False
) -> Groups:
    """The intersection of the attributes. With none, all rows are one group, `[]`."""
    settled = [attribute.settle(table) for attribute in attributes]
    codes, labels, counts = _intersect(table, settled)
    known = np.array([unknown_as_group or None not in label for label in labels], dtype=np.bool_)
    if not known.any():
        raise InvalidInput(f"No row has a value for {listing(a.column for a in settled)}.")
    if not known.all():
        recode_in_place(codes, np.where(known, np.cumsum(known) - 1, MISSING).astype(np.int32))
        labels = [label for label in labels if None not in label]
    return Groups(settled, labels, codes, counts[known])


def _intersect(
    table: Table, attributes: Sequence[Attribute]
) -> tuple[NDArray[np.int32], list[Group], NDArray[np.int64]]:
    """Codes (n,), labels (g,) and counts (g,) of the combinations that occur, None included."""
    codes = np.zeros(table.height, dtype=np.int32)
    labels: list[Group] = [[]]
    counts = np.array([table.height], dtype=np.int64)
    what = f"Groups made by {listing(a.column for a in attributes)}"
    for attribute in attributes:
        level_codes, names = attribute.levels(table)
        levels: list[str | None] = [*names, None]
        combinations = len(labels) * len(levels)
        if is_sparse := combinations > _MAX_COUNTED:
            keys = codes.astype(np.int64) * len(levels) + level_codes % len(levels)
            occurring, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
            codes, present = places.astype(np.int32), occurring.tolist()
        else:
            codes *= len(levels)
            codes += level_codes
            # This puts MISSING last.
            np.add(codes, len(levels), out=codes, where=level_codes < 0)
            counts = count_codes(codes, combinations)
            present = counts.nonzero()[0].tolist()
        enforce(
            attribute.groups_limit,
            len(present),
            what=what,
            advice="Merge values with `cuts` or `rest`, or name fewer attributes.",
        )
        labels = [[*labels[code // len(levels)], levels[code % len(levels)]] for code in present]
        if not is_sparse and present and present[-1] >= len(present):
            recode_in_place(codes, (counts > 0).cumsum(dtype=np.int32) - 1)
        counts = counts[counts > 0]
    return codes, labels, counts

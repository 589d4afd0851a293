"""Rows that are people: one each, many each (`count`), or several rows to one (`id_column`)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from evenhand.analyses.rows import usable_rows
from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.metrics.clusters import Clusters, design_effect
from evenhand.methods.metrics.intervals import Proportion
from evenhand.methods.metrics.pooling import CopiedCells
from evenhand.tables import MISSING, Attribute, Groups, Label, Table, read_groups
from evenhand.tables.codes import factorize
from evenhand.tables.fields import require_weights

# Products of four sums of weights must neither overflow nor vanish.
LIGHTEST, HEAVIEST = 1e-50, 1e50
MAX_PEOPLE = 10**10


@dataclass(frozen=True)
class People:
    """n rows, each of which is one person or, with `count`, that many."""

    table: Table
    count: Floats | None
    persons: Codes | None
    """With `id_column`: (n,) each row's person, numbered from 0."""
    copies: Codes | None = field(default=None, kw_only=True)
    """Of m completed copies: (n,) each row's, numbered from 0. Its `count` is then 1/m."""
    imputations: int | None = field(default=None, kw_only=True)

    @property
    def is_dependent(self) -> bool:
        """Whether some rows are of the same person."""
        return self.persons is not None or self.copies is not None

    def design_effects(self, codes: Codes, size: int) -> Callable[[Floats, Floats], Floats] | None:
        """From values and weights (n,) to the effect on each code's mean, with MISSING first."""
        if self.copies is not None:
            return CopiedCells(self.copies, codes + 1, size + 1).effect
        if self.persons is not None:
            return partial(design_effect, Clusters.of(self.persons, codes + 1, size + 1))
        return None

    def among(self, rows: Flags | None = None) -> int:
        """How many people these rows hold, by default all rows."""
        if self.count is not None:
            return round(float(self.count.sum() if rows is None else self.count @ rows))
        return self.table.height if rows is None else int(np.count_nonzero(rows))

    def different(self) -> int:
        """How many people all the rows hold, each counted once."""
        if self.persons is None:
            return self.among()
        return int(np.count_nonzero(np.bincount(self.persons)))

    def by_code(self, codes: Codes, size: int, rows: Flags | None = None) -> Floats:
        """(size,) the people with each code, in these rows. MISSING is left out."""
        codes, count = (codes, self.count) if rows is None else narrowed(rows, codes, self.count)
        return np.bincount(codes + 1, count, size + 1)[1:].astype(np.float64)

    def share(self, codes: Codes, size: int, rows: Flags) -> Proportion:
        """(size,) the unweighted share of each code's people that is in these rows."""
        share = Proportion.unweighted(self.by_code(codes, size, rows), self.by_code(codes, size))
        if not (effect_of := self.design_effects(codes, size)):
            return share
        weight = np.ones(len(rows)) if self.count is None else self.count
        return share.inflated(effect_of(rows.astype(np.float64), weight)[1:])

    def one_row_each(self, random: np.random.Generator) -> Codes | None:
        """With `id_column`: a random row of each person, in the table's order."""
        if self.persons is None:
            return None
        order = random.permutation(len(self.persons))
        return np.sort(order[np.unique(self.persons[order], return_index=True)[1]])

    def groups(self, attributes: Sequence[Attribute], *, unknown_as_group: bool = False) -> Groups:
        """As `read_groups`, but the counts, and so the default reference, go by people."""
        if self.count is None:
            return read_groups(self.table, attributes, unknown_as_group=unknown_as_group)
        settled = [self._with_reference(attribute) for attribute in attributes]
        groups = read_groups(self.table, settled, unknown_as_group=unknown_as_group)
        people = self.by_code(groups.codes, len(groups.labels))
        return replace(groups, counts=people.round().astype(np.int64))

    def require_meaning_of_blanks(self, label: Label | None) -> None:
        """A stray "No" in a column of "Yes" and blanks must not make the blanks look unknown."""
        # A cut may well leave few on one side, and `where` could not keep its numbers.
        if label is None or label.is_cut or not self.table.describe(label.column).missing:
            return
        values = label.read(self.table)
        blanks, unfavorable, favorable = (self.among(values == code) for code in (MISSING, 0, 1))
        rarer = min(favorable, unfavorable)
        if blanks >= max(10 * rarer, 0.2 * self.among()):
            side = "favorable" if rarer == favorable else "unfavorable"
            raise InvalidInput(
                f"Column {label.column!r} is blank for {blanks:,} and {side} for only {rarer:,}. "
                f"What does a blank mean? If it is {side}, list null (a blank) beside the other "
                f'values in `{side}`, as in ["{"Yes" if rarer == favorable else "No"}", null]. If '
                "it means that nothing is known, keep the column's other values with `where`."
            )

    def _with_reference(self, attribute: Attribute) -> Attribute:
        if attribute.rest is None or attribute.reference is not None:
            return attribute
        values = self.groups([attribute.model_copy(update={"rest": None})])
        return attribute.model_copy(update={"reference": values.labels[values.reference][0]})


def read_people(table: Table, count: str | None, id_column: str | None = None) -> People:
    """Give at most one of the two columns."""
    if count:
        return _counted(table, count)
    return People(table, None, read_persons(table, id_column) if id_column else None)


def read_persons(table: Table, column: str) -> Codes:
    """(n,) each row's person, from 0. A row with no id is taken for a person of its own."""
    blank = table.is_missing(column)
    if blank.all():
        raise InvalidInput(f"Column {column!r}, the `id_column`, has no values.")
    known, ids = factorize(table.without(blank, "no id").ids(column))
    persons = len(ids) - 1 + np.cumsum(blank)
    persons[~blank] = known
    return persons


def narrowed(kept: Flags, *columns: Any) -> list[Any]:
    """The kept rows of each column that is not None, with no copy if all are kept."""
    rows = np.s_[:] if kept.all() else kept
    return [None if column is None else column[rows] for column in columns]


def _counted(table: Table, column: str) -> People:
    """The rows that stand for somebody."""
    rows = usable_rows(table, required={"count": column})
    count = rows["count"]
    if len(wrong := np.flatnonzero((count < 0) | (count % 1 != 0))):
        raise InvalidInput(
            f"Column {column!r} holds {count[wrong[0]]:.10g} in row "
            f"{rows.table.row_number(wrong[0]):,}, and a `count` is a whole number of people, "
            "0 or more. Correct it or, if these are sampling weights, give them as `weight`."
        )
    if not 0 < count.sum() <= MAX_PEOPLE:
        raise InvalidInput(
            f"Column {column!r}, the `count`, adds up to {count.sum():g}. A job takes from 1 to "
            f"{MAX_PEOPLE:,} people."
        )
    return People(rows.table.without(count == 0, "count of 0"), count[count > 0], None)


def check_weights(column: str, weight: Floats) -> None:
    require_weights(column, least=weight.min(), most=weight.max())
    if len(extreme := weight[(weight > HEAVIEST) | ((weight > 0) & (weight < LIGHTEST))]):
        raise InvalidInput(
            f"Column {column!r} holds {extreme[0]:g}, and a `weight` is 0 or lies from "
            f"{LIGHTEST:g} to {HEAVIEST:g}. Rescale the column."
        )

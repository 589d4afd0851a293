"""What a plan did to a dataset, added up piece by piece."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evenhand.analyses.transform.result import BLANK, UNSEEN, Decisions, KeptRows
from evenhand.errors import InvalidInput, TooLarge
from evenhand.methods.arrays import Codes, Flags
from evenhand.plans.drift import is_new_group
from evenhand.plans.plan import Kept, Plan, Transformed
from evenhand.tables import MISSING, Attribute, Table, describe_group
from evenhand.tables.columns import as_text
from evenhand.tables.groups import group_key

MAX_CAUSES = 100

Label = tuple[str | None, ...]


@dataclass
class Effects:
    plan: Plan
    changed: Counter[str] = field(default_factory=Counter)
    unseen_rows: int = 0
    decided_by: list[Attribute] = field(init=False)
    _causes: Counter[tuple[str, str | None, str]] = field(default_factory=Counter)
    _decisions: dict[Label, Codes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.decided_by = self.plan.counted_by

    def add(self, batch: Table, done: Transformed) -> None:
        unseen = np.zeros(batch.height, np.bool_)
        for cause in done.causes:
            if cause.rows.any():
                unseen[cause.rows] |= self._add_cause(batch.without(~cause.rows, "handled"), cause)
        self.unseen_rows += int(np.count_nonzero(unseen))
        for new in done.columns:
            old = batch.cells(new.name) if new.name in batch.names else None
            self.changed[new.name] += _changed_cells(old, new)
            if new.name == self.plan.decision_column:
                self._add_decisions(batch, new)

    @property
    def kept(self) -> list[KeptRows]:
        ranked = sorted(self._causes.items(), key=lambda item: (-item[1], str(item[0])))
        return [
            KeptRows(column=column, value=value, reason=reason, count=count)
            for (column, value, reason), count in ranked[:MAX_CAUSES]
        ]

    @property
    def decisions(self) -> list[Decisions] | None:
        if self.plan.decision_column is None:
            return None
        return [
            Decisions(
                group=list(label),
                count=no + yes,
                favorable=yes,
                rate=yes / (no + yes) if no + yes else None,
                undecided=undecided,
            )
            for label in sorted(self._decisions, key=lambda group: (None in group, str(group)))
            for no, yes, undecided in [self._decisions[label].tolist()]
        ]

    def _add_cause(self, rows: Table, cause: Kept) -> Flags:
        """Returns, for each row, whether it has a value that the plan has not seen."""
        if isinstance(cause.by, str):
            attributes = [Attribute(column=cause.by)]
            if cause.reason or rows.is_missing(cause.by).all():
                self._causes[rows.name(cause.by), None, cause.reason or BLANK] += rows.height
                return np.zeros(rows.height, np.bool_)
        else:
            # A value that means "not known" is named, since the cell is not blank.
            attributes = [
                a if a.cuts or a.rest else Attribute(column=a.column) for a in cause.by.attributes
            ]
        codes, labels = _labelled(rows, attributes)
        columns = [rows.name(attribute.column) for attribute in attributes]
        for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
            if None in label and not cause.reason:
                self._causes[columns[label.index(None)], None, BLANK] += count
            else:
                key = " / ".join(columns), describe_group(label), cause.reason or UNSEEN
                self._causes[key] += count
        if cause.reason:
            return np.zeros(rows.height, np.bool_)
        if isinstance(cause.by, str):
            return ~rows.is_missing(cause.by)
        return is_new_group(cause.by, rows)

    def _add_decisions(self, batch: Table, decisions: pl.Series) -> None:
        found = None
        with suppress(InvalidInput, TooLarge):
            found = _labelled(batch, self.decided_by)
        if found is None:
            # A plan that does not read the groups must work without them.
            earlier = [*self._decisions.values(), np.zeros(3, np.int64)]
            self.decided_by, self._decisions = [], {(): np.sum(earlier, axis=0)}
            found = _labelled(batch, [])
        codes, labels = found
        outcomes = decisions.cast(pl.Int8).fill_null(2).to_numpy()
        counts = np.bincount(3 * codes + outcomes, minlength=3 * len(labels)).reshape(-1, 3)
        # Pieces may spell one group in different ways.
        spellings = {group_key(label): label for label in self._decisions}
        for label, row in zip(labels, counts, strict=True):
            first = spellings.get(group_key(label), label)
            self._decisions[first] = self._decisions.get(first, 0) + row


def _labelled(rows: Table, attributes: list[Attribute]) -> tuple[Codes, list[Label]]:
    """Each row's place (n,) among the combinations of values that occur."""
    codes, labels = np.zeros(rows.height, np.int64), [tuple[str | None, ...]()]
    for attribute in attributes:
        levels, names = attribute.levels(rows)
        values, width = [None, *names], len(names) + 1
        codes = codes * width + levels - MISSING
        present = np.flatnonzero(np.bincount(codes)) if len(labels) == 1 else np.unique(codes)
        codes = np.searchsorted(present, codes)
        labels = [(*labels[code // width], values[code % width]) for code in present.tolist()]
    return codes, labels


def _changed_cells(old: pl.Series | None, new: pl.Series) -> int:
    if old is None:
        return new.count()
    if old.dtype != new.dtype:
        old = as_text(old) if new.dtype == pl.String else old.cast(new.dtype, strict=False)
    return int(new.ne_missing(old).sum())

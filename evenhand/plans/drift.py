"""Compares a batch with the counts that a plan keeps of its data."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evenhand.errors import InvalidInput, TooLarge
from evenhand.methods.arrays import Codes, Flags
from evenhand.methods.evidence import drift
from evenhand.model import Model
from evenhand.plans.features import Feature
from evenhand.plans.plan import Plan
from evenhand.plans.reference import Counts, Reference, count_bins
from evenhand.tables import MISSING, UNSEEN, Group, Partition, Table

NOT_CHECKED = "The plan is of format 1, and keeps no counts of its data. Fit it again to have them."
NO_GROUPS = "The batch does not have the groups."
TOO_FEW = "There are too few rows to compare."


class Shift(Model):
    """Gaps between the share of the plan's rows and of the batch's in some range of values."""

    detected: bool
    distance: float | None = None
    """The largest gap over all rows."""
    at_least: float | None = None
    """The largest gap, over all rows or in one cell, that chance cannot explain."""
    reason: str | None = None


class Gap(Model):
    values: str
    """In words, such as `at most 0.45` or `blank`."""
    expected: float
    """The share of the plan's data with such values."""
    observed: float
    blanks_left_out: bool = False
    """Whether there are blanks, so that both shares are of only the rows that have a value."""


class FeatureShift(Shift):
    column: str
    group: Group | None = None
    """With `stratum`, the cell of `at_least`. Null if that is the gap over all rows."""
    stratum: Group | None = None
    in_small_cells: bool = False
    """Whether it is instead among the cells that the plan counts as one, for their few rows."""
    gap: Gap | None = None
    """What has changed most there. Over all rows, the cells are weighted alike in both shares."""


class Drift(Model):
    """Whether the batch still looks like the plan's data."""

    detected: bool
    reason: str | None = None
    """Why the features were not checked, if so."""
    by_group: bool = True
    """Whether each group was compared with itself too."""
    tolerance: float
    """Drift is detected where `at_least`, or `unknown`, is above this."""
    features: list[FeatureShift]
    mix: Shift
    """The shares of the groups and strata."""
    unknown: float
    """The share of rows with a group, stratum or category that the plan has not seen."""


def is_new_group(partition: Partition, rows: Table) -> Flags:
    """(n,) a blank, or a value that means "not known", is no new group."""
    is_new: Flags = partition.assign(rows, keep_unseen=True) == UNSEEN
    for attribute in partition.attributes:
        is_new &= attribute.levels(rows)[0] != MISSING
    return is_new


def unchecked(*, unknown: float) -> Drift:
    return Drift(
        detected=unknown > drift.TOLERANCE,
        reason=NOT_CHECKED,
        by_group=False,
        tolerance=drift.TOLERANCE,
        features=[],
        mix=Shift(detected=False, reason=NOT_CHECKED),
        unknown=unknown,
    )


@dataclass(frozen=True)
class Comparison:
    plan: Plan
    reference: Reference
    batch: Table

    def measure(self, *, unknown: float, confidence: float) -> Drift:
        alpha = (1 - confidence) / (len(self.plan.features) + 1)
        features = [self._shift(place, alpha) for place in range(len(self.plan.features))]
        mix = Shift(detected=False, reason=NO_GROUPS)
        if self._places is not None:
            # Any feature's counts add up to the cells' rows.
            before, after = (counts.sum(axis=1)[None] for counts in self._counts[0])
            mix = Shift(**_figures(drift.shift(before, after, alpha=alpha)))
        return Drift(
            detected=unknown > drift.TOLERANCE or any(each.detected for each in [*features, mix]),
            tolerance=drift.TOLERANCE,
            by_group=self._places is not None and len(self.reference.groups.groups) > 1,
            features=features,
            mix=mix,
            unknown=unknown,
        )

    def drifted(self, *, confidence: float) -> list[str] | None:
        """Only the columns that have drifted, the worst first. None if it cannot be told."""
        alpha = (1 - confidence) / len(self.plan.features)
        found = {f.column: self._compare(at, alpha) for at, f in enumerate(self.plan.features)}
        gaps = {column: shift.at_least for column, shift in found.items() if shift}
        if self._places is not None and (self._places == len(self.reference.cells)).any():
            for partition in self.plan.partitions:
                share = float(is_new_group(partition, self.batch).mean())
                gaps |= {attribute.column: share for attribute in partition.attributes}
        columns = [column for column, gap in gaps.items() if gap > drift.TOLERANCE]
        if not columns and None in found.values():
            return None
        return sorted(columns, key=lambda column: -gaps[column])

    @property
    def is_own_data(self) -> bool:
        """Whether the batch is the rows that the plan was fitted to, as far as counts can tell."""
        counted = slice(len(self.reference.cells))
        return any(bins.edges for bins in self.reference.features) and all(
            before[counted].any() and np.array_equal(before[counted], after[counted])
            for before, after in self._counts
        )

    def _compare(self, place: int, alpha: float) -> drift.Shift | None:
        before, after = self._counts[place]
        if self.plan.expects_holes:
            before, after = drift.without_blanks(before), drift.without_blanks(after)
        found = drift.shift(before, after, alpha=alpha)
        # With too few values for two bins, only blanks can show.
        return found if found and (self.reference.features[place].edges or found.detected) else None

    def _shift(self, place: int, alpha: float) -> FeatureShift:
        feature, edges = self.plan.features[place], self.reference.features[place].edges
        found = self._compare(place, alpha)
        entry = FeatureShift(column=feature.column, **_figures(found))
        if found and found.at_least:
            has_blanks = any(counts[:, -1].any() for counts in self._counts[place])
            entry.gap = self._gap(feature, edges, found, has_blanks)
            if self._places is not None and found.cell is not None:
                entry.in_small_cells = found.cell == len(self.reference.cells)
                if not entry.in_small_cells:
                    entry.group, entry.stratum = self.reference.cell(found.cell)
        return entry

    def _gap(
        self, feature: Feature, edges: list[float], found: drift.Shift, has_blanks: bool
    ) -> Gap:
        """The values whose share has changed most: one category, a lower tail, or the blanks."""
        shares = np.array([found.before, found.after])
        given = shares[:, :-1].sum(axis=1, keepdims=True)
        shares[:, :-1] = shares[:, :-1] / given if given.all() else 0
        if feature.categories:
            names = [*(repr(feature.categories[int(code)]) for code in edges), "another value"]
        else:
            names = [*(self._up_to(feature.column, edge) for edge in edges), "given"]
            shares[:, :-1] = shares[:, :-1].cumsum(axis=1)
        # A few values left among many blanks differ widely by chance, so they count for less.
        weights = [*[given.min()] * len(names), 1]
        place = int((np.abs(shares[1] - shares[0]) * weights).argmax())
        expected, observed = shares[:, place].clip(0, 1)
        return Gap(
            values=[*names, "blank"][place],
            expected=expected,
            observed=observed,
            blanks_left_out=has_blanks and place < len(names),
        )

    def _up_to(self, column: str, edge: float) -> str:
        style = self.batch.style(column)
        if style.date_format:
            return (
                f"{self.batch.spell(column, edge // 1 if style.decimals == 0 else edge)} or earlier"
            )
        return f"at most {style.layout.replace('#', f'{edge:,.15g}')}"

    @cached_property
    def _places(self) -> Codes | None:
        """None if the groups cannot be read, as a plan that does not use them must allow."""
        with suppress(InvalidInput, TooLarge):
            places = self.reference.places(self.batch)
            if self.plan.partitions or (places < len(self.reference.cells)).any():
                return places
        return None

    @cached_property
    def _counts(self) -> list[tuple[Counts, Counts]]:
        """For each feature, the rows of the plan's data and the batch's, both (cells, bins)."""
        pairs = []
        for feature, bins in zip(self.plan.features, self.reference.features, strict=True):
            before = np.array(bins.counts, np.int64).reshape(len(self.reference.cells) + 1, -1)
            places = self._places
            if places is None:
                before, places = before.sum(axis=0)[None], np.zeros(self.batch.height, np.intp)
            values = feature.read(self.batch, keep_unseen=True)
            after = count_bins(feature, values, np.array(bins.edges), places, len(before))
            pairs.append((before, after))
        return pairs


def _figures(found: drift.Shift | None) -> dict[str, Any]:
    if found is None:
        return {"detected": False, "reason": TOO_FEW}
    return {"detected": found.detected, "distance": found.distance, "at_least": found.at_least}

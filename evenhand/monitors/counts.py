"""Whole-number counts by period, which add up the same in any order. Judging needs no more."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes
from evenhand.monitors.baseline import Baseline
from evenhand.monitors.records import NOT_GIVEN, SCORE_PARTS, UNFAVORABLE, Records
from evenhand.monitors.spec import MonitorSpec
from evenhand.tables import MISSING, Label

Matrix = NDArray[np.int64]

# The last columns of `cells`.
DECISION, OUTCOME, ROWS, SCORED, SCORE_WHOLES, SCORE_FRACTIONS = range(-6, 0)


@dataclass(frozen=True)
class Counts:
    """Both matrices are sorted, and have a line for each combination that occurs."""

    cells: Matrix
    """The period, a group for each attribute, and the columns from DECISION on."""
    bins: Matrix
    """Of the rows with a decision: the period, the baseline's cell, a feature, its bin, rows."""

    @classmethod
    def of(cls, spec: MonitorSpec, baseline: Baseline | None, records: Records) -> "Counts":
        decision, outcome = (
            _with_blanks(records[role], spec.labels.get(role)) for role in ("decision", "outcome")
        )
        score = records["score"] if spec.score else np.zeros(len(records), np.int64)
        sums = [np.ones_like(score), score & 1, *np.divmod(score >> 1, SCORE_PARTS)]
        cells = _summed([records["period"], *records["groups"].T, decision, outcome], sums)
        decided = records.compress(decision != NOT_GIVEN)
        if not (baseline and len(decided)):
            return cls(cells, np.empty((0, 5), np.int64))
        places, combinations = _factorized([decided["period"], *decided["levels"].T])
        heads = np.array(
            [(period, baseline.place(tuple(levels))) for period, *levels in combinations.tolist()]
        )
        lines = []
        for feature, bins in enumerate(decided["bins"].T):
            width = int(bins.max()) + 1
            rows = np.bincount(places * width + bins)
            head, code = np.divmod(found := np.flatnonzero(rows), width)
            lines.append(np.c_[heads[head], np.full_like(code, feature), code, rows[found]])
        return cls(cells, _added(lines, 1))

    @classmethod
    def of_bytes(cls, spec: MonitorSpec, stored: Sequence[tuple[bytes, bytes]]) -> "Counts":
        cells, bins = (np.frombuffer(b"".join(each[at] for each in stored), "<i8") for at in (0, 1))
        return cls(cells.reshape(-1, 1 + len(spec.sensitive) - DECISION), bins.reshape(-1, 5))

    def to_bytes(self) -> tuple[bytes, bytes]:
        return self.cells.astype("<i8").tobytes(), self.bins.astype("<i8").tobytes()

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(_added([self.cells, other.cells], -ROWS), _added([self.bins, other.bins], 1))

    def __neg__(self) -> "Counts":
        cells, bins = self.cells.copy(), self.bins.copy()
        cells[:, ROWS:] *= -1
        bins[:, -1] *= -1
        return Counts(cells, bins)

    @property
    def periods(self) -> Matrix:
        return np.union1d(self.cells[:, 0], self.bins[:, 0])

    def between(self, first: int, last: int) -> "Counts":
        def part(lines: Matrix) -> Matrix:
            return lines[slice(*np.searchsorted(lines[:, 0], [first, last + 1]))]

        return Counts(part(self.cells), part(self.bins))


def _with_blanks(sides: Codes, label: Label | None) -> Codes:
    if label is None or label.blank == MISSING:
        return sides
    return np.where(sides == NOT_GIVEN, label.blank + UNFAVORABLE, sides)


def _factorized(keys: Sequence[Codes]) -> tuple[Codes, Matrix]:
    """Each line's place (n,) among the combinations (m, keys) that occur."""
    shape = [int(key.max()) + 1 for key in keys]
    found, places = np.unique(np.ravel_multi_index(tuple(keys), shape), return_inverse=True)
    return places, np.column_stack(np.unravel_index(found, shape))


def _summed(keys: Sequence[Codes], values: Sequence[Codes]) -> Matrix:
    if not len(keys[0]):
        return np.empty((0, len(keys) + len(values)), np.int64)
    places, combinations = _factorized(keys)
    sums = np.zeros((len(values), len(combinations)), np.int64)
    for total, value in zip(sums, values, strict=True):
        np.add.at(total, places, value)
    return np.asfortranarray(np.c_[combinations, sums.T][sums.any(axis=0)])


def _added(matrices: Iterable[Matrix], sums: int) -> Matrix:
    columns = list(np.concatenate(list(matrices)).T)
    return _summed(columns[:-sums], columns[-sums:])

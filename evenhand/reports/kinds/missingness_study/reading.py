"""What a study's result amounts to. The words, charts and tables all follow this one reading."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from evenhand.analyses.missingness_study.result import (
    FEW_TEST_ROWS,
    Cell,
    Fit,
    GroupRows,
    MissingnessStudyResult,
    Shift,
)
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.reports.kinds.missingness_study.names import PARITY, RATIO
from evenhand.reports.summaries import lopsided
from evenhand.tables import Group

Move = Literal["widening", "loss", "reversal", "shift", "narrowing", "gain"]
"""Of a gap, or for `loss` and `gain` of a metric of all test rows. Harm comes first."""

MOVES: tuple[Move, ...] = ("widening", "loss", "reversal", "shift", "narrowing", "gain")
# Groups that lose shares of their rows this far apart are no longer the groups of the data.
UNEVEN_LOSS = 0.05


def after(shift: Shift) -> float:
    """The metric's mean with the holes."""
    return shift.baseline + (shift.shift.value or 0)


def size(shift: Shift) -> float:
    """How far the metric moved or, for a gap that widened or narrowed, how far its size did."""
    if move_of(shift) in ("widening", "narrowing") and shift.metric != RATIO:
        return abs(abs(after(shift)) - abs(shift.baseline))
    return abs(shift.shift.value or 0)


def move_of(shift: Shift) -> Move:
    value = shift.shift.value or 0
    if shift.group is None:
        return "loss" if (value > 0) == (shift.metric == "cost") else "gain"
    # Both ends of the shift's interval, as distances from parity on the baseline's side.
    before = shift.baseline - (shift.metric == RATIO)
    changes = (value if end is None else end for end in (shift.shift.low, shift.shift.high))
    near, far = sorted((before + change) * (-1 if before < 0 else 1) for change in changes)
    effect = shift.effect
    if effect is None:
        wider, narrower = near > abs(before) or far < -abs(before), max(-near, far) < abs(before)
        effect = "harm" if wider else "gain" if narrower else "neither"
    if effect == "harm":
        return "widening"
    if far < 0 < abs(before):
        return "reversal"
    return "narrowing" if effect == "gain" else "shift"


@dataclass(frozen=True)
class Reading:
    spec: MissingnessStudySpec
    result: MissingnessStudyResult

    @cached_property
    def small_groups(self) -> list[Group]:
        """Those with so few test rows that one person moves their rates by over three points."""
        least = FEW_TEST_ROWS / self.spec.test_share
        return [each.group for each in self.result.groups if 0 < each.used < least]

    @cached_property
    def baselines(self) -> list[Cell]:
        """The baseline's cells, less those of small groups if there is a larger one.

        Those of no mitigation come first, and of those the ones that score every test row.
        """
        cells = [cell for cell in self.result.cells if cell.is_baseline]
        cells.sort(key=lambda cell: (cell.mitigation != "none", cell.test_set == "complete"))
        return [cell for cell in cells if cell.group not in self.small_groups] or cells

    @cached_property
    def shifts(self) -> list[Shift]:
        """The clear shifts of all test rows, and of the groups of `baselines`."""
        groups = {(), *(tuple(cell.group) for cell in self.baselines)}
        return [shift for shift in self.result.shifts if tuple(shift.group or ()) in groups]

    @cached_property
    def largest(self) -> dict[Move, Shift]:
        """The largest shift of each sort, in the order of `MOVES`."""
        by_move: dict[Move, list[Shift]] = {move: [] for move in MOVES}
        for shift in self.shifts:
            by_move[move_of(shift)].append(shift)
        return {move: _largest(found) for move, found in by_move.items() if found}

    @cached_property
    def cited(self) -> list[Shift]:
        """What the finding tells: each harm, and of the rest one for gaps and one for accuracy."""
        largest = self.largest
        cited = [largest[move] for move in ("widening", "loss") if move in largest]
        parity = [s for s in self.shifts if s.metric == PARITY and move_of(s) == "widening"]
        if parity and cited[0].metric != PARITY:
            cited.insert(1, _largest(parity))
        cited += [largest[m] for m in ("reversal", "shift", "narrowing") if m in largest][:1]
        return cited + ([largest["gain"]] if "gain" in largest and "loss" not in largest else [])

    @cached_property
    def baseline(self) -> Cell:
        """The cell with no holes of the first cited gap or, failing that, of the widest gap."""
        if lead := next((shift for shift in self.cited if shift.group), None):
            return next(cell for cell in self.baselines_of(lead) if cell.group == lead.group)
        first = self.baselines[0]
        plain = [
            cell
            for cell in self.baselines
            if (cell.mitigation, cell.test_set) == (first.mitigation, first.test_set)
        ]
        own = self.baselines_of(self.cited[0]) if self.cited else plain
        return max((cell for cell in own if cell in self.baselines), key=_gap)

    def baselines_of(self, of: Cell | Shift) -> list[Cell]:
        """Every group's cell that this one is paired with."""
        test_set = of.test_set if self.spec.observed else "complete"
        return [
            cell
            for cell in self.result.cells
            if cell.is_baseline and (*fit_of(cell), cell.test_set) == (*fit_of(of), test_set)
        ]

    @cached_property
    def widest(self) -> Cell:
        """The widest gap in selection rates with no holes, for the model of `baseline`."""
        return max((c for c in self.baselines_of(self.baseline) if c in self.baselines), key=_gap)

    @property
    def group(self) -> Group:
        """The group that the charts draw."""
        return self.baseline.group

    @property
    def proportion(self) -> float | None:
        """The proportion of holes that the charts draw."""
        if self._lead:
            return self._lead.proportion
        return None if self.spec.observed else max(self.spec.proportions)

    @property
    def fairness(self) -> float:
        """The step of `fairness` that the charts draw."""
        step = self._lead.fairness if self._lead else None
        return min(self.spec.fairness) if step is None else step

    @property
    def _lead(self) -> Shift | None:
        return next(iter([shift for shift in self.cited if shift.group] or self.cited), None)

    def cells_of(self, shift: Shift) -> list[Cell]:
        """Every group's cell in the shift's condition."""
        fields = (*Fit.model_fields, "test_set")
        return [
            cell
            for cell in self.result.cells
            if all(getattr(cell, field) == getattr(shift, field) for field in fields)
        ]

    def lopsided(self, cell: Cell) -> str | None:
        """Such as `selects almost nobody`, which makes any gap small."""
        return lopsided(cell.selection_rate, self.result.base_rate)

    @cached_property
    def lopsided_models(self) -> dict[tuple[str, str], Cell]:
        """The baseline of each mitigation and model that is lopsided even with no holes."""
        return {fit_of(cell): cell for cell in self.baselines if self.lopsided(cell)}

    @cached_property
    def not_ruled_out(self) -> float | None:
        """The farthest that an interval lets the drawn group's gap in selection rates shift."""
        shifts = [
            cell.metrics[PARITY].shift
            for cell in self.result.cells
            if not cell.is_baseline and cell.group == self.group
        ]
        ends = [end for shift in shifts for end in (shift.value, shift.low, shift.high)]
        return max((abs(end) for end in ends if end is not None), default=None)

    @cached_property
    def nothing_changed(self) -> bool:
        """Whether there were models with holes, and each scored exactly as the one without."""
        cells = [cell for cell in self.result.cells if not cell.is_baseline]
        shifts = [summary.shift for cell in cells for summary in cell.metrics.values()]
        return not self.result.comparisons and {s.value for s in shifts} - {None} == {0}

    @cached_property
    def uneven_losses(self) -> tuple[GroupRows, GroupRows] | None:
        """The groups that lost most and least of their rows before the study, if far apart."""
        groups = self.result.groups
        groups = [each for each in groups if each.used + each.left_out >= FEW_TEST_ROWS]
        ranked = sorted(groups, key=lost_share)
        if ranked and lost_share(ranked[-1]) - lost_share(ranked[0]) >= UNEVEN_LOSS:
            return ranked[-1], ranked[0]
        return None


def fit_of(fit: Fit) -> tuple[str, str]:
    return fit.mitigation, fit.model


def lost_share(rows: GroupRows) -> float:
    return rows.left_out / (rows.used + rows.left_out)


def _gap(cell: Cell) -> float:
    return abs(cell.metrics[PARITY].mean or 0)


def _largest(shifts: Iterable[Shift]) -> Shift:
    """Sizes in points come before those of a ratio, a correlation or a cost."""
    scale = {RATIO: 0, "cost": 0, "mcc": 1}
    return max(shifts, key=lambda shift: (scale.get(shift.metric, 2), size(shift)))

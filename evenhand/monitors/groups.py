"""The counts of one attribute's groups in each period and window, and their figures."""

from functools import cached_property

import numpy as np

from evenhand.analyses.result import finite
from evenhand.methods.arrays import Floats
from evenhand.methods.metrics.concerns import MISSING_GAP
from evenhand.methods.metrics.counts import divide
from evenhand.methods.metrics.gap_intervals import largest_difference
from evenhand.methods.metrics.intervals import Proportion
from evenhand.monitors.arrivals import Vocabulary
from evenhand.monitors.counts import DECISION, OUTCOME, ROWS, SCORED, Counts
from evenhand.monitors.records import NOT_GIVEN, SCORE_PARTS
from evenhand.monitors.resources import GroupFigures
from evenhand.monitors.rule import window_sums
from evenhand.monitors.spec import MonitorSpec
from evenhand.tables import Group, describe_group, value_key
from evenhand.tables.values import key_order

UNEVEN_CONFIDENCE = 0.99


class Grouped:
    """Tables are (..., groups, decision, outcome). The last group is the rows of no known one."""

    def __init__(
        self, spec: MonitorSpec, vocabulary: Vocabulary, counts: Counts, selection: tuple[int, ...]
    ) -> None:
        self.spec, self.columns = spec, spec.columns(selection)
        cells = counts.cells
        self.periods, period = np.unique(cells[:, 0], return_inverse=True)
        codes = [tuple(line) for line in cells[:, np.add(selection, 1)].tolist()]
        names = {
            code: [
                vocabulary.groups[at][each - 1] for at, each in zip(selection, code, strict=True)
            ]
            for code in set(codes)
            if NOT_GIVEN not in code
        }
        order = sorted(names, key=lambda code: [key_order(value_key(n)) for n in names[code]])
        self.labels: list[Group] = [*(list(names[code]) for code in order), [None] * len(selection)]
        places = {code: place for place, code in enumerate(order)}
        group = np.array([places.get(code, -1) for code in codes])
        self.tables = np.zeros((len(self.periods), len(self.labels), 3, 3))
        np.add.at(
            self.tables, (period, group, cells[:, DECISION], cells[:, OUTCOME]), cells[:, ROWS]
        )
        self._scores = np.zeros((len(self.periods), len(self.labels), 3), np.int64)
        np.add.at(self._scores, (period, group), cells[:, SCORED:])

    @cached_property
    def windows(self) -> Floats:
        """(windows, t, groups, 3, 3) of the known groups, or of one with no rows if none is."""
        known = self.tables[:, :-1] if len(self.labels) > 1 else np.zeros_like(self.tables)
        return window_sums(known, self.periods)

    def span(self, window: int, at: int) -> slice:
        """The places of the periods in the window that ends at this place."""
        return slice(int(np.searchsorted(self.periods, self.periods[at] - window + 1)), at + 1)

    def length(self, window: int, at: int) -> int:
        """In periods, from its first rows on: four days of rows say nothing of 64."""
        return int(self.periods[at] - self.periods[self.span(window, at).start]) + 1

    def name(self, group: int) -> str:
        return repr(describe_group(self.labels[group])[:80])

    def figures(self, periods: slice) -> list[GroupFigures]:
        tables, scores = self.tables[periods].sum(axis=0), self._scores[periods].sum(axis=0)
        return [
            self._figures(*each)
            for each in zip(self.labels, tables.astype(int).tolist(), scores.tolist(), strict=True)
            if any(map(any, each[1]))
        ]

    def _figures(self, group: Group, table: list[list[int]], scores: list[int]) -> GroupFigures:
        def share(part: int, whole: int) -> float | None:
            return part / whole if whole else None

        undecided, rejected, selected = map(sum, table)
        (_, tn, fn), (_, fp, tp) = table[1:]
        scored, wholes, fractions = scores
        figures = GroupFigures(
            columns=self.columns,
            group=group,
            rows=undecided + rejected + selected,
            decided=rejected + selected,
            selected=selected,
            selection_rate=share(selected, rejected + selected),
            mean_score=share(wholes * SCORE_PARTS + fractions, scored * SCORE_PARTS),
        )
        if self.spec.has_errors:
            figures.outcomes = tn + fn + fp + tp
            figures.completeness = share(figures.outcomes, figures.decided)
            figures.completeness_selected = share(fp + tp, selected)
            figures.completeness_rejected = share(tn + fn, rejected)
            figures.tpr, figures.fpr = share(tp, tp + fn), share(fp, fp + tn)
        return figures

    def uneven_decisions(self, periods: slice) -> str | None:
        rows = self.tables[periods, :-1].sum(axis=3)
        if not (ends := _uneven(rows[..., 1:].sum(axis=2), rows.sum(axis=2))):
            return None
        (least, low), (most, high) = ends
        return (
            f"{low:.0%} of {self.name(least)} have a decision, against {high:.0%} of "
            f"{self.name(most)}. The gaps leave the others out."
        )

    def uneven_outcomes(self, periods: slice, decisions: tuple[int, ...] = (1, 2)) -> str | None:
        """Outcomes that come sooner for a group, or only for the selected, bias the error rates."""
        tables = self.tables[periods, :-1, decisions]
        cells = tables.reshape(len(tables), -1, 3)
        if not (ends := _uneven(cells[..., 1:].sum(axis=2), cells.sum(axis=2))):
            return None
        least, most = (
            f"{share:.0%} of the {('rejected', 'selected')[decisions[cell % len(decisions)] - 1]} "
            f"in {self.name(cell // len(decisions))}"
            for cell, share in ends
        )
        return f"Outcomes are known for {least}, against {most}. That biases the error rates."


def confusion(tables: Floats, *, of_errors: bool) -> Floats:
    """(..., groups, 4). For selection, which needs no outcome, the decision stands in for it."""
    if of_errors:
        return tables[..., 1:, 1:].swapaxes(-1, -2).reshape(*tables.shape[:-2], 4)
    counts = np.zeros((*tables.shape[:-2], 4))
    counts[..., [0, 3]] = tables[..., 1:, :].sum(axis=-1)
    return counts


def _uneven(given: Floats, rows: Floats) -> list[tuple[int, float]] | None:
    """The place and the share of the least and the most complete, if they differ beyond chance.

    The counts are (t, cells). Cells must differ within periods too, since one whose rows are only
    more recent is less complete without any bias.
    """
    if not (has_any := given.any(axis=1)).any():
        return None
    given, rows = given[has_any], rows[has_any]
    expected = (given.sum(axis=1) / rows.sum(axis=1)) @ rows
    given, rows = given.sum(axis=0), rows.sum(axis=0)
    shares = divide(given, rows)
    for each in (shares, divide(given - expected, rows)):
        if np.nanmax(each) - np.nanmin(each) < MISSING_GAP:
            return None
    pairs = Proportion.unweighted(given, rows).pairs()
    if not finite(largest_difference(*pairs, UNEVEN_CONFIDENCE).low):
        return None
    return [(int(at), float(shares[at])) for at in (np.nanargmin(shares), np.nanargmax(shares))]

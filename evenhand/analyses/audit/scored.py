"""The figures of an audit's score in each group."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from evenhand.analyses.audit.sample import KNOWN, MANY_ROWS, Sample
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.people import narrowed
from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.metrics import scores
from evenhand.methods.metrics.intervals import Interval
from evenhand.methods.metrics.runs import Runs
from evenhand.tables import MISSING, Attribute, Groups
from evenhand.tables.probabilities import certain

MAX_RUNS = 1 << 16


class ScoreFigures(NamedTuple):
    """Each (groups,). The last two need an outcome, and the last a probability."""

    moments: scores.Moments
    areas: scores.Areas | None
    calibration: Interval | None


class Scored:
    def __init__(self, spec: AuditSpec, sample: Sample, score: Floats) -> None:
        self._spec, self._sample, self._score = spec, sample, score
        # The event that a high score stands for.
        self._event = int(bool(spec.score and spec.score.favorable == "high"))
        self._runs = self._side_by_side()
        self._ahead: dict[tuple[str, ...], Future[scores.Areas | None]] = {}
        if self._runs and len(score) > MANY_ROWS:
            self._rank_ahead(self._runs)

    def by(self, groups: Groups) -> ScoreFigures:
        spec, sample, runs = self._spec, self._sample, self._runs
        codes, size, outcome = groups.codes, len(groups.labels), sample.outcome
        if runs is None:
            moments = sample.moments_of(self._score, codes, size)
            areas = None if outcome is None else self._areas(codes, size, outcome)
        else:
            of_run = np.where(np.isnan(self._score[runs.rows]), MISSING, codes[runs.rows])
            moments = runs.moments(of_run + 1, size + 1).at(KNOWN)
            ahead = self._ahead.get(tuple(groups.columns))
            areas = ahead.result() if ahead else self._rank(runs, codes[runs.rows], size)
        if outcome is None:
            return ScoreFigures(moments, None, None)
        is_probability = spec.score and spec.score.probability
        return ScoreFigures(
            moments, areas, self._calibration(codes, size, outcome) if is_probability else None
        )

    def _rank(self, runs: Runs, group: Codes, size: int) -> scores.Areas | None:
        """From each run's group."""
        if self._sample.outcome is None:
            return None
        outcome = self._sample.outcome[runs.rows]
        lacking = np.isnan(self._score[runs.rows]) | (outcome == MISSING)
        return runs.areas(np.where(lacking, MISSING, group), outcome == self._event, size)

    def _rank_ahead(self, runs: Runs) -> None:
        """Sorting leaves the interpreter free, so it goes on while the labels are counted."""
        table, helpers = self._sample.table, ThreadPoolExecutor(2)
        for selection in self._spec.selections:
            attributes = [each for each in selection if isinstance(each, Attribute)]
            if len(attributes) < len(selection):
                continue
            # Groups are numbered in the order of their levels, and each of them has a run.
            levels = np.array([a.settle(table).levels(table)[0][runs.rows] for a in attributes])
            known, group = (levels != MISSING).all(axis=0), np.full(len(runs.rows), MISSING)
            found, group[known] = np.unique(levels[:, known], axis=1, return_inverse=True)
            columns = tuple(attribute.column for attribute in attributes)
            self._ahead[columns] = helpers.submit(self._rank, runs, group, found.shape[1])
        helpers.shutdown(wait=False)

    def _side_by_side(self) -> Runs | None:
        """By every attribute and the outcome, if each row is one person and the cells are few."""
        sample = self._sample
        if sample.weight is not None or sample.persons is not None:
            return None
        cell, cells = np.isnan(self._score).astype(np.uint16), 2
        columns: list[tuple[Codes, int]] = [] if sample.outcome is None else [(sample.outcome, 2)]
        for attribute in certain(self._spec.sensitive):
            codes, names = attribute.values(sample.table)
            columns.append((codes, len(names)))
        for column, levels in columns:
            if (cells := cells * (levels + 1)) >= MAX_RUNS:
                return None
            cell *= levels + 1
            np.add(cell, column, out=cell, casting="unsafe")
            cell += 1
        return Runs(cell.astype(np.min_scalar_type(cells)), self._score)

    def _areas(self, codes: Codes, size: int, outcome: Codes) -> scores.Areas:
        sample, known = self._sample, ~np.isnan(self._score) & (outcome != MISSING)
        group, score, event, weight = narrowed(
            known, codes + 1, self._score, outcome == self._event, sample.weight
        )
        squares = sample.squares
        if sample.is_dependent:
            influence = np.full(len(codes), np.nan)
            influence[known] = scores.auc_influence(
                group, score, event, groups=size + 1, weight=weight
            )
            squares = sample.squares_for(codes, size, influence)
        (squares,) = narrowed(known, squares)
        found = scores.areas(group, score, event, groups=size + 1, weight=weight, squares=squares)
        return scores.Areas(*(part[KNOWN] for part in found))

    def _calibration(self, codes: Codes, size: int, outcome: Codes) -> Interval:
        sample, bins = self._sample, self._spec.calibration_bins
        known, event = ~np.isnan(self._score) & (outcome != MISSING), outcome == self._event
        squares = sample.squares
        if sample.is_dependent:
            # The error adds up each bin's residuals with the sign of their sum.
            residual = np.where(known, event - self._score, np.nan)
            cell = (codes + 1) * bins + scores.bin_of(np.nan_to_num(self._score), bins)
            signs = np.where(np.bincount(cell, np.nan_to_num(residual)) < 0, -1, 1)
            squares = sample.squares_for(codes, size, residual, residual * signs[cell])
        group, score, event, weight, squares = narrowed(
            known, codes + 1, self._score, event, sample.weight, squares
        )
        return scores.calibration_error(
            group,
            score,
            event,
            groups=size + 1,
            bins=bins,
            weight=weight,
            squares=squares,
            confidence=self._spec.confidence,
        ).at(KNOWN)

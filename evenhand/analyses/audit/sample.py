"""The audited columns as arrays, and their counts by group."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.audit.pooled import read_copies, rows_of_a_copy
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.copies import stacked_by
from evenhand.analyses.people import People, check_weights, narrowed, read_people
from evenhand.analyses.rows import usable_rows
from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.metrics import scores
from evenhand.methods.metrics.clusters import Clusters, across_strata
from evenhand.methods.metrics.counts import RATES, Rate, tally
from evenhand.methods.metrics.intervals import Proportion
from evenhand.methods.metrics.pooling import CopiedCells
from evenhand.tables import MISSING, Attribute, Label, Rows, Table

PIECE = 1 << 17
# From here on a second thread is worth its start.
MANY_ROWS = 1_000_000
KNOWN = np.s_[1:]
"""Of counts that have the rows in no group first, the rest."""


@dataclass(frozen=True)
class Counts:
    """Confusion counts (..., 4): of people, of weights and of squared weights.

    Without weights the three are one array, which spares the work of effective sizes.
    """

    rows: Floats
    weights: Floats
    squares: Floats
    effects: Floats | None = None
    """With `id_column` or copies: (..., rates) the design effect of each of the `RATES`."""
    persons: Floats | None = None
    """With `id_column`: (...) how many different people the rows are of."""

    @property
    def people(self) -> Floats:
        return np.asarray(self.rows.sum(axis=-1)) if self.persons is None else self.persons

    def effect(self, rate: str = "selection_rate") -> Floats | None:
        return None if self.effects is None else self.effects[..., list(RATES).index(rate)]

    @property
    def weighted(self) -> bool:
        return self.weights is not self.rows

    def at(self, index: Any) -> "Counts":
        return self._each(lambda counts: counts[index])

    def pooled(self) -> "Counts":
        if self.effects is not None:
            raise TypeError("Design effects do not add up. Count the rows again.")
        return self._each(lambda counts: counts.sum(axis=0))

    def proportion(self, rate: str = "selection_rate") -> Proportion:
        return self._rates.at(list(RATES).index(rate)).inflated(self.effect(rate))

    @cached_property
    def _rates(self) -> Proportion:
        return Proportion.of_each(list(RATES.values()), self.weights, self.squares)

    def _each(self, change: Callable[[Floats], Floats]) -> "Counts":
        rows = change(self.rows)
        sums = (change(self.weights), change(self.squares)) if self.weighted else (rows, rows)
        of_persons = (
            part if part is None else change(part) for part in (self.effects, self.persons)
        )
        return Counts(rows, *sums, *of_persons)


class Tallies(NamedTuple):
    """The counts behind each rate. Each is of the rows that have the columns it needs."""

    decisions: Counts
    outcomes: Counts
    scoring: Counts

    def at(self, index: Any) -> "Tallies":
        return Tallies(*(counts.at(index) for counts in self))

    def behind(self, rate: str) -> Counts:
        if rate == "scoring_rate":
            return self.scoring
        return self.decisions if rate == "selection_rate" else self.outcomes

    def proportion(self, rate: str) -> Proportion:
        return self.behind(rate).proportion(rate if rate in RATES else "selection_rate")


@dataclass(frozen=True)
class Sample(People):
    """The n rows that have a weight and the column under audit.

    The others may have gaps: outcomes are often known only for the selected, and to leave out the
    rest would hide any adverse impact. A label is 1 for favorable, 0, or MISSING.
    """

    decision: NDArray[np.int8]
    """The prediction; failing that the outcome; failing that `scored_well`."""
    outcome: NDArray[np.int8] | None
    score: Floats | None
    target: Floats | None
    median: float | None
    caps: tuple[float, float] | None
    """The score's 1st and 99th percentiles, if some score lies far beyond them."""
    scored_well: NDArray[np.int8] | None
    weight: Floats | None
    """The sum of the weights of the row's people. None if every row is one person of weight 1."""
    squares: Floats | None
    """The sum of their squares. None if that is the square of `weight`."""
    lacking: dict[str, int]
    """For each role whose column has gaps in these rows, in how many."""
    everyone: People
    """Before any row was left out for a gap."""
    gaps: dict[str, Flags]
    """For each column that a verdict rests on and that has gaps, where, among `everyone`."""

    @property
    def rows(self) -> Rows:
        rows = self.table.rows
        return rows_of_a_copy(rows, self.imputations) if self.imputations else rows

    def tallies(self, codes: Codes, groups: int) -> Tallies:
        """Counts (groups + 1, 4) with MISSING codes first. An absent role has the decision's."""
        outcomes = decisions = scoring = self.counts(codes, groups, self.decision, self.outcome)
        if "outcome" in self.lacking:
            decisions = self.counts(codes, groups, self.decision)
        if self.scored_well is not None and self.scored_well is not self.decision:
            scoring = self.counts(codes, groups, self.scored_well)
        return Tallies(decisions, outcomes, scoring)

    def overall(self, tallies: Tallies) -> Tallies:
        """The counts (4,) of all rows, from any attribute's, which with its unknown rows add up."""
        if not self.is_dependent:
            return Tallies(*(counts.pooled() for counts in tallies))
        return self.tallies(np.zeros(len(self.decision), np.int32), 1).at(1)

    def moments(self, codes: Codes, groups: int, *, capped: bool = False) -> scores.Moments | None:
        """(groups,) of the score, if there is one; or of the score within its `caps`, if any."""
        if self.score is None or (capped and self.caps is None):
            return None
        score = self.score.clip(*self.caps) if capped and self.caps else self.score
        return self.moments_of(score, codes, groups)

    def moments_of(self, values: Floats, codes: Codes, groups: int) -> scores.Moments:
        """(groups,) of a value for each row, or NaN."""
        # Unknown rows are measured as a first group and then dropped, which saves copying the rest.
        squares = self.squares_for(codes, groups, values)
        codes, values, weight, squares = narrowed(
            ~np.isnan(values), codes + 1, values, self.weight, squares
        )
        found = scores.moments(codes, values, groups=groups + 1, weight=weight, squares=squares)
        return found.at(KNOWN)

    def squares_for(self, codes: Codes, groups: int, *values: Floats) -> Floats | None:
        """`squares`, times the largest design effect of the row's group's means of the values."""
        if not (effect_of := self.design_effects(codes, groups)):
            return self.squares
        effects = [effect_of(v, self._weight_of(~np.isnan(v))) for v in values]
        effect: Floats = np.max(effects, axis=0)[codes + 1]
        if self.squares is not None:
            return effect * self.squares
        return effect if self.weight is None else effect * self.weight**2

    def covariance(self, influence: Floats) -> Floats:
        """(k, k) Σ (Σ w ψ) (Σ w ψ)' over people, from each row's unweighted influence ψ (n, k)."""
        if self.squares is not None:
            return np.asarray((influence.T * self.squares) @ influence)
        terms = influence.T if self.weight is None else influence.T * self.weight
        if self.persons is not None:
            terms = np.array([np.bincount(self.persons, term) for term in terms])
        return np.asarray(terms @ terms.T)

    def across_strata(
        self, cells: Codes, shape: tuple[int, int], values: NDArray[Any]
    ) -> Floats | float:
        """(groups, groups) the design effect of people in several strata, on a score or a label."""
        if (of_row := self.persons if self.copies is None else self.copies) is None:
            return 1
        known = values != MISSING if values.dtype == np.int8 else ~np.isnan(values)
        weight = self._weight_of(known & (cells != MISSING))
        layout = of_row, np.maximum(cells, 0), shape[0] * shape[1]
        if self.copies is not None:
            return CopiedCells(*layout).across_strata(values, weight, shape[1])
        return across_strata(Clusters.of(*layout), values, weight, shape[1])

    def _weight_of(self, rows: Flags) -> Floats:
        """Each row's weight, and 0 outside these rows."""
        return np.where(rows, 1.0 if self.weight is None else self.weight, 0.0)

    def counts(
        self,
        codes: Codes,
        groups: int,
        decision: NDArray[np.int8],
        outcome: NDArray[np.int8] | None = None,
    ) -> Counts:
        """Counts (groups + 1, 4) of the rows that have both labels."""
        outcome = decision if outcome is None else outcome
        weighted = self.weight is not self.count
        sums = np.zeros((3 if weighted else 1, groups + 2, 4))
        step = max(PIECE, sums.size)
        for start in range(0, len(codes), step):
            piece = np.s_[start : start + step]
            slot = codes[piece] + 1
            slot[(decision[piece] == MISSING) | (outcome[piece] == MISSING)] = groups + 1
            rows = slot, outcome[piece] == 1, decision[piece] == 1
            terms = [None if self.count is None else self.count[piece]]
            if weighted and self.weight is not None:
                weight = self.weight[piece]
                terms += [weight, weight**2 if self.squares is None else self.squares[piece]]
            sums += [tally(*rows, groups=groups + 2, weight=term) for term in terms]
        if self.copies is not None:
            # Shares of a copy must add up to the whole numbers that they stand for.
            sums[0] = sums[0].round(6)
        tallies = list(sums[:, :-1])
        counts = Counts(*(tallies if weighted else tallies * 3))
        if not (effect_of := self.design_effects(codes, groups)):
            return counts
        counts = self._with_effects(counts, effect_of, decision, outcome)
        if self.persons is None:
            return counts
        clusters = Clusters.of(self.persons, codes + 1, groups + 1)
        known = (decision != MISSING) & (outcome != MISSING)
        return replace(counts, persons=clusters.by_cell(np.sign(clusters.sums(1.0 * known))))

    def _with_effects(
        self,
        counts: Counts,
        effect_of: Callable[[Floats, Floats], Floats],
        decision: NDArray[np.int8],
        outcome: NDArray[np.int8],
    ) -> Counts:
        known = (decision != MISSING) & (outcome != MISSING)
        cell = 2 * (outcome == 1) + (decision == 1)

        @cache
        def effect(rate: Rate) -> Floats:
            hit, miss = (np.isin(range(4), side)[cell] for side in rate)
            return effect_of(1.0 * hit, self._weight_of(known & (hit | miss)))

        if outcome is decision:
            only = effect(RATES["selection_rate"])[:, None]
            effects = np.broadcast_to(only, (len(only), len(RATES)))
        else:
            # A rate and its complement have the same effect.
            effects = np.transpose([effect(Rate(*sorted(rate))) for rate in RATES.values()])
        return replace(counts, effects=effects)


def read_sample(spec: AuditSpec, table: Table) -> Sample:
    with ThreadPoolExecutor(1) as helper:
        # The table keeps what is read here, and a fault is met again when the groups are read.
        for attribute in spec.sensitive if table.height > MANY_ROWS else []:
            if isinstance(attribute, Attribute) and not attribute.cuts:
                helper.submit(attribute.values, table)
        return _read_sample(spec, table)


def _read_everyone(spec: AuditSpec, table: Table) -> People:
    if not (column := stacked_by(table.profile, spec.where)):
        return read_people(table, spec.count, spec.id_column)
    table, copies = read_copies(table, column.name)
    count = int(copies.max()) + 1
    return People(table, np.full(table.height, 1 / count), None, copies=copies, imputations=count)


def _read_sample(spec: AuditSpec, table: Table) -> Sample:
    everyone = _read_everyone(spec, table)
    fields = {"prediction": spec.prediction, "score": spec.score, "outcome": spec.outcome}
    audited = next(role for role, field in fields.items() if field)
    rows = usable_rows(
        everyone.table,
        required={audited: fields[audited], "weight": spec.weight},
        optional={role: field for role, field in fields.items() if role != audited}
        | {"target": spec.target},
    )
    count = None if everyone.count is None else everyone.count[rows.kept]
    weight = squares = count
    if spec.weight:
        check_weights(spec.weight, weight := rows["weight"])
        if count is not None:
            weight, squares = count * weight, count * weight**2
    median = caps = scored_well = None
    if spec.score:
        score = rows["score"]
        median, caps = landmarks(score, weight)
        beyond = score > median if spec.score.favorable == "high" else score < median
        scored_well = beyond.view(np.int8)
        scored_well[np.isnan(score)] = MISSING

    label = "prediction" if spec.prediction else "outcome"
    gaps = {}
    numbers = {"score": spec.score, "target": spec.target, "weight": spec.weight}
    for role, field in {label: fields[label], **numbers}.items():
        if field and (role in rows.gaps or f"missing {role}" in rows.table.rows.excluded):
            name = field if isinstance(field, str) else field.column
            gaps[name] = (
                field.read(everyone.table) == MISSING
                if isinstance(field, Label)
                else everyone.table.is_missing(name)
            )
    sample = Sample(
        table=rows.table,
        count=count,
        persons=None if everyone.persons is None else everyone.persons[rows.kept],
        copies=None if everyone.copies is None else everyone.copies[rows.kept],
        imputations=everyone.imputations,
        decision=next(column for column in (rows.get(label), scored_well) if column is not None),
        outcome=rows.get("outcome"),
        score=rows.get("score"),
        target=rows.get("target"),
        median=median,
        caps=caps,
        scored_well=scored_well,
        weight=weight,
        squares=squares,
        lacking={role: -(-n // (everyone.imputations or 1)) for role, n in rows.gaps.items()},
        everyone=everyone,
        gaps=gaps,
    )
    field = fields[audited]
    if isinstance(field, Label) and field.column in gaps:
        everyone.require_meaning_of_blanks(field)
    return sample


def landmarks(score: Floats, weight: Floats | None) -> tuple[float, tuple[float, float] | None]:
    """A sample's `median` and `caps`."""
    known, weight = narrowed(~np.isnan(score), score, weight)
    if weight is not None and not weight.any():
        raise InvalidInput("Every row that has a `score` has a `weight` of 0.")
    low, median, high = scores.quantiles(known, weight, [0.01, 0.5, 0.99])
    has_outliers = max(low - known.min(), known.max() - high) > high - low > 0
    return median, (low, high) if has_outliers else None

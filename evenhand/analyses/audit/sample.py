"""The audited columns as arrays, and their counts by group."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.audit.spec import AuditSpec, require_weights
from evenhand.errors import InvalidInput, listing
from evenhand.methods.metrics import scores
from evenhand.methods.metrics.counts import RATES, Codes, Flags, Floats, tally
from evenhand.methods.metrics.intervals import Proportion
from evenhand.tables import MISSING, Table

LABELS = ("prediction", "outcome")
# Products of four sums of weights must neither overflow nor vanish.
LIGHTEST, HEAVIEST = 1e-50, 1e50


@dataclass(frozen=True)
class Counts:
    """Confusion counts (..., 4): of rows, of weights and of squared weights."""

    rows: Floats
    weights: Floats
    squares: Floats

    def at(self, index: Any) -> "Counts":
        return Counts(self.rows[index], self.weights[index], self.squares[index])

    def pooled(self) -> "Counts":
        return Counts(self.rows.sum(axis=0), self.weights.sum(axis=0), self.squares.sum(axis=0))

    def proportion(self, rate: str = "selection_rate") -> Proportion:
        return Proportion.of(RATES[rate], self.weights, self.squares)


@dataclass(frozen=True)
class Sample:
    """The n rows that have every audited column. True is favorable."""

    table: Table
    decision: Flags
    """The prediction; failing that the outcome; failing that `scored_well`."""
    outcome: Flags | None
    score: Floats | None
    median: float | None
    scored_well: Flags | None
    weight: Floats | None

    def count(self, codes: Codes, groups: int, decision: Flags | None = None) -> Counts:
        """Counts (groups + 1, 4), by default of `self.decision`. MISSING codes come first."""
        decision = self.decision if decision is None else decision
        rows = (codes + 1, decision if self.outcome is None else self.outcome, decision)
        plain = tally(*rows, groups=groups + 1)
        if self.weight is None:
            return Counts(plain, plain, plain)
        return Counts(
            plain, *(tally(*rows, groups=groups + 1, weight=self.weight**p) for p in (1, 2))
        )


def read_sample(spec: AuditSpec, table: Table) -> Sample:
    columns: dict[str, NDArray[Any]] = {
        role: field.read(table)
        for role, field in (
            ("prediction", spec.prediction),
            ("outcome", spec.outcome),
            ("score", spec.score),
        )
        if field
    }
    if spec.weight:
        columns["weight"] = table.numbers(spec.weight)
    for role in columns:
        lacking = columns[role] == MISSING if role in LABELS else np.isnan(columns[role])
        if lacking.all():
            raise InvalidInput(f"No row has a value for each of {listing(columns)}.")
        if lacking.any():
            table = table.without(lacking, f"missing {role}")
            for name in columns:
                columns[name] = columns[name][~lacking]

    weight, score = columns.get("weight"), columns.get("score")
    if spec.weight:
        _check_weights(spec.weight, columns["weight"])
    favorable = {role: values == 1 for role, values in columns.items() if role in LABELS}
    median = None
    if spec.score and score is not None:
        median = scores.median(score, weight)
        favorable["score"] = score > median if spec.score.favorable == "high" else score < median
    return Sample(
        table=table,
        decision=next(iter(favorable.values())),
        outcome=favorable.get("outcome"),
        score=score,
        median=median,
        scored_well=favorable.get("score"),
        weight=weight,
    )


def _check_weights(column: str, weight: Floats) -> None:
    require_weights(column, least=weight.min(), most=weight.max())
    if len(extreme := weight[(weight > HEAVIEST) | ((weight > 0) & (weight < LIGHTEST))]):
        raise InvalidInput(
            f"Column {column!r} holds {extreme[0]:g}, and a `weight` is 0 or lies from "
            f"{LIGHTEST:g} to {HEAVIEST:g}. Rescale the column."
        )

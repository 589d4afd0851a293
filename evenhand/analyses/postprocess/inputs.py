"""From a spec and a table to the arrays and the settings of a post-processor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.postprocess.result import Baseline
from evenhand.analyses.postprocess.spec import (
    FITTED,
    MAX_COEFFICIENTS,
    MEND_GROUPS,
    PostprocessFields,
    require_few_coefficients,
    require_two_groups,
)
from evenhand.analyses.rows import UsableRows, usable_rows
from evenhand.errors import InvalidInput, listing
from evenhand.methods.arrays import Floats, require_moderate
from evenhand.methods.minimax.grouped_rows import GroupedRows
from evenhand.methods.minimax.objectives import Objective, cells_compete
from evenhand.methods.minimax.postprocessor import Band, Settings
from evenhand.methods.minimax.solver_names import Solver
from evenhand.methods.mitigation.rules import is_defined
from evenhand.plans.features import Feature
from evenhand.plans.postprocess import Method
from evenhand.tables import Groups, Table, describe_group
from evenhand.tables.fields import require_weights

# Past this many coefficients, dense Newton steps are ten times as fast as a sparse solver.
_NARROW = 30
# Groups that share coefficients each hold a square matrix of them.
_MAX_MOMENTS = 12_000_000
# Of the mean weight. A lighter row would be lost in the rounding of running sums.
_LEAST_WEIGHT = 1e-6


@dataclass(frozen=True)
class Inputs:
    """Every array has the used rows, sorted by group."""

    spec: PostprocessFields
    usable: UsableRows
    features: list[Feature]
    """With no features in the spec, the existing score alone."""
    rows: GroupedRows
    score: Floats | None
    prediction: NDArray[np.bool_] | None

    @property
    def groups(self) -> Groups:
        return self.usable.groups

    @property
    def score_sign(self) -> float:
        return float(self.spec.score.sign if self.spec.score else 1)

    @property
    def baseline(self) -> Baseline:
        spec = self.spec
        if spec.prediction:
            return "prediction"
        if spec.score and spec.score.probability and not spec.features:
            return "probability_above_half"
        return "logistic_regression"

    def rows_for(self, method: Method) -> GroupedRows:
        if method in FITTED or self.score is None:
            return self.rows
        return replace(self.rows, target=self.score)

    def settings(self, method: Method, solver: Solver | None) -> Settings:
        spec = self.spec
        existing = Settings(
            objective=None,
            sign=self.score_sign,
            tolerance=spec.tolerance,
            selection_rate=spec.selection_rate,
        )
        if method not in FITTED and spec.score:
            if method == "thresholds":
                return existing
            band = Band(self.score_sign / 2 if spec.score.probability else None, spec.band)
            return replace(existing, band=band, reference=self.groups.privileged)
        objective, shared = self._objective(method), spec.coefficients == "shared"
        if cells_compete(objective, shared=shared):
            if spec.formulation == "published" or self.width <= _NARROW:
                solver = solver or "clarabel"
            self._require_few_competing(objective)
        require_few_coefficients(self.width, solver)
        return replace(
            existing,
            objective=objective,
            shared=shared,
            solver=solver,
            reference=self.groups.reference,
            sign=self._target_sign(),
        )

    @property
    def width(self) -> int:
        return sum(max(levels, 1) for levels in self.rows.levels)

    @property
    def positives(self) -> NDArray[np.intp]:
        """Each group's favorable outcomes, (groups,)."""
        return np.array([np.count_nonzero(self.rows.favorable[s]) for s in self.rows.spans])

    def named(self, which: Sequence[bool] | NDArray[np.bool_], *, opening: bool = False) -> str:
        """The marked groups as a singular subject, with a capital if it opens a sentence."""
        names = [describe_group(self.groups.labels[code]) for code in np.flatnonzero(which)]
        words = "the group" if len(names) == 1 else "each of the groups"
        return f"{words.capitalize() if opening else words} {listing(names)}"

    def _require_few_competing(self, objective: Objective) -> None:
        most = MAX_COEFFICIENTS["clarabel"]
        if objective in ("group_mean_squared_error", "group_eighth_power_mean_error"):
            most = max(most, isqrt(_MAX_MOMENTS // self.rows.groups))
        require_few_coefficients(self.width, None, competing=most)

    def _objective(self, method: Method) -> Objective:
        if self.spec.formulation == "published":
            return "published_subgroup" if method == "subgroup" else "published_instantaneous"
        if method == "subgroup":
            return "group_mean_squared_error"
        if self.spec.period:
            return "group_period_mean_squared_error"
        target = self.rows.target
        two_valued = ((target == target.min()) | (target == target.max())).all()
        return "group_eighth_power_mean_error" if two_valued else "absolute_error"

    def _target_sign(self) -> float:
        if self.spec.target is None or self.spec.target_favorable == "high":
            return 1.0
        if self.spec.target_favorable == "low":
            return -1.0
        target, favorable = self.rows.target, self.rows.favorable
        weights = self.rows.weights
        centred = target - np.average(target, weights=weights)
        return 1.0 if np.average(centred * favorable, weights=weights) >= 0 else -1.0


def read_inputs(spec: PostprocessFields, table: Table) -> Inputs:
    if spec.weight:
        weights = table.numbers(spec.weight)
        if len(known := weights[~np.isnan(weights)]):
            require_weights(spec.weight, least=known.min(), most=known.max())
        table = table.without(weights == 0, "zero weight")
    usable = usable_rows(
        table,
        spec.sensitive,
        required={
            "outcome": spec.outcome,
            "prediction": spec.prediction,
            "target": spec.target,
            "score": spec.score,
            "weight": spec.weight,
        },
        present={"period": spec.period},
        features=spec.features,
        categorical=spec.categorical,
    )
    features, count = usable.features, len(usable.groups.labels)
    if spec.score and not features:
        features = [Feature(column=spec.score.column)]
    group = usable.groups.codes.astype(np.min_scalar_type(count))
    order = np.argsort(group, kind="stable")
    favorable = usable["outcome"] == 1
    rows = GroupedRows(
        group=group,
        groups=count,
        favorable=favorable,
        values=usable.matrix() if usable.features else usable["score"][:, None],
        levels=tuple(feature.levels for feature in features),
        target=usable["target"] if spec.target else favorable.astype(np.float64),
        period=usable.table.categories(spec.period).codes if spec.period else None,
        weights=_scaled(usable["weight"]) if spec.weight else None,
    )
    inputs = Inputs(
        spec=spec,
        usable=usable,
        features=features,
        rows=rows.take(order),
        score=usable["score"][order] if spec.score else None,
        prediction=usable["prediction"][order] == 1 if spec.prediction else None,
    )
    _require_columns(inputs)
    _require_groups(inputs)
    return inputs


def _scaled(weights: Floats) -> Floats:
    weights = weights / weights.max()
    return np.asarray((weights / weights.mean()).clip(_LEAST_WEIGHT))


def _require_columns(inputs: Inputs) -> None:
    spec, rows = inputs.spec, inputs.rows
    require_few_coefficients(inputs.width, None)
    if rows.favorable.all() or not rows.favorable.any():
        side = "favorable" if rows.favorable[0] else "unfavorable"
        raise InvalidInput(
            f"Every outcome in {spec.outcome.column!r} is {side} in the rows that are used, so "
            "there is nothing to decide. Check `outcome` and `where`."
        )
    columns = dict(zip((f.column for f in inputs.features), rows.values.T, strict=True))
    if spec.target:
        columns[spec.target] = _varying(spec.target, rows.target)
    if spec.score and inputs.score is not None:
        columns[spec.score.column] = _varying(spec.score.column, inputs.score)
    for name, values in columns.items():
        require_moderate(name, values.min(), values.max())


def _varying(name: str, values: Floats) -> Floats:
    if values.min() == values.max():
        raise InvalidInput(f"Column {name!r} is {values[0]:g} in every row, so it ranks nobody.")
    return values


def _require_groups(inputs: Inputs) -> None:
    spec, counts = inputs.spec, inputs.groups.counts
    if len(counts) == 1:
        raise InvalidInput(f"Every row that is used is in {inputs.named([True])}. Two are needed.")
    if spec.formulation == "published":
        require_two_groups([describe_group(label) for label in inputs.groups.labels])
        _ = inputs.groups.privileged  # Refuses a reference that no row has.
    if (counts == 1).any():
        raise InvalidInput(
            f"{inputs.named(counts == 1, opening=True)} has one row, too few both to fit to "
            f"and to hold out. {MEND_GROUPS}"
        )
    pairs = zip(inputs.positives, counts, strict=True)
    undefined = [not is_defined(spec.rule, hits, count - hits) for hits, count in pairs]
    if any(undefined):
        raise InvalidInput(
            f"The rule {spec.rule!r} makes error rates equal, but "
            f"{inputs.named(undefined)} has only one outcome and so lacks such a rate. "
            f"{MEND_GROUPS} Or choose another rule."
        )

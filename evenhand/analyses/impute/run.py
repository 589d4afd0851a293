"""Fit an imputer and store it as a plan."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from evenhand.analyses.features import describe_features
from evenhand.analyses.impute.columns import read_column, require_narrow
from evenhand.analyses.impute.fairness import fair_columns, fairness_notes, fairness_steps
from evenhand.analyses.impute.multiple import impute_copies
from evenhand.analyses.impute.result import FairnessStep, FilledColumn, ImputeResult
from evenhand.analyses.impute.spec import ImputeSpec, Method
from evenhand.analyses.kind import Task
from evenhand.errors import InvalidInput, listing
from evenhand.methods.arrays import Floats
from evenhand.methods.learners.encoding import MAX_LEVELS
from evenhand.methods.missing.constants import mode
from evenhand.methods.missing.regression import fit_regression
from evenhand.methods.splits import random_split
from evenhand.plans.features import Feature
from evenhand.plans.impute import ImputePlan, Observed, flag_name
from evenhand.plans.impute_models import Donors, Regressions
from evenhand.tables import MISSING, Rows, read_groups
from evenhand.tables.profile import name_key

MAX_ROWS = 50_000
MAX_CELLS = 4_000_000
# A number's commonest value is an accident if it has at most this share, or two of many rows.
THIN_MODE, MANY_ROWS = 0.01, 20

Fit = tuple[dict[str, Any], Rows, list[FilledColumn], list[FairnessStep]]
"""The plan's own fields, the rows that it learned from, the columns it fills, and the steps."""


def impute(task: Task[ImputeSpec]) -> ImputeResult:
    spec = task.spec
    if spec.method == "multiple":
        return impute_copies(task)
    fit = _fit_predictor if spec.method in ("regression", "knn") else _fit_constants
    fields, rows, columns, steps = fit(task)
    plan = ImputePlan(seed=spec.seed, id_column=spec.id_column, columns=spec.filled, **fields)
    return ImputeResult(
        rows=rows,
        notes=plan.notes,
        plan=task.outputs.plan(plan, task.table, spec.sensitive),
        method=spec.method,
        holds_rows=plan.holds_rows,
        columns=columns,
        flags=list(plan.flags.values()),
        steps=steps,
    )


def _is_rounded(task: Task[ImputeSpec], column: str) -> bool:
    """Integers past 2^53 must stay integers: as floats, the column's other cells would change."""
    found = task.table.describe(column)
    largest = max(abs(found.min or 0), abs(found.max or 0))
    return found.type == "integer" and (task.spec.whole_numbers or 2**53 <= largest < 2**63)


def _are_whole(*numbers: float) -> bool:
    return all(number % 1 == 0 and abs(number) < 2**53 for number in numbers)


def _fit_constants(task: Task[ImputeSpec]) -> Fit:
    spec = task.spec
    features = describe_features(task.table, spec.filled, spec.categorical)
    constants, columns, whole = [], [], []
    for feature in features:
        values, column = read_column(task.table, feature)
        known = values[~np.isnan(values)]
        if feature.categories:
            # The other categories are of no use to the plan, so it does not disclose them.
            column.value, column.statistic = feature.categories[int(mode(known))], "mode"
            feature.categories, constant = [column.value], 0.0
        else:
            constant, column.statistic = _typical(known, spec.method)
            is_rounded = _is_rounded(task, feature.column)
            constant = round(constant) if is_rounded else constant
            column.value = task.table.spell(feature.column, constant) if column.dated else constant
            whole += [feature.column] * (is_rounded or _are_whole(constant))
        constants.append(constant)
        columns.append(column)
    notes = ["Every group gets the same value: the sensitive attribute is not used."]
    notes += ["So `fairness` has nothing to move."] * bool(spec.fairness)
    fields = {
        "features": features,
        "whole": whole,
        "notes": notes if spec.sensitive else [],
        "flagged": _flagged(task, columns) if spec.method == "indicator" else [],
        "imputer": {"method": spec.method, "values": constants},
    }
    return fields, task.table.rows, columns, []


def _flagged(task: Task[ImputeSpec], columns: list[FilledColumn]) -> list[str]:
    """The columns with holes, or all that the spec names."""
    flagged = [each.column for each in columns if each.missing or task.spec.columns]
    present = set(map(name_key, task.table.names))
    if taken := [flag for flag in map(flag_name, flagged) if name_key(flag) in present]:
        raise InvalidInput(
            f"`indicator` would add {listing(taken)}, which the data has. Rename it."
        )
    return flagged


def _typical(known: Floats, method: Method) -> tuple[float, Literal["mode", "median", "mean"]]:
    """The one number that fills a column, and which statistic it is."""
    if method == "mean" and not Observed.of(known).two_valued:
        mean = float(known.mean())
        short = float(f"{mean:.12g}")
        return short if math.isclose(mean, short, rel_tol=1e-14) else mean, "mean"
    commonest = mode(known)
    is_thin = np.sum(known == commonest) <= max(THIN_MODE * len(known), 2)
    if method == "auto" and is_thin and len(known) >= MANY_ROWS:
        return float(np.quantile(known, 0.5, method="lower")), "median"
    return commonest, "mode"


def _fit_predictor(task: Task[ImputeSpec]) -> Fit:
    spec, table = task.spec, task.table
    features = describe_features(table, spec.features, spec.categorical)
    groups = read_groups(table, spec.sensitive) if spec.sensitive else None
    levels = [feature.levels for feature in features] + ([len(groups.labels)] if groups else [])
    if spec.method == "regression":
        require_narrow(levels, spec.method)

    # In random order: of donors equally near the earlier is taken, and a file may be sorted.
    sampled, _ = random_split(table.height, min(MAX_ROWS, MAX_CELLS // len(levels)), task.random(0))
    matrix, columns, observed = [], {}, {}
    for feature in features:
        values, columns[feature.column] = read_column(task.table, feature)
        if feature.column in spec.filled and not feature.levels:
            observed[feature.column] = Observed.of(values)
        matrix.append(values[sampled])
        if np.isnan(matrix[-1]).all():
            raise InvalidInput(f"Column {feature.column!r} has too few values to learn from.")
    if groups:
        matrix.append(np.where(groups.codes == MISSING, np.nan, groups.codes)[sampled])
    training = np.column_stack(matrix)

    targets = [spec.features.index(name) for name in spec.filled]

    def fit(rows: Floats) -> Donors | Regressions:
        if spec.method == "knn":
            return Donors.of(rows, spec.k)
        return Regressions.of(fit_regression(rows, levels, targets=targets))

    imputer, fair = fit(training), []
    if groups and spec.fairness:
        found = fair_columns(
            training,
            dict(zip(spec.filled, targets, strict=True)),
            levels,
            observed,
            groups.labels,
            fill=imputer.filler(levels, targets),
            refit=lambda rows: fit(rows).filler(levels, targets),
            rng=task.random(1),
        )
        fair = list(found)
    fields = {
        "features": features,
        "observed": observed,
        "whole": [
            name
            for name, seen in observed.items()
            if _is_rounded(task, name) or (seen.two_valued and _are_whole(seen.low, seen.high))
        ],
        "partition": groups.partition if groups else None,
        "notes": [*_notes(spec, features, training, table.height), *fairness_notes(fair)],
        "imputer": imputer,
        "fairness": spec.fairness,
        "transports": {column.name: column.transport() for column in fair},
    }
    left_out = np.bincount(sampled, minlength=table.height) == 0
    rows = table.without(left_out, "not sampled").rows
    steps = fairness_steps(fair, spec.fairness, task.random(2)) if fair else []
    return fields, rows, [columns[name] for name in spec.filled], steps


def _notes(spec: ImputeSpec, features: list[Feature], training: Floats, rows: int) -> Iterator[str]:
    if len(training) < rows:
        yield f"The plan was fitted on a random {len(training):,} of the {rows:,} rows."
    if spec.method == "knn":
        yield (
            f"This plan holds {len(training):,} training rows, and so does any export of it. "
            "Their dataset cannot be deleted until the plan is."
        )
        donors = dict(zip(spec.features, (~np.isnan(training)).sum(axis=0), strict=False))
        if few := [name for name in spec.filled if donors[name] < spec.k]:
            yield f"Fewer than {spec.k} donors have {listing(few)}, so all are used."
    else:
        if wide := [feature.column for feature in features if feature.levels > MAX_LEVELS]:
            yield (
                f"Only the {MAX_LEVELS} commonest values of {listing(wide)} are told apart or "
                "filled."
            )
        if numbers := [f.column for f in features if not f.levels and f.column in spec.filled]:
            yield (
                f"The plan, and any export of it, holds the least and the greatest value of "
                f"{listing(numbers)}, to keep its fills between them."
            )
    if spec.sensitive:
        yield (
            "The plan reads the sensitive attribute when it fills a hole. "
            "Some laws forbid that in a decision."
        )

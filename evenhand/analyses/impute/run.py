"""Fit an imputer and store it as a plan."""

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.features import describe_features
from evenhand.analyses.impute.result import FilledColumn, ImputeResult
from evenhand.analyses.impute.spec import ImputeSpec
from evenhand.analyses.kind import Task
from evenhand.errors import InvalidInput, listing
from evenhand.methods.missing.constants import fit_constants
from evenhand.methods.missing.indicators import MAX_LEVELS
from evenhand.methods.missing.regression import fit_regression
from evenhand.plans.features import Feature
from evenhand.plans.impute import ImputePlan
from evenhand.plans.impute_models import MAX_TERMS, Constants, Donors, Regressions
from evenhand.tables import MISSING, Rows, read_groups

MAX_ROWS = 50_000
MAX_CELLS = 4_000_000
THIN_MODE = 0.01


def impute(task: Task[ImputeSpec]) -> ImputeResult:
    if task.spec.method in ("mode", "mean"):
        plan, rows, columns = _fit_constants(task, average=task.spec.method == "mean")
    else:
        plan, rows, columns = _fit_predictor(task)
    return ImputeResult(
        rows=rows,
        notes=plan.notes,
        plan=task.outputs.plan(plan),
        method=task.spec.method,
        holds_rows=plan.holds_rows,
        columns=columns,
    )


def _read(task: Task[ImputeSpec], feature: Feature) -> tuple[NDArray[np.float64], FilledColumn]:
    values = feature.read(task.table)
    missing = int(np.isnan(values).sum())
    if missing == len(values):
        raise InvalidInput(f"Column {feature.column!r} has no values in the rows that are used.")
    return values, FilledColumn(
        column=feature.column, categorical=feature.levels > 0, missing=missing
    )


def _rounded(task: Task[ImputeSpec], column: FilledColumn) -> bool:
    if column.categorical or not task.spec.whole_numbers:
        return False
    return task.table.describe(column.column).type == "integer"


def _fit_constants(
    task: Task[ImputeSpec], *, average: bool
) -> tuple[ImputePlan, Rows, list[FilledColumn]]:
    spec = task.spec
    features = describe_features(task.table, spec.filled, spec.categorical)
    constants, columns, whole, thin = [], [], [], []
    for feature in features:
        values, column = _read(task, feature)
        constant = float(fit_constants(values[:, None], [feature.levels], average=average)[0])
        if feature.categories:
            # The other categories are of no use to the plan, so it does not disclose them.
            column.value = feature.categories[int(constant)]
            feature.categories, constant = [column.value], 0
        else:
            column.value = constant = round(constant) if _rounded(task, column) else constant
            if constant % 1 == 0 and abs(constant) < 2**53:
                whole.append(feature.column)
            if not average and (values == constant).sum() <= THIN_MODE * (
                len(values) - column.missing
            ):
                thin.append(feature.column)
        constants.append(constant)
        columns.append(column)
    notes = []
    if spec.sensitive:
        notes.append("Every group gets the same value: the sensitive attribute is not used.")
    if thin:
        notes.append(
            f"No value of {listing(thin)} has over {THIN_MODE:.0%} of the rows, so the mode says "
            "little. The mean, regression or nearest neighbours suit such numbers better."
        )
    plan = ImputePlan(
        seed=spec.seed,
        id_column=spec.id_column,
        notes=notes,
        features=features,
        columns=spec.filled,
        whole=whole,
        imputer=Constants(method="mean" if average else "mode", values=constants),
    )
    return plan, task.table.rows, columns


def _fit_predictor(task: Task[ImputeSpec]) -> tuple[ImputePlan, Rows, list[FilledColumn]]:
    spec, table = task.spec, task.table
    features = describe_features(table, spec.features, spec.categorical)
    groups = read_groups(table, spec.sensitive) if spec.sensitive else None
    levels = [feature.levels for feature in features] + ([len(groups.labels)] if groups else [])
    if spec.method == "regression":
        _require_narrow(levels)

    most = min(MAX_ROWS, MAX_CELLS // len(levels))
    # In random order: of donors equally near the earlier is taken, and a file may be sorted.
    sampled = task.random(0).permutation(table.height)[:most]
    matrix, columns = [], {}
    for feature in features:
        values, columns[feature.column] = _read(task, feature)
        matrix.append(values[sampled])
        if np.isnan(matrix[-1]).all():
            raise InvalidInput(f"Column {feature.column!r} has too few values to learn from.")
    if groups:
        matrix.append(np.where(groups.codes == MISSING, np.nan, groups.codes)[sampled])
    training = np.column_stack(matrix)

    imputer: Donors | Regressions
    if spec.method == "knn":
        imputer = Donors.of(training, spec.k)
    else:
        targets = [spec.features.index(name) for name in spec.filled]
        imputer = Regressions.of(fit_regression(training, levels, targets=targets))
    plan = ImputePlan(
        seed=spec.seed,
        id_column=spec.id_column,
        notes=_notes(spec, features, training, table.height),
        features=features,
        columns=spec.filled,
        whole=[name for name in spec.filled if _rounded(task, columns[name])],
        partition=groups.partition if groups else None,
        imputer=imputer,
    )
    left_out = np.bincount(sampled, minlength=table.height) == 0
    return plan, table.without(left_out, "not sampled").rows, [columns[n] for n in spec.filled]


def _require_narrow(levels: list[int]) -> None:
    terms = sum(min(count, MAX_LEVELS) or 1 for count in levels)
    if terms > MAX_TERMS:
        raise InvalidInput(
            f"The features make {terms:,} terms, one for each number and each category's level, "
            f"and `regression` takes {MAX_TERMS:,}. Name fewer features, or use `knn`."
        )


def _notes(
    spec: ImputeSpec, features: list[Feature], training: NDArray[np.float64], rows: int
) -> list[str]:
    notes = []
    if len(training) < rows:
        notes.append(f"The plan was fitted on a random {len(training):,} of the {rows:,} rows.")
    if spec.method == "knn":
        notes.append(
            f"This plan holds {len(training):,} training rows, and so does any export of it. "
            "Their dataset cannot be deleted until the plan is."
        )
        donors = dict(zip(spec.features, (~np.isnan(training)).sum(axis=0), strict=False))
        if few := [name for name in spec.filled if donors[name] < spec.k]:
            notes.append(f"Fewer than {spec.k} donors have {listing(few)}, so all are used.")
    elif wide := [feature.column for feature in features if feature.levels > MAX_LEVELS]:
        notes.append(
            f"Only the {MAX_LEVELS} commonest values of {listing(wide)} are told apart or filled."
        )
    if spec.sensitive:
        notes.append(
            "The plan reads the sensitive attribute when it fills a hole. "
            "Some laws forbid that in a decision."
        )
    return notes

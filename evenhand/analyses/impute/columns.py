"""The columns that an imputer learns from."""

import numpy as np

from evenhand.analyses.impute.result import FilledColumn
from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Floats
from evenhand.methods.learners.encoding import MAX_LEVELS
from evenhand.plans.features import Feature
from evenhand.plans.impute_models import MAX_TERMS
from evenhand.tables import Table


def read_column(table: Table, feature: Feature) -> tuple[Floats, FilledColumn]:
    values = feature.read(table)
    missing = int(np.count_nonzero(np.isnan(values)))
    if missing == len(values):
        raise InvalidInput(f"Column {feature.column!r} has no values in the rows that are used.")
    dated = not feature.levels and table.describe(feature.column).type == "date"
    return values, FilledColumn(
        column=feature.column, categorical=feature.levels > 0, dated=dated, missing=missing
    )


def require_narrow(levels: list[int], method: str) -> None:
    terms = sum(min(count, MAX_LEVELS) or 1 for count in levels)
    if terms > MAX_TERMS:
        raise InvalidInput(
            f"The features make {terms:,} terms, one for each number and each category's level, "
            f"and `{method}` takes {MAX_TERMS:,}. Name fewer features, or use `knn`."
        )

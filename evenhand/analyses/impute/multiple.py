"""Several completed copies of a table, one under the other, for an audit to pool."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evenhand.analyses.features import describe_features
from evenhand.analyses.impute.columns import read_column, require_narrow
from evenhand.analyses.impute.result import ImputeResult
from evenhand.analyses.impute.spec import ImputeSpec
from evenhand.analyses.kind import Task
from evenhand.errors import InvalidInput, listing
from evenhand.methods.arrays import Floats
from evenhand.methods.learners.encoding import MAX_LEVELS
from evenhand.methods.missing.copies import MIN_OBSERVED, GroupedImputer
from evenhand.plans.features import Feature
from evenhand.tables import MISSING, Groups, Table, describe_group, read_groups
from evenhand.tables.copies import COPY_COLUMN


def impute_copies(task: Task[ImputeSpec]) -> ImputeResult:
    spec, table = task.spec, task.table
    spec.require_room(table.height)
    features = describe_features(table, spec.modelled, spec.categorical)
    read, columns = zip(*(read_column(table, feature) for feature in features), strict=True)
    values, levels = np.column_stack(read), [feature.levels for feature in features]
    if spec.outcome and (outcome := spec.outcome.read(table)).min() != MISSING:
        # No hole, though perhaps a blank that the label gives a meaning to.
        values[:, -1], levels[-1], columns[-1].missing = outcome, 2, 0
    filled = [place for place, name in enumerate(spec.modelled) if name in spec.filled]
    if not (holed := [place for place in filled if columns[place].missing]):
        raise InvalidInput(f"There is no hole in {listing(spec.filled)}, so nothing to draw.")
    require_narrow(levels, spec.method)
    if wide := [features[place].column for place in holed if levels[place] > MAX_LEVELS]:
        raise InvalidInput(
            f"Draws come from at most {MAX_LEVELS} values of a category, and {listing(wide)} has "
            "more. Merge its values, or leave it out of `columns`."
        )
    groups = read_groups(table, spec.sensitive, unknown_as_group=True)
    imputer = GroupedImputer(values, levels, groups.codes)

    kept = {*spec.modelled, *groups.columns, spec.id_column}
    frame = pl.DataFrame([table.cells(name) for name in table.names if name in kept])

    def copies() -> Iterator[pl.DataFrame]:
        for number in range(spec.imputations):
            drawn = np.where(np.isnan(values), imputer.draw(task.random(number)), np.nan)
            yield frame.with_columns(
                *(_written(table, features[place], drawn[:, place]) for place in holed),
                pl.lit(number + 1, pl.Int32).alias(COPY_COLUMN),
            )

    return ImputeResult(
        rows=table.rows,
        notes=list(_notes(spec, groups, imputer, holed, [n for n in table.names if n not in kept])),
        dataset=task.outputs.rows(
            copies(), name=spec.name or "completed copies", notation=table.notation
        ),
        method=spec.method,
        holds_rows=False,
        columns=[columns[place] for place in filled],
    )


def _written(table: Table, feature: Feature, drawn: Floats) -> pl.Series:
    if feature.categories:
        codes = np.nan_to_num(drawn, nan=MISSING).astype(np.intp)
        return table.write_categories(feature.column, codes, feature.categories)
    whole = table.describe(feature.column).type == "integer"
    return table.write_numbers(feature.column, drawn, whole=whole, exact=True)


def _notes(
    spec: ImputeSpec, groups: Groups, imputer: GroupedImputer, holed: list[int], dropped: list[str]
) -> Iterator[str]:
    names = np.array([describe_group(label) for label in groups.labels], dtype=object)
    if dropped:
        yield (
            f"The copies leave out {listing(dropped)}. The draws took no account of them, so an "
            "audit would understate how they go with a filled column. To keep one, such as the "
            "decision to audit, add it to `features`."
        )
    for place in holed:
        if len(left := names[imputer.undrawn[:, place]]):
            yield (
                f"The holes in {spec.modelled[place]!r} stay for {listing(left)}. A group needs "
                f"{MIN_OBSERVED} values of its own, and to be among the {MAX_LEVELS} largest, or "
                "its draws would only repeat those of other groups."
            )
    if len(sharing := names[~imputer.apart]) and len(names) > 1:
        yield (
            f"Too few rows for a model of their own: {listing(sharing)}. Each keeps its own level, "
            "and takes from all rows how the columns go together."
        )

"""What a user should know of a repair, in words."""

import numpy as np

from evenhand.analyses.repair.research import Research
from evenhand.analyses.repair.result import Cell, FeatureSettings
from evenhand.errors import listing
from evenhand.methods.transport.cells import MIN_CELL_ROWS
from evenhand.plans.repair import RepairPlan
from evenhand.tables import Table, describe_group


def describe_cells(research: Research) -> list[Cell]:
    counts = _counts(research, np.ones(len(research.rows), np.bool_))
    borrowed = (counts < MIN_CELL_ROWS) & (counts < counts.sum(axis=0))
    return [
        Cell(group=group, stratum=stratum, rows=int(counts[u, s]), borrowed=bool(borrowed[u, s]))
        for u, stratum in enumerate(research.strata.labels)
        for s, group in enumerate(research.groups.labels)
    ]


def plan_notes(plan: RepairPlan) -> list[str]:
    sensitive = listing(attribute.column for attribute in plan.groups.attributes)
    notes = [
        f"This plan needs each person's {sensitive} at decision time, and changes their features "
        "by it. Some laws forbid that, among them US law on hiring."
    ]
    if plan.holds_rows:
        numbers = listing(feature.column for feature in plan.features if not feature.levels)
        notes.append(
            f"This plan holds exact values of {numbers} from its research rows, by group. Treat "
            "it, and its export, as you would the data."
        )
    if plan.ranking:
        notes.append(
            "This plan ranks each person within their group by a score of the outcome, and moves "
            "the other groups to the largest one's people of like rank. So the smaller groups' "
            "features bear nearly all the change."
        )
    return notes


def fit_notes(research: Research, table: Table, id_column: str | None) -> list[str]:
    notes = _thin_cells(research) + _missing_values(research)
    for partition, kind in ((research.groups, "group"), (research.strata, "stratum")):
        labelled = zip(partition.labels, partition.counts, strict=True)
        if unknown := sum(int(count) for label, count in labelled if None in label):
            notes.append(
                f"Rows with no value in {listing(partition.columns)} ({unknown:,} of them) were "
                f"repaired as a {kind} of their own."
            )
    if id_column is not None:
        ids = table.describe(id_column)
        # The count of distinct values is an estimate past a million, and a few repeats do no harm.
        if ids.missing or ids.distinct < 0.99 * table.rows.total:
            notes.append(
                f"Column {id_column!r} has {ids.distinct:,} distinct ids in {table.rows.total:,} "
                "rows. Rows that share an id share their random draws, which weakens the repair, "
                "and a batch with a missing id is refused."
            )
    return notes


def shrinkage_notes(settings: list[FeatureSettings]) -> list[str]:
    notes = []
    if alone := [each.column for each in settings if each.share == 0]:
        notes.append(
            f"The plan found no difference between the groups in {listing(alone)} beyond chance, "
            "so it does not repair that. More rows may show one."
        )
    if partly := [each.column for each in settings if 0 < each.share < 0.95]:
        notes.append(
            f"The plan repairs {listing(partly)} in only some of the rows, since in some groups or "
            "strata the evidence of a difference is weak. More rows may allow more."
        )
    return notes


def _counts(research: Research, rows: np.ndarray) -> np.ndarray:
    """(strata, groups)"""
    strata, groups = research.shape
    cells = research.rows.cells(groups)[rows]
    return np.bincount(cells, minlength=strata * groups).reshape(strata, groups)


def _thin_cells(research: Research) -> list[str]:
    """A cell can be thin in one feature alone, through missing values."""
    counts = np.array([_counts(research, ~np.isnan(v)) for v in research.rows.columns])
    totals = counts.sum(axis=1, keepdims=True)
    groups = [describe_group(group) for group in research.groups.labels]
    strata = [describe_group(stratum) for stratum in research.strata.labels]
    notes = []
    borrowing = ((counts < MIN_CELL_ROWS) & (counts < totals)).any(axis=0)
    if borrowing.any():
        names = [f"{groups[s]} in {strata[u]}" for u, s in np.argwhere(borrowing)]
        notes.append(
            f"These cells are thin, with under {MIN_CELL_ROWS} rows, and borrow their group's rows "
            f"from the other strata, unless their own speak against it: {listing(names)}."
        )
    fewest = totals.min(axis=(0, 1))
    if (small := np.flatnonzero(fewest < MIN_CELL_ROWS)).size:
        names = [f"{groups[s]} ({fewest[s]})" for s in small]
        notes.append(
            f"These groups are thin, with under {MIN_CELL_ROWS} rows in all, so their repair is "
            f"rough: {listing(names)}. Add rows, or merge groups with `rest`."
        )
    return notes


def _missing_values(research: Research) -> list[str]:
    pairs = zip(research.features, research.rows.columns, strict=True)
    if holed := [feature.column for feature, values in pairs if np.isnan(values).any()]:
        return [
            f"Missing values in {listing(holed)} stay missing. If some groups have more of them, "
            "they still reveal the group, and recoverability counts that."
        ]
    return []

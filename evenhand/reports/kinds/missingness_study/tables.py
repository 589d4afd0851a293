"""A missing-data study's tables."""

from collections.abc import Iterator
from functools import partial

from evenhand.analyses.missingness_study.result import Cell as StudyCell
from evenhand.analyses.missingness_study.result import Shift
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.reports import summaries
from evenhand.reports.kinds.missingness_study.names import (
    OPPORTUNITY,
    PARITY,
    abbreviation,
    at_baseline,
    fit_cells,
    scenario_cells,
)
from evenhand.reports.kinds.missingness_study.reading import Reading, after, lost_share, move_of
from evenhand.reports.metrics import METRICS
from evenhand.reports.numbers import decimal, p_value, percent, signed
from evenhand.reports.tables import Cell, LazyRows, Table
from evenhand.reports.wording import capital, level, quoted
from evenhand.tables import describe_group

SHOWN = (PARITY, OPPORTUNITY, "accuracy", "mcc")


def _shift(spec: MissingnessStudySpec, each: Shift) -> dict[str, Cell]:
    metric = METRICS[each.metric]
    return {
        "Metric": metric.name + (f", {quoted(each.group)}" if each.group else ""),
        **fit_cells(spec, each),
        "Test rows": each.test_set,
        f"With {at_baseline(spec)}": metric.style(each.baseline),
        "With holes filled" if spec.observed else "With holes": metric.style(after(each)),
        "Shift": metric.shift(each.shift),
        "Adjusted p": p_value(each.p_adjusted),
        "Effect": capital(move_of(each)),
    }


def tables(reading: Reading) -> Iterator[Table]:
    spec, result, group, cited = reading.spec, reading.result, reading.group, reading.cited
    yield Table(
        "Shifts that chance does not explain",
        LazyRows(
            [*cited, *(each for each in result.shifts if each not in cited)], partial(_shift, spec)
        ),
        f"Those of the finding come first, then the clearest, allowing for all "
        f"{result.comparisons:,} comparisons. A difference is the group’s figure minus that of "
        f"{quoted(result.reference)}. Under each shift is its {level(spec.confidence)} interval.",
        most=25,
    )

    def rank(cell: StudyCell) -> tuple[int, ...]:
        """What the finding cites comes first, since the page shows only the first rows."""
        is_later = cell is not reading.widest and cell.group != group
        return (
            is_later,
            cell.model != reading.baseline.model,
            cell is not reading.widest,
            spec.models.index(cell.model),
            spec.mitigations.index(cell.mitigation),
        )

    # Sorting is stable, so each model's cells stay in order.
    cells = sorted(result.cells, key=rank)
    several = any(cell.group != group for cell in cells)

    def names(cell: StudyCell) -> dict[str, Cell]:
        whose: dict[str, Cell] = {"Group": describe_group(cell.group)} if several else {}
        return whose | {**fit_cells(spec, cell), "Test rows": cell.test_set}

    def means(cell: StudyCell) -> dict[str, Cell]:
        figures = {
            METRICS[m].name: summaries.mean(cell.metrics[m], METRICS[m].style) for m in SHOWN
        }
        if result.version > 1:
            figures["Selected"] = percent(cell.selection_rate)
        return {**names(cell), **figures}

    def in_full(item: tuple[StudyCell, str]) -> dict[str, Cell]:
        cell, metric = item
        return {**names(cell), "Metric": metric, **summaries.in_full(cell.metrics[metric])}

    yield Table(
        "Means over the repetitions",
        LazyRows(cells, means),
        f"A difference is the figure of {'the group' if several else quoted(group)} minus that of "
        f"{quoted(result.reference)}. "
        "The treatment “listwise” drops the rows with holes, and “knn” fills them from neighbours.",
        most=100,
    )
    losses = sorted(result.groups, key=lambda each: each not in (reading.uneven_losses or ()))
    yield Table(
        "Rows of each group",
        [
            {
                "Group": describe_group(each.group),
                "Used" if spec.observed else "Complete": each.used,
                "Left out": each.left_out,
                "Share left out": percent(lost_share(each)),
            }
            for each in losses
        ],
        "Rows are left out if they lack the outcome, or a feature that is not among `columns`."
        if spec.observed
        else "Rows that lack the outcome or a feature are left out before any hole is made.",
        most=20,
    )
    drawn = (group, result.reference)
    yield Table(
        "Rows that have a hole" if spec.observed else "Rows that got a hole",
        [
            {
                "Group": describe_group(each.group),
                "Mechanism": abbreviation(each.mechanism),
                "Aim": each.proportion and percent(each.proportion),
                "Achieved": percent(each.rate.value if spec.observed else each.rate),
            }
            for each in sorted(result.missing_rates, key=lambda each: each.group not in drawn)
        ],
        most=20,
    )
    yield Table(
        "Imputation error",
        [
            {
                "Group": describe_group(each.group),
                **scenario_cells(spec, each),
                "Error (MSIE)": decimal(each.msie),
                "Minus the reference’s (IAPD)": None
                if each.group == result.reference
                else signed(each.iapd),
            }
            for each in sorted(result.imputation_errors, key=lambda each: each.group not in drawn)
        ],
        "The mean squared error of the filled values: in standard deviations for a number, and 0 "
        "or 1 for a category.",
        most=30,
    )
    yield Table(
        "Runs that gave no model",
        [
            {**fit_cells(spec, each), "Runs": each.repetitions, "Why": each.reason}
            for each in sorted(result.undefined, key=lambda each: -each.repetitions)
        ],
        most=20,
    )
    yield Table(
        "Every summary",
        LazyRows([(cell, metric) for cell in cells for metric in sorted(cell.metrics)], in_full),
        most=0,
    )
    yield Table(
        "Distributions",
        [
            {
                "Column": column.column,
                **scenario_cells(spec, each),
                "Bin": name,
                "Share before": before,
                "Share after": after,
            }
            for column in result.distributions
            for each in column.after
            for name, before, after in zip(column.bins, column.before, each.shares, strict=True)
        ],
        most=0,
    )

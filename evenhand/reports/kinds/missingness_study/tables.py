"""A missing-data study's tables."""

from collections.abc import Iterator

from evenhand.analyses.missingness_study.result import Cell as StudyCell
from evenhand.analyses.missingness_study.result import MissingnessStudyResult, Scenario
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.reports import summaries
from evenhand.reports.kinds.missingness_study.names import METRICS, OPPORTUNITY, PARITY, holes
from evenhand.reports.numbers import decimal, p_value, percent, signed
from evenhand.reports.tables import Cell, LazyRows, Table
from evenhand.reports.wording import level, quoted
from evenhand.tables import Group, describe_group

SHOWN = ("accuracy", "mcc", PARITY, OPPORTUNITY)


def _named(scenario: Scenario) -> dict[str, Cell]:
    return {"Holes": holes(scenario), "Treatment": scenario.treatment or ""}


def tables(
    spec: MissingnessStudySpec, result: MissingnessStudyResult, group: Group
) -> Iterator[Table]:
    yield Table(
        "Shifts that chance does not explain",
        [
            {
                "Metric": METRICS[each.metric][0]
                + (f", {quoted(each.group)}" if each.group else ""),
                "Model": each.model,
                **_named(each),
                "Test rows": each.test_set,
                "With no holes": METRICS[each.metric][1](each.baseline),
                "Shift": METRICS[each.metric][2](each.shift),
                "Adjusted p": p_value(each.p_adjusted),
            }
            for each in result.shifts
        ],
        f"The clearest first, allowing for all {result.comparisons:,} comparisons. A difference is "
        f"the group’s figure minus that of {quoted(result.reference)}. Under each shift is its "
        f"{level(spec.confidence)} interval.",
        most=25,
    )
    # Sorting is stable, so the drawn group comes first and each model's cells stay in order.
    cells = sorted(
        result.cells, key=lambda cell: (cell.group != group, spec.models.index(cell.model))
    )
    several = cells[-1].group != group

    def names(cell: StudyCell) -> dict[str, Cell]:
        whose: dict[str, Cell] = {"Group": describe_group(cell.group)} if several else {}
        return whose | {"Model": cell.model, **_named(cell), "Test rows": cell.test_set}

    def means(cell: StudyCell) -> dict[str, Cell]:
        figures = {METRICS[m][0]: summaries.mean(cell.metrics[m], METRICS[m][1]) for m in SHOWN}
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
    yield Table(
        "Rows that got a hole",
        [
            {
                "Group": describe_group(each.group),
                "Mechanism": each.mechanism.upper(),
                "Aim": percent(each.proportion),
                "Achieved": percent(each.rate),
            }
            for each in result.missing_rates
        ],
        most=20,
    )
    yield Table(
        "Imputation error",
        [
            {
                "Group": describe_group(each.group),
                **_named(each),
                "Error (MSIE)": decimal(each.msie),
                "Minus the reference’s (IAPD)": None
                if each.group == result.reference
                else signed(each.iapd),
            }
            for each in result.imputation_errors
        ],
        "The mean squared error of the filled values: in standard deviations for a number, and 0 "
        "or 1 for a category.",
        most=30,
    )
    yield Table(
        "Runs that gave no model",
        [
            {"Model": each.model, **_named(each), "Runs": each.repetitions, "Why": each.reason}
            for each in result.undefined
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
                **_named(each),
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

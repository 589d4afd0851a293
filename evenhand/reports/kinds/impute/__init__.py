"""The report of an imputer."""

from collections.abc import Iterator

from evenhand.analyses.impute.result import FilledColumn, ImputeResult
from evenhand.analyses.impute.spec import ImputeSpec
from evenhand.reports.charts import Chart, Row, Rows, foremost
from evenhand.reports.kinds.impute.fairness import Steps
from evenhand.reports.numbers import percent
from evenhand.reports.report import Report
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import columns_of, left_to_tables
from evenhand.tables.copies import COPY_COLUMN
from evenhand.words import counted, series

METHODS = {
    "auto": "the column’s commonest value",
    "mode": "the column’s commonest value",
    "mean": "the column’s mean or, for a category, its commonest value",
    "indicator": "the column’s commonest value",
    "multiple": "in each copy a value drawn from a model of the other columns and the group",
    "regression": "a prediction from the row’s other columns",
    "knn": "the mean or the majority of the {k} most similar training rows",
}


def report(spec: ImputeSpec, result: ImputeResult) -> Report:
    used = _counted_rows(result)
    drawn = foremost(result.columns, lambda column: column.missing)
    rows: list[dict[str, Cell]] = [
        {
            "Column": column.column,
            "Type": "category" if column.categorical else "date" if column.dated else "number",
            "Holes": column.missing,
            "Share of rows": percent(column.missing / used),
        }
        | _constant(column)
        for column in result.columns
    ]
    steps = Steps(result, spec.fairness) if result.steps else None
    made = f"{spec.imputations} completed copies" if result.dataset else "A plan"
    return Report(
        title="Multiple imputation" if result.dataset else "Imputation plan",
        subject=f"{made} for the missing values of {series(spec.filled, most=7)}.",
        headline=_headline(spec, result),
        finding=[*_finding(spec, result), *(steps.finding() if steps else ())],
        charts=[
            *(steps.charts() if steps else ()),
            Chart(
                "Holes in the data",
                "The share of rows that lack each column."
                + left_to_tables(len(drawn), len(result.columns), "columns with most holes"),
                [Rows("", [Row.of(each.column, percent(each.missing / used)) for each in drawn])],
            ),
        ],
        tables=[Table("Columns", rows), *(steps.tables() if steps else ())],
        made=[("Plan made", result.plan), ("Dataset made", result.dataset)],
    )


def _headline(spec: ImputeSpec, result: ImputeResult) -> str:
    if result.dataset:
        return f"{spec.imputations} completed copies, for an audit to pool"
    filled = f"The plan fills the holes in {counted(len(result.columns), 'column')}"
    return filled + f", with fairness at {spec.fairness:g}" * bool(result.steps)


def _constant(column: FilledColumn) -> dict[str, Cell]:
    cells: dict[str, Cell] = {"Filled with": column.value, "Statistic": column.statistic}
    return {heading: cell for heading, cell in cells.items() if cell is not None}


def _counted_rows(result: ImputeResult) -> int:
    """Holes are counted in all the rows, even where the plan learned from a sample."""
    return result.rows.used + result.rows.excluded.get("not sampled", 0)


def _exceptions(result: ImputeResult) -> Iterator[str]:
    if result.method in ("regression", "knn"):
        if result.version > 1 and not all(column.categorical for column in result.columns):
            yield (
                "A number or a date stays within the range of the training rows, and a column of "
                "two values gets one of them."
            )
        return
    if result.flags:
        yield f"The plan adds {series(result.flags, most=7)}: 1 where there was a hole, and else 0."
    if medians := [c.column for c in result.columns if c.statistic == "median"]:
        yield f"No value of {series(medians)} is common, so the median is used there."
    pairs = [c.column for c in result.columns if c.statistic == "mode" and not c.categorical]
    if pairs and result.method == "mean":
        verb = "get" if pairs[1:] else "gets"
        yield f"With at most two values, {series(pairs)} {verb} the commoner."


def _finding(spec: ImputeSpec, result: ImputeResult) -> Iterator[str]:
    method = f"Each hole gets {METHODS[result.method].format(k=spec.k)}."
    text = " ".join([method, *_exceptions(result), "Values that are there never change."])
    if spec.sensitive and result.method in ("regression", "knn"):
        text += f" The plan also reads {columns_of(spec.sensitive)}, so batches must have that."
    yield text
    most = max(result.columns, key=lambda column: column.missing)
    holes = "had no holes in these columns"
    if most.missing:
        total = counted(sum(column.missing for column in result.columns), "hole")
        share = percent(most.missing / _counted_rows(result))
        holes = f"had {total}; {most.column} had the most, in {share} of rows"
    unmeasured = " How near the filled values come to the truth was not measured."
    yield f"The data {holes}.{unmeasured * (not result.steps)}"
    if result.dataset:
        yield (
            f"The copies stand one under the other, numbered in {COPY_COLUMN}. Audit them as they "
            "are. Keep that column, or each person will be taken for several."
        )
    if result.holds_rows:
        yield "The plan holds training rows. Guard it, and any export of it, as you would the data."

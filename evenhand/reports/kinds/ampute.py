"""The report of holes that were made on purpose."""

from collections.abc import Iterator

from evenhand.analyses.ampute.result import Achieved, AmputeResult
from evenhand.analyses.ampute.spec import AmputeSpec
from evenhand.reports.charts import Chart, Guide, Row, Rows, foremost
from evenhand.reports.numbers import percent
from evenhand.reports.report import Report
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import columns_of, left_to_tables, level, quoted
from evenhand.tables import describe_group
from evenhand.words import counted, series

MAX_COLUMNS = 6


def report(spec: AmputeSpec, result: AmputeResult) -> Report:
    rows = f"the {counted(result.rows.used, 'usable row')}" if result.rows.unusable else "rows"
    return Report(
        title="Holes made on purpose",
        subject=f"A copy of the data with values taken out of {series(spec.columns, most=7)}.",
        headline=f"{percent(result.rate)} of {rows} got a hole",
        finding=list(_finding(spec, result)),
        charts=list(_charts(spec, result)),
        tables=list(_tables(result)),
        made=[("Dataset made", result.dataset)],
    )


def _finding(spec: AmputeSpec, result: AmputeResult) -> Iterator[str]:
    risk = {
        "mcar": "be the same for every row",
        "mar": f"depend on {columns_of(spec.sensitive)}",
        "mnar": "depend on the value that is lost",
        "mixed": f"depend on nothing, on {columns_of(spec.sensitive)} or on the value that is "
        "lost, each in a random third of the rows",
    }[spec.mechanism]
    if spec.mechanism == "mnar" and any(len(p.columns) > 1 for p in spec.resolved_patterns()):
        risk += ", or on the first of several that are lost together"
    if spec.mechanism != "mcar" and any(pattern.weights for pattern in spec.patterns or ()):
        risk = "follow the spec’s patterns and their weights"
    yield (
        f"The aim was {level(spec.proportion)}, and the risk of a hole was to {risk} "
        f"({spec.mechanism.upper()})."
    )
    if left_out := result.rows.unusable:
        yield (
            f"The copy leaves out {counted(left_out, 'row')} that already lacked a group or a "
            "value to work from, so that every hole in these columns has a known cause."
        )
    ordered = sorted(result.groups, key=lambda group: group.rate)
    low, high = ordered[0], ordered[-1]
    if percent(low.rate).text != percent(high.rate).text:
        yield (
            f"By group, the share with a hole runs from {percent(low.rate)} of {quoted(low.group)} "
            f"to {percent(high.rate)} of {quoted(high.group)}."
            + " Only chance makes them differ."
            * (spec.mechanism == "mcar")
        )


def _charts(spec: AmputeSpec, result: AmputeResult) -> Iterator[Chart]:
    by_rate = sorted(result.groups, key=lambda group: group.rate)
    cited = by_rate[0], by_rate[-1]
    groups = foremost(result.groups, lambda g: g.count + result.rows.used * (g in cited))
    rows = [Row.of(describe_group(group.group), percent(group.rate)) for group in groups]
    yield Chart(
        "Rows with a hole, by group",
        "The share of each group’s rows."
        + left_to_tables(len(groups), len(result.groups), "largest or cited groups"),
        [Rows("", rows, guide=Guide(spec.proportion, "The aim, over all rows"))],
    )
    columns = foremost(result.columns, lambda column: column.missing, MAX_COLUMNS)
    yield Chart(
        "Which values were lost",
        "Of the rows with each value, the share that lost it."
        + left_to_tables(len(columns), len(result.columns), "columns with most holes")
        + " Of a category with many values, only the commonest are drawn."
        * any(sum(each.count for each in c.values) < c.count for c in columns),
        [
            Rows(
                column.column,
                [Row.of(each.value, percent(each.rate)) for each in column.values],
                guide=Guide(column.rate, "The whole column"),
            )
            for column in columns
        ],
        shared=True,
    )


def _achieved(found: Achieved) -> dict[str, Cell]:
    return {"Rows": found.count, "With a hole": found.missing, "Share": percent(found.rate)}


def _tables(result: AmputeResult) -> Iterator[Table]:
    yield Table(
        "By group", [{"Group": describe_group(g.group), **_achieved(g)} for g in result.groups]
    )
    yield Table(
        "By column", [{"Column": each.column, **_achieved(each)} for each in result.columns]
    )
    yield Table(
        "By pattern",
        [{"Columns": ", ".join(each.columns), **_achieved(each)} for each in result.patterns],
        "Each row was given one pattern, and if it got a hole it lost all of that pattern’s "
        "columns.",
    )
    yield Table(
        "By group and column",
        [
            {"Group": describe_group(group.group), "Column": each.column, **_achieved(each)}
            for group in result.groups
            for each in group.columns
        ],
        most=0,
    )
    yield Table(
        "By value",
        [
            {"Column": column.column, "Value": each.value, **_achieved(each)}
            for column in result.columns
            for each in column.values
        ],
        most=0,
    )

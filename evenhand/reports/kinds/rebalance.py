"""The report of a rebalanced training set."""

from collections.abc import Iterator

from evenhand.analyses.rebalance.result import RebalancedGroup, RebalanceResult
from evenhand.analyses.rebalance.spec import RebalanceSpec
from evenhand.reports.charts import Chart, Row, Rows, foremost
from evenhand.reports.numbers import decimal, percent, points
from evenhand.reports.report import Report
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import columns_of, favorable, left_to_tables, moved, quoted
from evenhand.tables import describe_group
from evenhand.words import counted


def report(spec: RebalanceSpec, result: RebalanceResult) -> Report:
    before, after = result.gap_before, result.gap_after
    drawn = foremost(result.groups, lambda group: group.count)
    rows = [
        Row.moving(describe_group(g.group), percent(g.rate_before), percent(g.rate_after))
        for g in drawn
    ]
    return Report(
        title="Rebalanced training set",
        subject=(
            f"Groups are by {columns_of(spec.sensitive)}, and the label is favorable where "
            f"{favorable(spec.outcome)}."
        ),
        headline=f"The {'weighted ' * (result.method == 'reweigh')}gap in favorable labels "
        + moved(points(before), points(after)),
        finding=list(_finding(spec, result)),
        charts=[
            Chart(
                "The share of favorable labels",
                (
                    "Each group before and after"
                    + (", with the new weights." if result.method == "reweigh" else ".")
                )
                + left_to_tables(len(drawn), len(result.groups), "largest groups"),
                [Rows("", rows)],
            )
        ],
        tables=[Table("Groups", [_row(group) for group in result.groups])],
        made=[("Dataset made", result.dataset)],
    )


def _finding(spec: RebalanceSpec, result: RebalanceResult) -> Iterator[str]:
    ordered = sorted(result.groups, key=lambda group: group.rate_before)
    low, high = ordered[0], ordered[-1]
    yield (
        f"Before, the share of favorable labels ran from {percent(low.rate_before)} for "
        f"{quoted(low.group)} to {percent(high.rate_before)} for {quoted(high.group)}. The gap is "
        "the highest share minus the lowest, in percentage points (pts)."
    )
    if result.method == "reweigh":
        yield (
            f"No label was changed. The new column {quoted(spec.weight_column)} works only "
            f"if training uses it. So weighted, the {result.rows.used:,} rows carry the "
            f"evidence of about {result.effective_rows:,.0f}."
        )
    else:
        promoted = sum(group.promoted for group in result.groups)
        yield (
            f"Massaging changed {counted(result.changed, 'label')}, the most doubtful first: "
            f"{promoted:,} to favorable and {result.changed - promoted:,} to unfavorable. The new "
            "labels are for training, and are no record of what happened."
        )
    if left_out := result.rows.unusable:
        yield (
            f"The new dataset also has {counted(left_out, 'row')} that could not be used. Such "
            "rows are as they were, and are in none of these figures."
        )
    yield "Balanced labels do not make a model fair. Audit whatever is trained on them."


def _row(group: RebalancedGroup) -> dict[str, Cell]:
    row: dict[str, Cell] = {
        "Group": describe_group(group.group),
        "Rows": group.count,
        "Favorable before": percent(group.rate_before),
        "Favorable after": percent(group.rate_after),
    }
    if group.weights is None:
        return row | {"Made favorable": group.promoted, "Made unfavorable": group.demoted}
    return row | {
        "Weight if favorable": decimal(group.weights.favorable),
        "Weight if unfavorable": decimal(group.weights.unfavorable),
    }

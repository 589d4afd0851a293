"""What each step of an imputer's `fairness` gains and costs."""

from collections.abc import Iterator

from evenhand.analyses.impute.result import ColumnCost, FilledColumn, ImputeResult
from evenhand.reports.charts import AFTER, GREY, Chart, Key, Row, Rows, foremost
from evenhand.reports.numbers import Number, amount, decimal, percent
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import left_to_tables
from evenhand.tables import describe_group

MAX_PANELS = 4
OTHER_STEP = Key("Other steps", GREY, "ring")
CHOSEN = Key("This plan", AFTER.colour)


class Steps:
    def __init__(self, result: ImputeResult, asked: float) -> None:
        self._asked = asked
        self._columns = {column.column: column for column in result.columns}
        self._costs: dict[str, dict[float, ColumnCost]] = {}
        for step in result.steps:
            for cost in step.columns:
                self._costs.setdefault(cost.column, {})[step.fairness] = cost
        moved = [self._columns[name] for name in self._costs]
        self._shown = [each for each in moved if each.missing] or moved

    def finding(self) -> Iterator[str]:
        column = max(self._shown, key=lambda each: each.missing)
        before, after = (self._costs[column.column][step] for step in (0, self._asked))
        text = f"Each group’s fills move {percent(self._asked).text} of the way to those of all."
        if after.distance is not None:
            text += (
                f" In {column.column}, the distance between the groups’ fills goes from "
                f"{decimal(before.distance)} to {decimal(after.distance)}, where chance alone "
                f"gives {decimal(after.distance_floor)}."
            )
        if after.error is not None:
            measure = "share of wrong fills" if column.categorical else "typical error of a fill"
            text += (
                f" The {measure} in {column.column} goes from {_error(column, before.error)} to "
                f"{_error(column, after.error)}{' days' * column.dated}."
            )
        yield text
        yield (
            "Observed values still differ between the groups, so a model that is fitted on the "
            "filled rows need not be fairer. A missingness study measures that."
        )

    def charts(self) -> Iterator[Chart]:
        drawn = foremost(self._shown, lambda column: column.missing, MAX_PANELS)
        rest = left_to_tables(len(drawn), len(self._shown), "columns with most holes")
        yield Chart(
            "What each step of fairness costs",
            "The root mean squared error of a number, or the share of categories that is wrong. "
            f"It is estimated from observed values that were hidden from the imputer.{rest}",
            [self._panel(column, "error") for column in drawn],
        )
        yield Chart(
            "How far apart the groups’ fills are",
            "From 0 for the same distribution to 1 for no overlap, in fills that the map did not "
            f"learn from.{rest}",
            [self._panel(column, "distance") for column in drawn],
        )

    def tables(self) -> Iterator[Table]:
        steps: list[dict[str, Cell]] = []
        groups: list[dict[str, Cell]] = []
        for name, costs in self._costs.items():
            column = self._columns[name]
            for step, cost in costs.items():
                key: dict[str, Cell] = {"Column": name, "Fairness": amount(step)}
                steps.append(
                    key
                    | {
                        "Error": _error(column, cost.error),
                        "Distance": decimal(cost.distance),
                        "Distance by chance": decimal(cost.distance_floor),
                    }
                )
                groups += [
                    key | {"Group": describe_group(own.group), "Error": _error(column, own.error)}
                    for own in cost.groups
                ]
        yield Table("Steps of fairness", steps)
        yield Table("Error by group", groups)

    def _panel(self, column: FilledColumn, figure: str) -> Rows:
        rows = [
            Row.of(
                f"Fairness {step:g}",
                _error(column, cost.error) if figure == "error" else decimal(cost.distance),
                CHOSEN if step == self._asked else OTHER_STEP,
            )
            for step, cost in self._costs[column.column].items()
        ]
        return Rows(column.column, rows)


def _error(column: FilledColumn, error: float | None) -> Number:
    style = percent if column.categorical else amount
    return style.or_undefined(error, "No observed value was like a fill.")

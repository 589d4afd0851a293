"""The charts and tables of a comparison."""

from collections.abc import Iterator, Mapping, Sequence

from evenhand.analyses.checks import OF_ALL_ROWS
from evenhand.analyses.compare.result import Compared, CompareResult, ModelResult
from evenhand.analyses.compare.spec import CompareSpec
from evenhand.reports.charts import COLOURS, INK, SHAPES, Axis, Chart, Guide, Key, Plot, Series
from evenhand.reports.checks import measure
from evenhand.reports.metrics import GAPS, METRICS
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import by_columns, capital, favorable
from evenhand.tables import describe_group

LEADING_GAPS = ("demographic_parity", "equal_opportunity")
DRAWN_ALONE = 3
PAIRED = "A change is from the baseline, and its interval pairs the two models by row."


def charts(result: CompareResult) -> Iterator[Chart]:
    *alone, last = range(len(result.models[0].attributes))
    # The measure that the most models have, and accuracy if that is a tie.
    quality = max(
        OF_ALL_ROWS, key=lambda m: sum(each.metrics[m].value is not None for each in result.models)
    )
    name = METRICS[quality].name
    caption = (
        "Dashed lines mark the baseline. A candidate's lines are the intervals of its changes, so "
        "one that crosses a dashed line shows no clear change. Up and to the left is better; for "
        "the impact ratio, up and to the right."
    )
    singles = [(place, gap) for place in alone[:DRAWN_ALONE] for gap in LEADING_GAPS]
    for title, wanted in (
        (f"{name} against the leading gaps of each attribute", singles),
        (f"{name} against each gap", [(last, g) for g in GAPS if g in result.models[0].metrics]),
    ):
        plots = (_plot(result.models, quality, *each) for each in wanted)
        yield Chart(title, caption, [plot for plot in plots if plot.series])


def _plot(models: Sequence[ModelResult], quality: str, attribute: int, gap: str) -> Plot:
    points = [(each.attributes[attribute].gaps[gap], each.metrics[quality]) for each in models]
    series = [
        Series(_key(place, models[place]), [x.value], [y.value], "points", *_ends(y), *_ends(x))
        for place, (x, y) in enumerate(points)
        if x.value is not None and y.value is not None
    ]
    across, up = (None if each.value is None else Guide(each.value) for each in points[0])
    style = METRICS[gap].style
    return Plot(
        capital(measure(gap, models[0].attributes[attribute].columns)),
        Axis("Percentage points" if style.unit else "Ratio", style, guide=across),
        Axis(METRICS[quality].name, METRICS[quality].style, guide=up),
        series,
    )


def _ends(figure: Compared) -> list[list[float]]:
    """The interval of the change, moved to lie about the model's own figure."""
    value, change = figure.value, figure.change
    if value is None or change.value is None or change.low is None or change.high is None:
        return [[], []]
    return [[max(value - change.value + end, 0)] for end in (change.low, change.high)]


def _key(place: int, model: ModelResult) -> Key:
    """Six colours and five shapes give 30 looks. The ring is the baseline's."""
    if not place:
        return Key(f"{model.name} (baseline)", INK, "ring")
    return Key(model.name, COLOURS[(place - 1) % len(COLOURS)], SHAPES[(place - 1) % 5])


def tables(spec: CompareSpec, result: CompareResult) -> Iterator[Table]:
    models = result.models
    rules: list[dict[str, Cell]] = [
        {
            "Model": name,
            "The decision is favorable where": favorable(decision) if decision else None,
            "The score is favorable where": favorable(score) if score else None,
        }
        for name, decision, score in ((m.name, m.prediction, m.score) for m in spec.models)
    ]
    yield Table("The models", rules, "The first is the baseline.")
    overall = [{m: each.metrics[m] for m in (*OF_ALL_ROWS, "selection_rate")} for each in models]
    yield Table("Over all rows", _by_metric(models, overall), PAIRED, most=3 * len(models))
    for place, attribute in enumerate(models[0].attributes):
        by = by_columns(attribute.columns)
        found = [each.attributes[place] for each in models]
        gaps = [{gap: each.gaps[gap] for gap in GAPS if gap in each.gaps} for each in found]
        yield Table(f"Gaps {by}", _by_metric(models, gaps), PAIRED, most=len(GAPS) * len(models))
        rows: list[dict[str, Cell]] = [
            {
                "Group": describe_group(group.group),
                "Model": model.name,
                "Count": group.count,
                **_rates(own.groups[code].metrics, is_baseline=model is models[0]),
            }
            for code, group in enumerate(attribute.groups)
            for model, own in zip(models, found, strict=True)
        ]
        yield Table(f"Rates {by}", rows, PAIRED, most=60 * (len(attribute.columns) == 1))


def _by_metric(
    models: Sequence[ModelResult], figures: Sequence[Mapping[str, Compared]]
) -> list[dict[str, Cell]]:
    return [
        {
            "Figure": METRICS[metric].name,
            "Model": model.name,
            "Value": METRICS[metric].style(own[metric]),
            "Change": None if model is models[0] else METRICS[metric].shift(own[metric].change),
            "Beyond chance": own[metric].effect,
        }
        for metric in figures[0]
        if any(each[metric].value is not None for each in figures)
        for model, own in zip(models, figures, strict=True)
    ]


def _rates(rates: Mapping[str, Compared], *, is_baseline: bool) -> dict[str, Cell]:
    selection = rates["selection_rate"]
    return {
        "Selection rate": METRICS["selection_rate"].style(selection),
        "Its change": None if is_baseline else METRICS["selection_rate"].shift(selection.change),
        **{METRICS[m].name: METRICS[m].style(rates[m]) for m in ("tpr", "fpr", "accuracy")},
    }

"""A missing-data study's charts. Most show the group and the proportion that the finding cites."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from math import inf

from evenhand.analyses.missingness_study.result import Cell, Distribution, Shift
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.reports import summaries
from evenhand.reports.charts import (
    GREY,
    INK,
    MAX_SERIES,
    ORANGE,
    SKY,
    Axis,
    Chart,
    Guide,
    Key,
    Mark,
    Plot,
    Row,
    Rows,
    Series,
    foremost,
)
from evenhand.reports.kinds.missingness_study.names import (
    MITIGATIONS,
    MODELS,
    OPPORTUNITY,
    PARITY,
    RATIO,
    TREATMENTS,
    at_baseline,
    holes,
    mechanism_name,
    model_name,
    treatment_name,
)
from evenhand.reports.kinds.missingness_study.reading import Reading
from evenhand.reports.metrics import METRICS
from evenhand.reports.numbers import change, percent
from evenhand.reports.wording import capital, left_to_tables, level, quoted, short
from evenhand.tables import describe_group

PALE = "#dde2e7"
TEST_SETS = {
    "complete": Key("Complete test rows", SKY, "square"),
    "imputed": Key("Imputed test rows", ORANGE, "square"),
}
MAX_COLUMNS = 2
MAX_CATEGORIES = 10


def charts(reading: Reading) -> Iterator[Chart]:
    spec, result, group, proportion = (
        reading.spec,
        reading.result,
        reading.group,
        reading.proportion,
    )
    lead = next((shift for shift in reading.cited if shift.group), None)
    if lead and any(cell.group != group for cell in result.cells):
        yield _by_group(reading, lead)
    mitigation, fairness = reading.baseline.mitigation, reading.fairness
    own = [
        cell
        for cell in result.cells
        if (cell.group, cell.mitigation) == (group, mitigation)
        and cell.fairness in (None, fairness)
    ]
    cells = [cell for cell in own if cell.proportion in (None, proportion)]
    by_model = {
        capital(MODELS[m]): [cell for cell in cells if cell.model == m] for m in spec.models
    }
    compared = f"{quoted(group)} minus {quoted(result.reference)}, in percentage points."
    scope = f"Holes are in {level(proportion)} of rows." if proportion else "Holes are the data’s."
    scope += f" Models have {MITIGATIONS[mitigation]}." * (spec.mitigations != ["none"])
    scope += f" Fills are at fairness {fairness:g}." * any(spec.fairness)
    if len(cells) < len(result.cells):
        scope += " The workbook has every other cell."
    boxes = (
        "A box joins the quartiles over the repetitions, with the median marked and written; its "
        "line spans them all."
    )
    drawn = [PARITY, OPPORTUNITY, "accuracy"]
    if lead and lead.metric not in drawn:
        drawn.insert(0, lead.metric)
    over = f"{quoted(group)} over {quoted(result.reference)}."
    captions = {"accuracy": "Over all test rows.", RATIO: over}
    for metric in drawn:
        yield Chart(
            METRICS[metric].name,
            captions.get(metric, compared) + f" {boxes} {scope}" * (metric == drawn[0]),
            [_boxes(spec, name, found, metric) for name, found in by_model.items()],
            shared=True,
        )
    keys = treatment_keys(spec)
    yield Chart(
        "Fairness against accuracy",
        "Each point is the mean for one kind of holes, one treatment and one test set. The "
        f"difference in selection rates is {compared}",
        [_scatter(name, found, keys) for name, found in by_model.items()],
    )
    if len(spec.proportions) > 1 and not spec.observed:
        model = reading.baseline.model
        of_model = [cell for cell in own if cell.model == model]
        yield Chart(
            "As more rows get holes",
            f"The mean difference in selection rates for {model_name(reading.baseline)}, on "
            "imputed test rows unless rows are dropped. Upright lines join the quartiles.",
            [_by_proportion(spec, of_model, mechanism, keys) for mechanism in spec.mechanisms],
        )
    columns = foremost(result.distributions, lambda each: each.repetitions, MAX_COLUMNS)
    others = " The workbook has the other columns." * (len(columns) < len(result.distributions))
    for column in columns:
        yield Chart(
            f"The values of {column.column}, before and after treatment",
            f"Shares of the training rows.{others}",
            [_distribution(reading, column, mechanism, keys) for mechanism in spec.mechanisms],
            shared=True,
        )


def treatment_keys(spec: MissingnessStudySpec) -> dict[str, Key]:
    """There is one treatment more than there are colours."""
    names = list(dict.fromkeys([*spec.treatments, *["listwise"] * spec.observed]))
    labels = [capital(TREATMENTS[name]) for name in names]
    return {
        name: Key.numbered(at, label) if at < MAX_SERIES else Key(label, GREY)
        for at, (name, label) in enumerate(zip(names, labels, strict=True))
    }


def _by_group(reading: Reading, lead: Shift) -> Chart:
    """Every group's gap, with no holes and in the condition of the first gap that is cited."""
    metric, cells = METRICS[lead.metric], reading.cells_of(lead)
    before = {tuple(cell.group): cell.metrics[lead.metric] for cell in reading.baselines_of(lead)}
    sizes = {tuple(each.group): each.used for each in reading.result.groups}
    shown = foremost(
        cells, lambda c: inf if c.group == lead.group else sizes.get(tuple(c.group), 0)
    )
    treated = capital(f"{holes(lead)}, treated by {treatment_name(lead)}")
    rows = [
        Row.moving(
            short(describe_group(cell.group))
            + " (few rows)" * (cell.group in reading.small_groups),
            summaries.mean(before[tuple(cell.group)], metric.style),
            summaries.mean(cell.metrics[lead.metric], metric.style),
            (Key(capital(at_baseline(reading.spec)), GREY, "ring"), Key(treated)),
        )
        for cell in shown
    ]
    parity = Guide(float(lead.metric == RATIO), f"Level with {quoted(reading.result.reference)}")
    return Chart(
        f"{metric.name}, by group",
        f"Means for {model_name(lead)}, on {lead.test_set} test rows."
        + left_to_tables(len(shown), len(cells), "foremost groups"),
        [Rows("", rows, guide=parity)],
    )


def _boxes(spec: MissingnessStudySpec, title: str, cells: list[Cell], metric: str) -> Rows:
    style, rows, band = METRICS[metric].style, [], None
    for mechanism, holed in groupby(cells, lambda cell: cell.mechanism):
        if mechanism is None:
            baseline = summaries.box(next(holed).metrics[metric], style, Key("", GREY))
            rows.append(Row("No holes", [baseline]))
            band = (
                (*baseline.box, Key("Quartiles with no holes", PALE, "band"))
                if baseline.box
                else None
            )
            continue
        rows.append(Row(f"Holes {mechanism_name(spec, mechanism)}", []))
        for treatment, treated in groupby(holed, lambda cell: cell.treatment):
            marks = [
                summaries.box(cell.metrics[metric], style, TEST_SETS[cell.test_set])
                for cell in treated
            ]
            rows.append(Row(capital(TREATMENTS[treatment or ""]), marks))
    return Rows(title, rows, band=band, include=())


def _scatter(title: str, cells: list[Cell], keys: dict[str, Key]) -> Plot:
    def points(key: Key, treatment: str | None) -> Series:
        means = [
            (c.metrics["accuracy"].mean, c.metrics[PARITY].mean)
            for c in cells
            if c.treatment == treatment
        ]
        defined = [(x, y) for x, y in means if x is not None]
        return Series(key, [x for x, _ in defined], [y for _, y in defined], "points")

    found = [points(key, treatment) for treatment, key in keys.items()]
    if any(cell.mechanism is None for cell in cells):
        found.append(points(Key("No holes", INK, "ring"), None))
    return Plot(title, Axis("Accuracy", percent), Axis(METRICS[PARITY].name, change), found)


def _by_proportion(
    spec: MissingnessStudySpec, cells: list[Cell], mechanism: str, keys: dict[str, Key]
) -> Plot:
    lines = []
    for treatment, key in keys.items():
        test_set = "complete" if treatment == "listwise" else "imputed"
        found = {
            cell.proportion or 0: cell.metrics[PARITY]
            for cell in cells
            if cell.mechanism is None
            or (cell.mechanism, cell.treatment, cell.test_set) == (mechanism, treatment, test_set)
        }
        lines.append(summaries.curve(key, sorted(found), [found[share] for share in sorted(found)]))
    return Plot(
        f"Holes {mechanism_name(spec, mechanism)}",
        Axis("Rows with a hole", percent),
        Axis(METRICS[PARITY].name, change),
        lines,
    )


def _distribution(
    reading: Reading, column: Distribution, mechanism: str, keys: dict[str, Key]
) -> Rows | Plot:
    spec, drawn = reading.spec, (mechanism, reading.proportion)
    untreated = "Known values" if spec.observed else "No holes"
    title = f"Holes {mechanism_name(spec, mechanism)}"
    treated = {
        keys[each.treatment or ""]: each.shares
        for each in column.after
        if (each.mechanism, each.proportion) == drawn
        and each.fairness in (None, reading.fairness)
        and each.shares
    }
    if column.edges:
        lines = [Series(Key(untreated, PALE, "band"), column.edges, column.before, "bars")]
        centres = [(low + high) / 2 for low, high in pairwise(column.edges)]
        lines += [Series(key, centres, shares) for key, shares in treated.items()]
        across = Axis("", scale="dates" if column.dates else "linear")
        return Plot(title, across, Axis("", percent), lines)
    treated[Key(untreated, INK, "ring")] = column.before
    common = foremost(range(len(column.bins)), column.before.__getitem__, MAX_CATEGORIES)
    rows = [
        Row(
            column.bins[at],
            [Mark(percent(shares[at]), key) for key, shares in treated.items()],
            "together",
        )
        for at in common
    ]
    return Rows(
        title + f" (the {len(common)} commonest values)" * (len(common) < len(column.bins)), rows
    )

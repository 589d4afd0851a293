"""The charts and tables of what to do: the best combinations, the mitigations, and fair fills."""

from collections.abc import Iterator
from itertools import groupby

from evenhand.analyses.missingness_study.result import CONSTANT_FILLS, Combination
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.reports import summaries
from evenhand.reports.charts import GREY, Axis, Chart, Key, Plot, Row, Rows, Series
from evenhand.reports.kinds.missingness_study.charts import treatment_keys
from evenhand.reports.kinds.missingness_study.names import (
    MITIGATIONS,
    MODELS,
    OPPORTUNITY,
    PARITY,
    at_baseline,
    fit_cells,
    holes,
    mechanism_name,
    scenario_cells,
    treatment_name,
)
from evenhand.reports.kinds.missingness_study.reading import Reading
from evenhand.reports.metrics import METRICS, RULE_RATES
from evenhand.reports.numbers import decimal, percent, points, signed
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import capital, level, quoted
from evenhand.tables import describe_group


def charts(reading: Reading) -> Iterator[Chart]:
    spec, result = reading.spec, reading.result
    if len(spec.mitigations) > 1:
        yield _by_mitigation(reading)
    costs = [
        each
        for each in result.fairness_costs
        if each.proportion == reading.proportion and each.treatment not in CONSTANT_FILLS
    ]
    if len(spec.fairness) > 1 and any(each.added.value for each in costs):
        keys, panels = treatment_keys(spec), []
        for mechanism, holed in groupby(costs, lambda each: each.mechanism):
            lines = []
            for treatment, found in groupby(holed, lambda each: each.treatment or ""):
                steps = sorted(found, key=lambda each: each.fairness or 0)
                x, y = [s.fairness or 0 for s in steps], [s.msie.value for s in steps]
                lines.append(Series(keys[treatment], x, y))
            title = f"Holes {mechanism_name(spec, mechanism)}"
            panels.append(Plot(title, Axis("Fairness"), Axis("Error (MSIE)", decimal), lines))
        yield Chart(
            "Imputation error at each step of fairness",
            f"Over all groups’ fills, with holes in {level(reading.proportion or 0)} of rows.",
            panels,
        )


def _by_mitigation(reading: Reading) -> Chart:
    """For the recommended treatment and model or, with none, for the last treatment."""
    spec, result = reading.spec, reading.result
    cells = [cell for cell in result.cells if cell.group == reading.group]
    like = next(c for c in reversed(cells) if c.model == reading.baseline.model)
    if advice := result.recommendation:
        fields = {"treatment", "fairness", "model", "test_set"}
        wanted = advice.combination.model_dump(include=fields)
        like = next(c for c in reversed(cells) if c.model_dump(include=fields) == wanted)
    same = ("mechanism", "proportion", "treatment", "fairness", "model", "test_set")
    treated = [cell for cell in cells if all(getattr(cell, f) == getattr(like, f) for f in same)]
    keys = (
        Key(capital(at_baseline(spec)), GREY, "ring"),
        Key(capital(f"{holes(like)}, treated by {treatment_name(like)}")),
    )
    paired = [
        (next(each for each in reading.baselines_of(cell) if each.group == cell.group), cell)
        for cell in treated
    ]
    panels = [
        Rows(
            METRICS[metric].name,
            [
                Row.moving(
                    capital(MITIGATIONS[cell.mitigation]),
                    summaries.mean(before.metrics[metric], METRICS[metric].style),
                    summaries.mean(cell.metrics[metric], METRICS[metric].style),
                    keys,
                )
                for before, cell in paired
            ],
            include=() if metric == "accuracy" else (0,),
        )
        for metric in (PARITY, OPPORTUNITY, "accuracy")
    ]
    return Chart(
        "What each mitigation does",
        f"Means for {MODELS[like.model]}, on {like.test_set} test rows. A difference is "
        f"{quoted(reading.group)} minus {quoted(result.reference)}, in percentage points.",
        panels,
        stacked=True,
    )


def tables(reading: Reading) -> Iterator[Table]:
    spec, result = reading.spec, reading.result
    gap = "A gap is the highest group’s rate less the lowest, in each repetition"
    if advice := result.recommendation:
        rows = {"Recommended": advice.combination, "Plainest": advice.instead_of}
        yield Table(
            "The recommendation",
            [
                {
                    "Choice": name,
                    **_row(spec, each),
                    "Holes": holes(each) if each.mechanism else "all",
                }
                for name, each in rows.items()
            ],
            f"{gap}, so the noise of a small test set adds to it.",
        )
    best = sorted(result.best, key=lambda each: each.test_set == "complete")
    yield Table(
        "The best combinations",
        [_row(spec, each) for each in best],
        f"With the same holes and test rows, no other is clearly better in both the "
        f"{METRICS[spec.objective].noun} and the {METRICS[spec.rule].noun}. Models that decide "
        f"nearly everyone alike are left out. {gap}.",
        most=15,
    )
    yield _by_group(spec, [advice.combination, advice.instead_of] if advice else best)
    yield Table(
        "What fairness costs in imputation error",
        [
            {
                **scenario_cells(spec, each),
                "Error (MSIE)": decimal(each.msie),
                "Added by fairness": signed(each.added),
            }
            for each in sorted(
                result.fairness_costs,
                key=lambda each: each.treatment in CONSTANT_FILLS,
            )
        ],
        "Over all groups’ fills, against the same fills before they were moved.",
        most=30,
    )


def _by_group(spec: MissingnessStudySpec, combinations: list[Combination]) -> Table:
    rates = dict.fromkeys((*RULE_RATES[spec.rule], "selection_rate", "tpr", "fpr"))
    return Table(
        "Rates by group",
        [
            {
                "Group": describe_group(own.group),
                **fit_cells(spec, each),
                "Holes": holes(each) if each.mechanism else "all",
                "Test rows": each.test_set,
                **{METRICS[rate].name: percent(getattr(own, rate)) for rate in rates},
            }
            for each in combinations
            for own in each.groups
        ],
        "Means over the repetitions. In a single one, chance can set the groups further apart.",
        most=24,
    )


def _row(spec: MissingnessStudySpec, each: Combination) -> dict[str, Cell]:
    objective = METRICS[spec.objective]
    return {
        **fit_cells(spec, each),
        "Test rows": each.test_set,
        METRICS[spec.rule].name: points(each.gap),
        objective.name: objective.style(each.objective),
        "Accuracy": percent(each.accuracy),
        "Selected": percent(each.selection_rate),
    }

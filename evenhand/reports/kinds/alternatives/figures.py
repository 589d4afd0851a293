"""The charts and tables of a search for alternatives."""

from collections.abc import Iterator, Sequence

from evenhand.analyses.alternatives.result import AlternativesResult, Chosen, GroupChange, Point
from evenhand.analyses.alternatives.spec import AlternativesSpec
from evenhand.reports.charts import (
    GREY,
    INK,
    ORANGE,
    Axis,
    Chart,
    Guide,
    Key,
    Plot,
    Row,
    Rows,
    Series,
    foremost,
)
from evenhand.reports.kinds.alternatives.finding import OTHER_GAPS, baseline_name, describe
from evenhand.reports.metrics import GAPS, METRICS, RULE_RATES
from evenhand.reports.numbers import change, percent, points, ratio
from evenhand.reports.tables import Cell, Table, yes_or_no
from evenhand.reports.wording import capital, left_to_tables, quoted
from evenhand.tables import describe_group

SEARCHED = "On the searched rows, each decided by a fit that did not see it."
WEIGHT = (
    "A feature's weight is the share of decisions that change when its values are shuffled. "
    "Before is the ordinary model of the same family."
)
CHOSEN = Key("Chosen", ORANGE, "diamond")


def charts(spec: AlternativesSpec, result: AlternativesResult) -> Iterator[Chart]:
    chosen, before = result.chosen, Key(capital(baseline_name(result)), INK, "ring")
    others = [p for p in result.candidates if p.method != "constrained" and not p.ruled_out]
    series = [
        _series(Key("Frontier"), result.frontier, curve=True),
        _series(Key("Ordinary, reweighed, or without a feature", GREY, "square"), others),
        _series(before, [result.baseline.search]),
        _series(CHOSEN, [chosen.search] if chosen else []),
    ]
    least = Guide(result.baseline.search.accuracy - spec.limit.limit, "Limit")
    most = None if spec.max_gap is None else Guide(spec.max_gap, "Limit")
    gap = Axis(f"{METRICS[spec.rule].name}, in points", points, include=[0], guide=most)
    accuracy = Axis("Accuracy", percent, guide=None if most else least)
    yield Chart(
        "Accuracy against the gap",
        f"{SEARCHED} Up and to the left is better.",
        [Plot("", gap, accuracy, [each for each in series if each.x])],
    )
    if not chosen:
        return
    keys, old = (before, CHOSEN), result.baseline.gaps
    gaps = [
        Row.moving(METRICS[gap].name, points(old[gap]), points(chosen.gaps[gap]), keys)
        for gap in OTHER_GAPS
    ]
    groups = foremost([g for g in chosen.groups if g.after], lambda group: group.count)
    rates = [
        Rows(
            f"{METRICS[rate].name}s",
            [
                Row.moving(
                    describe_group(g.group), percent(g.before[rate]), percent(g.after[rate]), keys
                )
                for g in groups
                if g.before and g.after
            ],
        )
        for rate in dict.fromkeys((*RULE_RATES[spec.rule], "selection_rate"))
    ]
    yield Chart(
        "What changes",
        "On the held-out rows."
        + left_to_tables(len(groups), len(chosen.groups) - len(result.left_out), "largest groups"),
        [*rates, Rows("Gaps", gaps)],
    )
    features = foremost(chosen.features, lambda each: abs(each.after - each.before))
    yield Chart(
        "The weight of each feature",
        WEIGHT + left_to_tables(len(features), len(chosen.features), "that move most"),
        [Rows("", [Row.moving(f.column, percent(f.before), percent(f.after)) for f in features])],
    )


def _series(key: Key, found: Sequence[Point], *, curve: bool = False) -> Series:
    gaps, accuracies = [point.gap for point in found], [point.accuracy for point in found]
    return Series(key, gaps, accuracies, "curve" if curve else "points")


def tables(spec: AlternativesSpec, result: AlternativesResult) -> Iterator[Table]:
    chosen, baseline = result.chosen, result.baseline
    name = capital(baseline_name(result))
    old, new = (
        {"accuracy": each.accuracy, "selection_rate": each.selection_rate} | each.gaps
        for each in (baseline, chosen or baseline)
    )
    figures: list[dict[str, Cell]] = []
    for metric in ("accuracy", "selection_rate", *(gap for gap in GAPS if gap in old)):
        own = METRICS[metric]
        figures.append({"Figure": own.name, name: own.style(old[metric])})
        if chosen:
            figures[-1] |= {
                "Chosen": own.style(new[metric]),
                "Change": own.shift(new[metric].change),
            }
    yield Table("On the held-out rows", figures, "They had no part in any fit, or in the choice.")
    if chosen:
        yield from _of_chosen(chosen)
    front = [baseline.search, *(p for p in reversed(result.frontier) if p != baseline.search)]
    best = chosen.search if chosen else None
    yield Table(
        "The frontier",
        [_point(point) | {"Chosen": yes_or_no(point == best)} for point in front],
        f"The baseline, then the candidates that no other beats in both figures. {SEARCHED}",
    )
    tried = [(p.method, _point(p) | {"Ruled out": p.ruled_out}) for p in result.candidates]
    simple = [row for method, row in tried if method != "constrained"]
    yield Table("Ordinary, reweighed, and without a feature", simple, SEARCHED)
    yield Table("Every candidate", [row for _, row in tried], SEARCHED, most=0)


def _of_chosen(chosen: Chosen) -> Iterator[Table]:
    yield Table("Who gains and who loses", [*map(_group, chosen.groups)], "On the held-out rows.")
    rates: list[dict[str, Cell]] = [
        {
            "Group": describe_group(group.group),
            "Rate": METRICS[rate].name,
            "Before": percent(group.before[rate]),
            "After": percent(group.after[rate]),
            "Change": change(group.after[rate].change),
        }
        for group in chosen.groups
        if group.before and group.after
        for rate in ("tpr", "fpr", "accuracy")
    ]
    yield Table("Error rates by group", rates, "On the held-out rows.")
    weights: list[dict[str, Cell]] = [
        {
            "Feature": each.column,
            "Before": percent(each.before),
            "After": percent(each.after),
            "AUC as a proxy": ratio(each.proxy_auc),
        }
        for each in chosen.features
    ]
    proxy = f" The AUC is how well the feature alone tells {quoted(chosen.proxies.group)} apart."
    yield Table("The weight of each feature", weights, WEIGHT + proxy)
    leaves: list[dict[str, Cell]] = [
        {"Where": "; ".join(leaf.conditions) or "Always", "Selected": yes_or_no(leaf.selected)}
        for leaf in chosen.leaves or ()
    ]
    yield Table("The chosen tree", leaves, "Each row of data meets exactly one of these.")


def _group(group: GroupChange) -> dict[str, Cell]:
    before, after = (rates and rates["selection_rate"] for rates in (group.before, group.after))
    return {
        "Group": describe_group(group.group),
        "Count": group.count,
        "Gain": group.gained,
        "Lose": group.lost,
        "Selected before": percent(before) if before else None,
        "Selected after": percent(after) if after else None,
        "Change": change(after.change) if after else None,
    }


def _point(point: Point) -> dict[str, Cell]:
    return {
        "Model": capital(describe(point)),
        "Candidate": point.candidate,
        "Accuracy": percent(point.accuracy),
        "Gap": points(point.gap),
        "Selected": percent(point.selection_rate),
    }

"""The headline and the finding. What they say of the chosen model is from the held-out rows."""

from collections.abc import Iterator

from evenhand.analyses.alternatives.result import AlternativesResult, Chosen, Judged, Point
from evenhand.analyses.alternatives.spec import AlternativesSpec
from evenhand.analyses.compare.result import Compared
from evenhand.methods.alternatives.rules import MIN_ROWS
from evenhand.reports.metrics import METRICS
from evenhand.reports.numbers import change, percent, points, ratio
from evenhand.reports.report import Tone
from evenhand.reports.wording import capital, excludes_zero, moved, quoted
from evenhand.words import counted, series

FAMILIES = {"logistic": "logistic regression", "boosting": "boosted trees", "tree": "a small tree"}
OTHER_GAPS = ("demographic_parity", "equal_opportunity", "predictive_equality", "predictive_parity")
# Changes that are worth a mention: in the selection rate, in points or as a share of the rarer
# decision, and in a feature's weight.
LARGE_SHIFT, LARGE_SHARE, WEIGHS_MORE = 0.05, 0.2, 0.02
GIVES_AWAY = 0.99
DOUBTS = {
    "baseline": (
        "today's model may have been trained on these rows",
        "Today's model is far more accurate than any ordinary model of these features. Either it "
        "reads others, or it was trained on these rows, or the outcome follows from its decision. "
        "In the last two cases its accuracy is overstated, and so is the price of any alternative. "
        "Search again on rows that it has not seen, with all that it reads.",
    ),
    "features": (
        "a feature may give the outcome away",
        "An ordinary model of these features makes under half the errors of today's. Check that "
        "each feature was known when deciding, and that a person with several rows has an "
        "`id_column`. Otherwise no figure here will hold for new decisions.",
    ),
}


def describe(point: Point) -> str:
    if point.model is None:
        return "today's model"
    family = FAMILIES[point.model]
    if point.dropped:
        return f"{family} without {quoted(point.dropped)}"
    if point.aim is not None:
        return f"{family} fitted to a gap of {points(point.aim).text}"
    return family + (" on reweighed rows" if point.method == "reweighed" else " with no limit")


def baseline_name(result: AlternativesResult) -> str:
    return "today's model" if result.baseline.search.model is None else "the ordinary model"


def headline(spec: AlternativesSpec, result: AlternativesResult) -> tuple[str, Tone]:
    chosen, baseline, noun = result.chosen, result.baseline, METRICS[spec.rule].noun
    aside = ""
    if result.left_out:
        aside = f"; {counted(len(result.left_out), 'group')} too small to judge"
    if result.doubt:
        aside += f"; {DOUBTS[result.doubt][0]}"
    if chosen is None:
        return f"None was found: no useful candidate {_wanted(spec, result)}{aside}", "inconclusive"
    gap = f"the {noun} {_moved(baseline.gap, chosen.gap, spec.rule)}"
    if chosen.search == baseline.search:
        gap = f"the {noun} is {points(chosen.gap).text}"
    accuracy = f"accuracy {_moved(baseline.accuracy, chosen.accuracy, 'accuracy')}"
    if chosen.limit == "fail":
        return (
            f"The choice misses its limit on held-out rows: {gap}, and {accuracy}{aside}",
            "concern",
        )
    if not chosen.narrower:
        if spec.max_gap is not None and spec.limit.status_of(baseline.gap) == "pass":
            own = f"its {noun} is {points(baseline.gap).text}, and no candidate is clearly fairer"
            return f"{capital(baseline_name(result))} keeps the limit: {own}{aside}", "neutral"
        return f"No clearly fairer model was found: {gap}, and {accuracy}{aside}", "inconclusive"
    if chosen.proxies.features_auc >= GIVES_AWAY:
        told = f"its features give {quoted(chosen.proxies.group)} away"
        return f"The choice is blind in name only: {told}; {gap}, and {accuracy}{aside}", "concern"
    costs = []
    if spec.max_gap is not None and round((chosen.gap.value or 0) - spec.max_gap, 3) > 0:
        costs.append(f"it may miss the limit of {points(spec.max_gap).text}")
    if _shifts_the_rate(baseline, chosen):
        shift = _moved(baseline.selection_rate, chosen.selection_rate, "selection_rate")
        costs.append(f"the share selected {shift}")
    if wider := _wider(spec, chosen):
        costs.append(f"the {METRICS[wider[0]].noun} widens to {points(chosen.gaps[wider[0]]).text}")
    line = f"An alternative was found: {gap}, and {accuracy}"
    return line + f"; but {series(costs)}" * bool(costs) + aside, "neutral"


def finding(spec: AlternativesSpec, result: AlternativesResult) -> Iterator[str]:
    chosen, baseline, noun = result.chosen, result.baseline, METRICS[spec.rule].noun
    family = baseline.search.model
    stands_in = f" ({FAMILIES[family]}, in place of a model in use)" if family else ""
    held = "The share selected was left free."
    if result.selection_rate:
        held = f"Each had to select {percent(result.selection_rate).text} of rows."
    yield (
        f"{len(result.candidates):,} candidates were tried on {result.searched_rows:,} rows. "
        f"{held} On the other {result.held_out_rows:,}, which had no part in the search, "
        f"{baseline_name(result)}{stands_in} has an accuracy of {percent(baseline.accuracy)}, and "
        f"its {noun} is {points(baseline.gap)}."
    )
    if result.doubt:
        yield DOUBTS[result.doubt][1]
    if chosen:
        yield _choice(spec, chosen)
        yield _price(spec, baseline, chosen)
        yield _proxies(chosen)
    else:
        yield _nearest(spec, result)
    if result.left_out:
        yield (
            f"Under {MIN_ROWS} searched rows lie behind a rate of "
            f"{series(map(quoted, result.left_out))}. No gap here covers them, and a model may "
            "treat them worse."
        )


def _wanted(spec: AlternativesSpec, result: AlternativesResult) -> str:
    noun, limit = METRICS[spec.rule].noun, points(spec.limit.limit).text
    if spec.max_gap is not None:
        return f"has a {noun} within {limit}"
    return f"has a smaller {noun} than {baseline_name(result)}, within {limit} of its accuracy"


def _moved(before: Compared, after: Compared, metric: str) -> str:
    style = METRICS[metric].style
    return moved(style(before), style(after))


def _shifts_the_rate(baseline: Judged, chosen: Chosen) -> bool:
    rate, shift = baseline.selection_rate.value or 0, chosen.selection_rate.change
    least = LARGE_SHARE * min(rate, 1 - rate) if excludes_zero(shift) else LARGE_SHIFT
    return abs(shift.value or 0) >= min(least, LARGE_SHIFT)


def _wider(spec: AlternativesSpec, chosen: Chosen) -> list[str]:
    """Other gaps that grow beyond chance, by their own intervals, so that no price is hidden."""
    return [g for g in OTHER_GAPS if g != spec.rule and (chosen.gaps[g].change.low or 0) > 0]


def _choice(spec: AlternativesSpec, chosen: Chosen) -> str:
    limit = points(spec.limit.limit).text
    aim = f"the fairest within {limit} of that accuracy"
    if spec.max_gap is not None:
        aim = f"the most accurate within a gap of {limit}"
    kept = {
        "pass": "The held-out rows confirm that it keeps the limit.",
        "inconclusive": "The held-out rows neither confirm nor rule out that it keeps the limit.",
        "fail": "The held-out rows show that it does not keep the limit, so do not rely on it.",
    }
    return (
        f"The choice, as {aim}, is {describe(chosen.search)}. Its held-out gap is "
        f"{points(chosen.gap)}, a change of {change(chosen.gap.change)}. Its accuracy is "
        f"{percent(chosen.accuracy).text}, a change of {change(chosen.accuracy.change)}. "
        f"{kept[chosen.limit]}"
    )


def _price(spec: AlternativesSpec, baseline: Judged, chosen: Chosen) -> str:
    shifts = [(g.after["selection_rate"].change, g) for g in chosen.groups if g.after]
    clear = sorted((s for s in shifts if excludes_zero(s[0])), key=lambda s: -(s[0].value or 0))
    said = [
        f"In {quoted(group.group)}, {group.gained:,} of {group.count:,} gain the favorable "
        f"decision and {group.lost:,} lose it."
        for _, group in clear[:1] + clear[1:][-1:]
    ] or ["No group's selection rate clearly changes."]
    for gap in _wider(spec, chosen):
        said.append(f"The {METRICS[gap].noun} {_moved(baseline.gaps[gap], chosen.gaps[gap], gap)}.")
    return " ".join(said)


def _proxies(chosen: Chosen) -> str:
    proxies = chosen.proxies
    heavier = [quoted(f.column) for f in chosen.features if f.after - f.before >= WEIGHS_MORE]
    said = [
        "The model reads no group, so it can narrow a gap only through features that go with one. "
        f"What it adds to an ordinary model's score tells {quoted(proxies.group)} from the rest "
        f"with an AUC of {ratio(proxies.adjustment_auc).text}, where 0.5 is not at all. A "
        f"model built to tell the group reaches {ratio(proxies.features_auc).text}."
    ]
    if proxies.features_auc >= GIVES_AWAY:
        said.append("These features give the group away, so the model is blind in name only.")
    if heavier:
        said.append(f"The chosen model gives more weight to {series(heavier)}.")
    return " ".join([*said, "This report does not say whether that is lawful."])


def _nearest(spec: AlternativesSpec, result: AlternativesResult) -> str:
    front, start = result.frontier, result.baseline.search
    closing = "That does not show that no such model exists, with other features or more rows."
    if not result.selection_rate and any(point.ruled_out for point in result.candidates):
        closing = f"For a rare outcome, give a `selection_rate`. {closing}"
    if not front:
        advice = "miss the selection rate, or " if result.selection_rate else ""
        return f"All the candidates {advice}do no better than guessing. {closing}"
    fairer = [point for point in front if point.gap < start.gap]
    nearest = front[0] if spec.max_gap is not None or not fairer else fairer[-1]
    return (
        f"{capital(describe(nearest))} came nearest: on the searched rows, a gap of "
        f"{points(nearest.gap).text} at an accuracy of {percent(nearest.accuracy).text}, against "
        f"{points(start.gap).text} and {percent(start.accuracy).text}. No plan was made. {closing}"
    )

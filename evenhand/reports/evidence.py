"""The evidence of a repair, which both the fit and every later batch report."""

import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low

import numpy as np

from evenhand.analyses.repair.outcome import (
    Outcome,
    differing_features,
    hidden_by_the_mean,
    is_implausible,
    judge,
    moved_far,
)
from evenhand.analyses.repair.result import Distribution, Evidence, ExposedCell, FeatureEvidence
from evenhand.reports.charts import (
    AFTER,
    BEFORE,
    MAX_SERIES,
    ORANGE,
    Axis,
    Chart,
    Key,
    Mark,
    Plot,
    Row,
    Rows,
    Series,
    foremost,
)
from evenhand.reports.numbers import Number, decimal, percent, ratio
from evenhand.reports.report import Tone
from evenhand.reports.tables import Table
from evenhand.reports.wording import left_to_tables, moved, quoted
from evenhand.tables import describe_group
from evenhand.words import counted, series

MAX_DISTRIBUTIONS = 6
MAX_CATEGORIES = 12
FEWEST_BINS = 10
BY_CHANCE = Key("By chance alone", ORANGE, "diamond")
LABELS_STAY = (
    "A repair moves only the features. Labels and all other columns stay as they were, so an audit "
    "of them finds the same gaps. For fairer decisions, a model must be retrained on repaired "
    "rows, and each row repaired before the model sees it."
)

HEADLINES: dict[Outcome, tuple[Tone, str]] = {
    "unmeasured": (
        "inconclusive",
        "Whether the features still reveal the group could not be measured",
    ),
    "unchanged": ("neutral", "The repair changed nothing in these rows"),
    "harm": ("adverse", "The features reveal the group more than before"),
    "harm_to_some": ("adverse", "The features reveal some of the groups more than before"),
    "maybe_harm": ("concern", "The features reveal the group, perhaps more than before"),
    "remains": ("concern", "The features still reveal the group"),
    "lessened": ("neutral", "The features reveal the group less, but still do"),
    "some_remain": ("concern", "The features still reveal some of the groups"),
    "features_differ": ("concern", "The groups still differ in some of the features"),
    "too_few_for_harm": (
        "inconclusive",
        "These rows are too few to tell whether the repair helps or does harm",
    ),
    "no_change": (
        "neutral",
        "These rows show no clear change in how far the features reveal the group",
    ),
    "partly_measured": (
        "inconclusive",
        "The features reveal the larger groups little, but some are too small to measure",
    ),
    "faint": ("neutral", "The features hold only a faint trace of the group"),
    "too_few_for_gain": (
        "inconclusive",
        "The features reveal the group less, but the rows are too few to say how little",
    ),
    "hidden": ("neutral", "After the repair, no clear trace of the group was found"),
}
RISK_OF_HARM = ("unmeasured", "harm", "harm_to_some", "maybe_harm", "too_few_for_harm", "no_change")


def headline(evidence: Evidence) -> str:
    text = HEADLINES[outcome := judge(evidence)][1]
    if far := moved_far(evidence):
        text += f"; {series(far, most=3)} moved very far"
    if is_implausible(evidence):
        text += "; it makes implausible rows"
    if evidence.given and outcome not in ("unmeasured", "unchanged"):
        return f"Among people alike in {series(evidence.given)}, {text[0].lower()}{text[1:]}"
    return text


def tone(evidence: Evidence) -> Tone:
    return HEADLINES[judge(evidence)][0]


def finding(evidence: Evidence) -> Iterator[str]:
    yield " ".join(_recoverability(evidence))
    if judge(evidence) in RISK_OF_HARM:
        yield (
            "A plan carries the sampling error of its research rows, so one that learned from few, "
            "or of features that hardly differed, can make the group easier to tell."
        )
    if costs := list(_costs(evidence)):
        yield f"The price is that {', and that '.join(costs)}."
    yield from _plausibility(evidence)
    yield from _model(evidence)
    yield LABELS_STAY


def _recoverability(evidence: Evidence) -> Iterator[str]:
    found = evidence.recoverability
    if found.before is None or found.after is None:
        yield f"The repair is unproven. {found.reason or 'Recoverability is undefined.'}"
        return
    yield (
        "A model was trained to tell the group from the features. Its score, the recoverability, "
        f"{course(found.before, found.after)} with the repair, where 0.5 is guessing and 1 is "
        "certainty."
    )
    if found.margin is not None:
        margin = decimal(found.margin)
        yield f"On these {evidence.rows:,} rows, chance alone can move it by {margin}."
    if cells := hidden_by_the_mean(evidence):
        yield (
            f"That is a mean over groups: for {series(map(_cell, cells), most=3)} it is up to "
            f"{decimal(max(cell.after for cell in cells))}."
        )
    if worse := next((cell for cell in cells if cell.worse), None):
        yield f"For {_cell(worse)} it {course(worse.before or 0, worse.after)}."
    if found.unmeasured:
        groups = series(map(quoted, found.unmeasured_groups), most=3)
        yield (
            f"It says nothing of the {percent(found.unmeasured)} of rows whose cells are too small "
            f"to measure{f', among them all of {groups}' if groups else ''}."
        )
    if columns := differing_features(evidence):
        yield f"Two groups are still far apart in {series(columns)}."


def _plausibility(evidence: Evidence) -> Iterator[str]:
    if (found := evidence.implausible) and (found.before or found.after):
        yield (
            f"After the repair {percent(found.after)} of rows are implausible, against "
            f"{percent(found.before)} before: they combine values as no research row does."
        )
    elif found and len(evidence.features) > 1:
        yield "No repaired row is implausible by the limits that the research rows show."


def _model(evidence: Evidence) -> Iterator[str]:
    if not (found := evidence.model):
        return
    before, after = found.before, found.after
    shown = percent(before.accuracy).text, percent(after.accuracy).text
    text = (
        "When a model of the outcome is retrained on repaired rows, its accuracy "
        f"{moved(*shown, rose=after.accuracy > before.accuracy)}"
    )
    if before.disparate_impact is not None and after.disparate_impact is not None:
        text += f", and its impact ratio {course(before.disparate_impact, after.disparate_impact)}"
    yield (
        f"{text}. The repair draws at random: with another seed, {percent(found.redrawn)} of that "
        "model’s decisions change."
    )


def course(before: float, after: float) -> str:
    return moved(decimal(before).text, decimal(after).text, rose=after > before)


def _cell(cell: ExposedCell) -> str:
    return quoted(cell.group) + (f" within {quoted(cell.stratum)}" if cell.stratum else "")


def _costs(evidence: Evidence) -> Iterator[str]:
    for kind in ("number", "category"):
        measured = [f for f in evidence.features if f.type == kind and f.damage]
        if most := max(measured, key=lambda feature: feature.damage or 0, default=None):
            cost = f"moves by {ratio(most.damage)} standard deviations (root mean square)"
            if kind == "category":
                cost = f"changes in {percent(most.damage)} of rows"
            most_changed = f", the {kind} most affected," * (len(measured) > 1)
            yield f"{most.column}{most_changed} {cost}"


def distance_chart(evidence: Evidence) -> Chart:
    features = foremost(evidence.features, lambda feature: feature.before.distance or 0)
    rows = [
        Row(
            each.column,
            [
                Mark(decimal(each.before.distance), BEFORE),
                Mark(decimal(each.after.distance_floor), BY_CHANCE),
                Mark(decimal(each.after.distance), AFTER),
            ],
            "moving",
        )
        for each in features
    ]
    return Chart(
        "How far apart the groups are, feature by feature",
        "The distance between the two groups that differ most: 0 if their distributions are the "
        "same, 1 if they do not overlap. Even a perfect repair leaves about what chance gives."
        + left_to_tables(len(features), len(evidence.features), "that differed most"),
        [Rows("", rows)],
    )


def distribution_chart(evidence: Evidence) -> Chart:
    measured = [feature for feature in evidence.features if feature.distribution.groups]
    features = foremost(measured, lambda f: f.before.distance or 0, MAX_DISTRIBUTIONS)
    sizes = {describe_group(g.group): g.rows for f in features for g in f.distribution.groups}
    names = foremost(list(sizes), sizes.__getitem__, MAX_SERIES)
    keys = {name: Key.numbered(place, name) for place, name in enumerate(names)}
    caption = "The better the repair, the more closely the groups coincide."
    if len(names) < len(sizes):
        caption += f" The {len(names)} largest groups are drawn."
    if len(features) < len(measured):
        caption += f" Only the {len(features)} features that differed most are shown."
    return Chart(
        "Each group’s distribution, before and after",
        caption + " The workbook has every bin.",
        [panel for feature in features for panel in _distributions(feature, keys)],
    )


def _pooled(feature: FeatureEvidence, keys: dict[str, Key]) -> Distribution:
    """The groups that are drawn, in bins wide enough that chance does not hide their shapes."""
    found = feature.distribution
    groups = [group for group in found.groups if describe_group(group.group) in keys]
    if not (found.edges and groups):
        return Distribution(categories=found.categories, groups=groups)
    bins, rows = len(found.edges) - 1, median_low(group.rows for group in groups)
    width = max(round(bins / max(math.sqrt(rows) / 2, FEWEST_BINS)), 1)
    starts = range(0, bins, width)

    def merged(shares: list[float]) -> list[float]:
        return [sum(shares[start : start + width]) for start in starts]

    return Distribution(
        edges=[*(found.edges[start] for start in starts), found.edges[-1]],
        groups=[
            g.model_copy(update={"before": merged(g.before), "after": merged(g.after)})
            for g in groups
        ],
    )


def _distributions(feature: FeatureEvidence, keys: dict[str, Key]) -> Iterator[Rows | Plot]:
    found = _pooled(feature, keys)
    groups = {keys[describe_group(group.group)]: group for group in found.groups}
    reach = (0, max((share for g in found.groups for share in g.before + g.after), default=1))
    for when in ("before", "after"):
        shares: dict[Key, list[float]] = {key: getattr(g, when) for key, g in groups.items()}
        title = f"{feature.column}, {when}"
        if found.edges:
            centres = [(low + high) / 2 for low, high in pairwise(found.edges)]
            lines = [Series(key, centres, values) for key, values in shares.items()]
            along = Axis("", scale="dates" if feature.distribution.dates else "linear")
            yield Plot(title, along, Axis("Share of the group", percent, reach), lines)
        elif found.categories:
            bins = range(len(found.categories))
            common = foremost(
                bins, lambda at: sum(g.before[at] for g in groups.values()), MAX_CATEGORIES
            )
            rows = [
                Row(
                    found.categories[at],
                    [Mark(percent(v[at]), key) for key, v in shares.items()],
                    "together",
                )
                for at in common
            ]
            partial = f" (the {len(common)} commonest values)" * (len(common) < len(bins))
            yield Rows(title + partial, rows, include=reach, axis="Share of the group")


def tables(evidence: Evidence) -> Iterator[Table]:
    yield Table(
        "Evidence by feature",
        [
            {
                "Feature": each.column,
                "Distance before": decimal(each.before.distance, each.before.reason),
                "Distance after": decimal(each.after.distance, each.after.reason),
                "Distance by chance": decimal(each.after.distance_floor, each.after.reason),
                "Divergence before": decimal(each.before.kld, each.before.reason),
                "Divergence after": decimal(each.after.kld, each.after.reason),
                "Divergence by chance": decimal(each.after.kld_floor, each.after.reason),
                "Damage": _damage(each),
            }
            for each in evidence.features
        ],
        f"Measured on {counted(evidence.rows, 'row')}. “By chance” is what the repaired feature "
        "shows when the groups are shuffled. Damage is the root mean square move in standard "
        "deviations or, for a category, the share of rows changed.",
    )
    yield Table(
        "Groups that can still be told",
        [
            {
                "Group": describe_group(cell.group),
                "Stratum": describe_group(cell.stratum),
                "Recoverability before": decimal(cell.before, "It was not recorded."),
                "Recoverability after": decimal(cell.after),
            }
            for cell in hidden_by_the_mean(evidence)
        ],
        "Each group against the others of its stratum.",
    )
    yield Table(
        "Distributions",
        [
            {
                "Feature": feature.column,
                "Group": describe_group(group.group),
                "Bin": name,
                "Share before": before,
                "Share after": after,
            }
            for feature in evidence.features
            for group in feature.distribution.groups
            for name, before, after in zip(_bins(feature), group.before, group.after, strict=True)
        ],
        most=0,
    )


def _damage(feature: FeatureEvidence) -> Number:
    return (percent if feature.type == "category" else decimal)(feature.damage, feature.reason)


def _bins(feature: FeatureEvidence) -> list[str]:
    found = feature.distribution
    edges = [_day(edge) if found.dates else f"{edge:.7g}" for edge in found.edges or []]
    return found.categories or [f"{low} to {high}" for low, high in pairwise(edges)]


def _day(days: float) -> str:
    return str(np.datetime64(math.ceil(days), "D"))

"""The evidence of a repair in charts and tables."""

import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low

import numpy as np

from evenhand.analyses.repair.conclusion import (
    hidden_by_the_mean,
)
from evenhand.analyses.repair.result import Distribution, Evidence, FeatureEvidence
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
from evenhand.reports.numbers import Number, decimal, percent
from evenhand.reports.tables import Table
from evenhand.reports.wording import left_to_tables
from evenhand.tables import describe_group
from evenhand.words import counted

MAX_DISTRIBUTIONS = 6
MAX_CATEGORIES = 12
FEWEST_BINS = 10
BY_CHANCE = Key("By chance alone", ORANGE, "diamond")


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
                "Recoverability before": decimal.or_undefined(cell.before, "It was not recorded."),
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

"""What a plan does, read from the plan alone, so that an imported one can say it too."""

import json
from collections.abc import Iterator
from typing import Any

from evenhand.model import Model
from evenhand.plans.alternatives import AlternativesPlan
from evenhand.plans.document import parse_plan
from evenhand.plans.impute import ImputePlan
from evenhand.plans.impute_models import Constants, Donors
from evenhand.plans.postprocess import DECISION, SCORE, Decider, PostprocessPlan
from evenhand.plans.repair import RepairPlan
from evenhand.reports.kinds.postprocess.wording import rule_name
from evenhand.reports.numbers import percent
from evenhand.tables import Partition, describe_group
from evenhand.words import counted, series

MAX_LISTED = 40

Facts = Iterator[tuple[str, str]]


class Fact(Model):
    name: str
    text: str


class PlanDescription(Model):
    """What a plan does to a batch: its method, its rule, and its thresholds or fills."""

    facts: list[Fact]


def describe(content: str) -> PlanDescription:
    """From a stored plan's JSON."""
    plan = parse_plan(json.loads(content))
    facts = [*_DESCRIBERS[plan.type](plan)]
    if plan.id_column:
        facts.append(("Draws", f"By {plan.id_column}, so a row gets one result in any batch."))
    return PlanDescription(facts=[Fact(name=name, text=text) for name, text in facts])


def _repair(plan: RepairPlan) -> Facts:
    yield "Does", f"Moves {_features(plan)}, so that they tell less about the group."
    yield "Method", f"{plan.method.capitalize()}, at {percent(plan.strength)} of the full repair."
    yield from _groups(plan.groups)
    if plan.strata.attributes:
        yield "Within", f"Each value of {_columns(plan.strata)}, whose own effect stays."


def _postprocess(plan: PostprocessPlan) -> Facts:
    yield "Does", f"Adds {SCORE} and {DECISION}, from {_features(plan)}."
    methods = {
        "subgroup": "A linear score that serves the worst-off group best.",
        "instantaneous": "A linear score that serves the worst-off row or period best.",
        "thresholds": "Thresholds on the score as it comes.",
        "reject_option": "Near the cut, the decision goes by the group (reject option).",
    }
    yield "Method", methods[plan.method]
    unless = ", unless the band’s width was given" * (plan.method == "reject_option")
    yield "Rule", f"{rule_name(plan.rule)}{unless}."
    yield from _groups(plan.partition)
    groups = plan.partition.groups if plan.partition and len(plan.deciders) > 1 else None
    names = [*map(describe_group, groups)] if groups else ["everyone"]
    for name, decider in zip(names[:MAX_LISTED], plan.deciders, strict=False):
        yield f"Threshold for {name}", _decision(decider, plan.favorable)
    if len(names) > MAX_LISTED:
        yield "Other thresholds", f"The export has {len(names) - MAX_LISTED:,} more."
    if plan.unknown_group:
        yield "If the group is not known", _decision(plan.unknown_group.decider, plan.favorable)


def _decision(decider: Decider, favorable: str) -> str:
    side = "above" if favorable == "high" else "below"
    ways = [(decider.outright, "favorable whatever the score")]
    for each in decider.thresholds:
        cut = f"{each.score:.10g}"
        passes = f"of {cut} or {side}" if each.tie_chance == 1 else f"{side} {cut}"
        if 0 < each.tie_chance < 1:
            passes += f", and by a draw for {percent(each.tie_chance)} of those at it"
        ways.append((each.weight, f"favorable with a score {passes}"))
    ways.append((1 - sum(share for share, _ in ways), "unfavorable whatever the score"))
    ways = [(share, way) for share, way in ways if share > 1e-9]
    if len(ways) == 1:
        return f"{ways[0][1].capitalize()}."
    return "By a draw: " + "; ".join(f"for {percent(share)}, {way}" for share, way in ways) + "."


def _alternatives(plan: AlternativesPlan) -> Facts:
    yield "Does", f"Adds {SCORE} and {DECISION}, from {_features(plan)}."
    model = plan.predictor.model
    trees = counted(len(model.roots), "decision tree") if model.type == "trees" else None
    yield "Method", f"{trees or 'A linear model'}."
    yield from _groups(None)
    yield "Threshold for everyone", "Favorable with a score above 0.5."


def _impute(plan: ImputePlan) -> Facts:
    yield "Does", f"Fills the blanks of {series(plan.columns, most=MAX_LISTED)}."
    imputer = plan.imputer
    if isinstance(imputer, Constants):
        yield "Method", "One value for each column."
        fills = zip(plan.features, imputer.values, strict=False)
        filled = [(feature, fill) for feature, fill in fills if feature.column in plan.columns]
        for feature, fill in filled[:MAX_LISTED]:
            number = f"{round(fill) if feature.column in plan.whole else fill:.10g}"
            value = feature.categories[int(fill)] if feature.categories else number
            moved = ", before it is moved for fairness" * (feature.column in plan.transports)
            yield f"Fill for {feature.column}", value + moved
    elif isinstance(imputer, Donors):
        rows = counted(len(imputer.columns[0]), "stored row")
        yield "Method", f"From the nearest {imputer.k:,} of {rows}, by {_features(plan)}."
    else:
        yield "Method", f"Regression on {_features(plan)}."
    if plan.flags:
        yield (
            "Also adds",
            f"{series(plan.flags.values(), most=MAX_LISTED)}: 1 where there was a blank.",
        )
    if plan.transports:
        yield (
            "Fairness",
            f"Each group’s fills move {percent(plan.fairness)} of the way to everyone’s.",
        )
    yield from _groups(plan.partition)


def _groups(partition: Partition | None) -> Facts:
    if partition is None or not partition.attributes:
        yield "Groups", "It reads no group."
    else:
        groups = series(map(describe_group, partition.groups), most=MAX_LISTED)
        yield "Groups", f"It needs each row’s {_columns(partition)}, and knows {groups}."


def _columns(partition: Partition) -> str:
    return series((attribute.column for attribute in partition.attributes), most=MAX_LISTED)


def _features(plan: Any) -> str:
    return series((feature.column for feature in plan.features), most=MAX_LISTED)


_DESCRIBERS: dict[str, Any] = {
    "repair": _repair,
    "postprocess": _postprocess,
    "alternatives": _alternatives,
    "impute": _impute,
}

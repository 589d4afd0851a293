"""Pieces of plain sentences."""

from collections.abc import Iterable, Sequence

from evenhand.analyses.result import Estimate
from evenhand.reports.numbers import Number
from evenhand.tables import Group, Label, Score, Value, describe_group
from evenhand.tables.probabilities import AnyAttribute
from evenhand.words import series

LONGEST_NAME = 80


def short(name: str) -> str:
    """Keeps both ends, since long names often differ only at one. Tables have the whole name."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def quoted(name: Group | Value | None) -> str:
    if name is None:
        return "blank"
    return f"“{short(describe_group(name) if isinstance(name, list) else str(name))}”"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def uncapital(text: str) -> str:
    return text[:1].lower() + text[1:]


def level(confidence: float) -> str:
    return f"{100 * confidence:g}%"


def moved(before: Number, after: Number) -> str:
    """From the figures as written, so that a sentence never has 3.1% rise to 3.1%."""
    if before.value is None or after.value is None:
        return f"is {before.text} before and {after.text} after"
    if before.text == after.text:
        return f"stays at {after.text}"
    verb = "rises" if after.value > before.value else "falls"
    return f"{verb} from {before.text} to {after.text}"


def excludes_zero(estimate: Estimate) -> bool:
    low, high = estimate.low, estimate.high
    return (low is not None and low > 0) or (high is not None and high < 0)


def favorable(label: Label | Score) -> str:
    """What is good for the person, as a clause: `hired is “yes”`."""
    if isinstance(label, Score):
        return f"{label.column} is {label.favorable}"
    if label.top:
        size = level(label.top) if label.top < 1 else f"{label.top:,.0f}"
        return f"{label.column} is in the top {size}"
    cuts = {
        "above": label.favorable_above,
        "below": label.favorable_below,
        "at least": label.favorable_at_least,
        "at most": label.favorable_at_most,
    }
    for side, cut in cuts.items():
        if cut is not None:
            return f"{label.column} is {side} {cut:,.10g}"
    values = label.favorable if isinstance(label.favorable, list) else [label.favorable]
    return f"{label.column} is {series(map(quoted, values), most=6, last='or')}"


def left_to_tables(shown: int, total: int, which: str) -> str:
    """A caption's last sentence, if anything was left out: `which` is such as `largest groups`."""
    if shown >= total:
        return ""
    return f" Only the {shown:,} {which} are drawn, of {total:,}; the tables have the rest."


def columns_of(attributes: Iterable[AnyAttribute]) -> str:
    return series(attribute.column for attribute in attributes)


def by_columns(columns: Sequence[str]) -> str:
    """`by race`, or `by race and sex together`."""
    return f"by {series(columns, most=len(columns))}{' together' * (len(columns) > 1)}"

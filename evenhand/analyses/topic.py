"""A few words that tell one job from another of its kind, before it has a result."""

from collections.abc import Mapping
from typing import Any

from evenhand.words import series

LONGEST = 200


def topic(spec: Mapping[str, Any]) -> str | None:
    """Such as `hired by sex and race, where year is 2025`, from a stored spec of any release."""
    roles = ("prediction", "score", "target", "value", "outcome")
    judged = next((_column(spec[role]) for role in roles if spec.get(role)), "")
    groups = series(map(_column, spec.get("sensitive") or []))
    about = " by ".join([judged, groups]).strip() if groups else judged
    where = series(f"{name} is {_wanted(each)}" for name, each in spec.get("where", {}).items())
    text = ", ".join(filter(None, [about, where and f"where {where}"]))
    return (text if len(text) <= LONGEST else f"{text[: LONGEST - 1]}…") or None


def _column(piece: Any) -> str:
    return str(piece.get("column") or piece.get("name") if isinstance(piece, dict) else piece)


def _wanted(wanted: Any) -> str:
    if isinstance(wanted, dict):
        ends = (("at least", wanted.get("min")), ("at most", wanted.get("max")))
        return " and ".join(f"{words} {_value(end)}" for words, end in ends if end is not None)
    return series(map(_value, wanted if isinstance(wanted, list) else [wanted]), last="or")


def _value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return "blank" if value is None else str(value)

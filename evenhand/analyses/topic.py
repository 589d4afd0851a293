"""A few words that tell one job from another of its kind, before it has a result."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from evenhand.tables import Value
from evenhand.tables.ranges import Condition, condition
from evenhand.words import series

LONGEST = 200
_WHERE = TypeAdapter(dict[str, Condition])


def topic(spec: Mapping[str, Any]) -> str | None:
    """Such as `hired by sex and race, where year is 2025`, from a stored spec of any release."""
    roles = ("prediction", "score", "target", "value", "outcome")
    judged = next((_column(spec[role]) for role in roles if spec.get(role)), "")
    judged = series(map(_column, spec.get("stages") or [])) or judged
    groups = series(map(_column, spec.get("sensitive") or []))
    about = " by ".join([judged, groups]).strip() if groups else judged
    wanted = _WHERE.validate_python(spec.get("where", {}))
    where = series(condition(name, each, _value) for name, each in wanted.items())
    law = "under Local Law 144" * (spec.get("preset") == "nyc_ll144")
    text = ", ".join(filter(None, [about, law, where and f"where {where}"]))
    return (text if len(text) <= LONGEST else f"{text[: LONGEST - 1]}…") or None


def _column(piece: Any) -> str:
    return str(piece.get("column") or piece.get("name") if isinstance(piece, dict) else piece)


def _value(value: Value) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)

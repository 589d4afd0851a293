"""How a spec names columns. Validated with `Against` as context, each field checks itself."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, ValidationInfo

from evenhand.errors import InvalidInput, listing
from evenhand.tables.profile import ColumnProfile, Profile, name_key
from evenhand.tables.values import BLANK, Value, require_unambiguous, value_key

_ISO_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


@dataclass(frozen=True)
class Against:
    profile: Profile
    where: Collection[str]
    """The columns that `where` names."""
    has_counts: bool = False
    """Whether a row stands for many people, so that a group may well have just one."""

    @property
    def filtered(self) -> bool:
        """Whether `where` drops rows, so that a value in the profile may never be met."""
        return bool(self.where)


def against(info: ValidationInfo) -> Against | None:
    return info.context if isinstance(info.context, Against) else None


def require_numbers(
    column: ColumnProfile, *, filtered: bool, or_dates: bool = False, or_codes: bool = False
) -> None:
    """`filtered` excuses any cell that `where` may leave out. `or_codes` is for a feature."""
    if column.type == "date" and not or_dates:
        raise InvalidInput(f"Column {column.name!r} must hold numbers, but it holds dates.")
    if filtered:
        return
    if column.doubt:
        raise InvalidInput(column.doubt)
    if column.stray:
        raise column.stray.complaint(column.name, column.unit, or_codes=or_codes)
    if column.type in ("text", "empty"):
        found = f"values such as {column.values[0].value!r}" if column.values else column.type
        raise InvalidInput(f"Column {column.name!r} must hold numbers, but it holds {found}.")


def require_weights(column: str, *, least: float, most: float) -> None:
    if least < 0:
        raise InvalidInput(
            f"Column {column!r} holds {least:g}, and a `weight` cannot be negative. "
            "Correct such rows, or leave them out with `where`."
        )
    if most == 0:
        raise InvalidInput(f"Every `weight` in column {column!r} is 0.")


def require_values(
    column: str, values: Sequence[Value | None], present: Sequence[str], *, needed: bool = True
) -> None:
    """Refuse a value that is ambiguous, or that is `needed` and not among the `present`."""
    for value in values:
        if isinstance(value, str) and value not in present:
            require_unambiguous(value, field=f"Column {column!r}")
    keys = {BLANK, *map(value_key, present)}
    if needed and (absent := [value for value in values if value_key(value) not in keys]):
        raise InvalidInput(
            f"Column {column!r} has no value {listing(absent)}. Its values are {listing(present)}."
        )


def wanted_days(column: ColumnProfile, values: Sequence[Value | None]) -> list[np.datetime64]:
    """The days that `where` names in a column of dates, if all are written as in 2024-01-31."""
    texts = [str(value) for value in values if value is not None]
    if column.type != "date" or column.doubt or not all(map(_ISO_DAY.fullmatch, texts)):
        return []
    try:
        return [np.datetime64(text) for text in texts]
    except ValueError as error:
        raise InvalidInput(f"Column {column.name!r}: {error}.") from None


def _resolved(name: str, info: ValidationInfo) -> str:
    context = against(info)
    return context.profile.column(name).name if context else name


def _numeric(name: str, info: ValidationInfo) -> str:
    if context := against(info):
        require_numbers(context.profile.column(name), filtered=context.filtered)
    return name


def require_distinct(names: list[str]) -> list[str]:
    keys = [name_key(name) for name in names]
    if len(set(keys)) < len(keys):
        twice = {name for name in names if keys.count(name_key(name)) > 1}
        raise InvalidInput(f"Column {listing(sorted(twice))} is named more than once.")
    return names


ColumnName = Annotated[
    str, Field(json_schema_extra={"format": "column"}), AfterValidator(_resolved)
]
"""Checked against a profile, it becomes the dataset's own spelling."""

NumberColumn = Annotated[ColumnName, AfterValidator(_numeric)]
ColumnNames = Annotated[list[ColumnName], AfterValidator(require_distinct)]


def _distinct_columns(attributes: Sequence[Any]) -> Sequence[Any]:
    require_distinct([attribute.column for attribute in attributes])
    return attributes


DistinctColumns = AfterValidator(_distinct_columns)
"""For a list of attributes of any shape."""

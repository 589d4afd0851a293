"""How a spec names columns. Validated with `Against` as context, each field checks itself."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from evenhand.errors import InvalidInput, listing
from evenhand.tables.profile import ColumnProfile, Profile, name_key


@dataclass(frozen=True)
class Against:
    profile: Profile
    where: Collection[str]
    """The columns that `where` names."""

    @property
    def filtered(self) -> bool:
        """Whether `where` drops rows, so that a value in the profile may never be met."""
        return bool(self.where)


def against(info: ValidationInfo) -> Against | None:
    return info.context if isinstance(info.context, Against) else None


def require_numbers(column: ColumnProfile, *, filtered: bool) -> None:
    if filtered:
        return
    if column.stray:
        raise column.stray.complaint(column.name)
    if not column.is_numeric and column.type != "boolean":
        found = f"values such as {column.values[0].value!r}" if column.values else column.type
        raise InvalidInput(f"Column {column.name!r} must hold numbers, but it holds {found}.")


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

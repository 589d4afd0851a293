"""The fields `features` and `categorical`, and which of a table's columns are categories."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from evenhand.analyses.spec import Spec
from evenhand.errors import InvalidInput, listing
from evenhand.limits import enforce
from evenhand.methods.arrays import require_moderate
from evenhand.plans.features import Feature
from evenhand.tables import ColumnNames, Profile, Table
from evenhand.tables.fields import require_numbers


class FeatureSpec(Spec):
    """A subclass that overrides `check` calls `super().check(profile)`."""

    features: Annotated[ColumnNames, Field(min_length=1)]
    """The columns to work from. Text is a category, and numbers and dates are quantities."""
    categorical: ColumnNames = Field(default_factory=list)
    """Features whose numbers or dates are only codes."""

    def check(self, profile: Profile) -> None:
        check_features(profile, self.features, self.categorical, filtered=bool(self.where))


def check_features(
    profile: Profile, features: Sequence[str], categorical: Sequence[str], *, filtered: bool
) -> None:
    """Refuse an empty column, a stray word among numbers, and an id taken for a category."""
    if strays := [name for name in categorical if name not in features]:
        raise InvalidInput(f"`categorical` lists {listing(strays)}, which is not a feature.")
    for name in features:
        column = profile.column(name)
        if column.type == "empty":
            raise InvalidInput(f"Column {name!r} has no values. Leave it out.")
        if column.is_quantity and name not in categorical:
            require_numbers(column, filtered=filtered, or_dates=True, or_codes=True)
            require_moderate(name, column.min or 0, column.max or 0)
        elif not filtered:
            enforce(
                "max_categories",
                column.distinct,
                what=f"Distinct values in column {name!r}",
                advice="It looks like an id, not a category. Leave it out.",
            )


def describe_features(
    table: Table, features: Sequence[str], categorical: Sequence[str] = ()
) -> list[Feature]:
    """Each column as a number, or as the categories that occur in this view of the table."""
    described = []
    for name in features:
        if table.describe(name).is_quantity and name not in categorical:
            described.append(Feature(column=name))
        elif names := table.categories(name).names:
            described.append(Feature(column=name, categories=names))
        else:
            raise InvalidInput(f"Column {name!r} has no values in the rows that are used.")
    return described


def encoded_widths(
    profile: Profile, features: Sequence[str], categorical: Sequence[str]
) -> dict[str, int]:
    """The terms that each feature gives a model: 1 for a number, and one for each category."""
    return {
        column.name: 1 if column.is_quantity and column.name not in categorical else column.distinct
        for column in map(profile.column, features)
    }

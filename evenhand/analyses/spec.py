"""The fields that every spec has."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from evenhand.errors import InvalidInput, listing
from evenhand.model import Model
from evenhand.plans.document import PlanName
from evenhand.plans.plan import Seed
from evenhand.tables import ColumnName, Profile, Value
from evenhand.tables.fields import Against
from evenhand.tables.table import require_values


def _listed(values: object) -> object:
    return values if isinstance(values, list) else [values]


Wanted = Annotated[
    list[Value],
    Field(min_length=1),
    BeforeValidator(_listed, json_schema_input_type=list[Value] | Value),
]


def _no_repeats(values: list[object]) -> list[object]:
    if repeated := [value for place, value in enumerate(values) if value in values[:place]]:
        raise InvalidInput(f"{listing(repeated)} is listed more than once.")
    return values


NoRepeats = AfterValidator(_no_repeats)
"""For a list of choices: `Annotated[list[Mechanism], NoRepeats]`."""


class Spec(Model):
    """A subclass narrows `kind` to a literal, and names columns with the types of `tables`."""

    kind: str
    dataset: str
    """The id of an uploaded dataset."""
    seed: Seed = 0
    """Fixes every random draw, so that one spec on the same data gives the same result."""
    where: dict[ColumnName, Wanted] = Field(default_factory=dict)
    """Keeps the rows that have one of these values in each column. It is no part of a plan."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    """The level of every interval and test."""

    def check(self, profile: Profile) -> None:
        """Raise InvalidInput for whatever else the profile shows to be wrong."""

    def checked(self, profile: Profile) -> Self:
        """The spec in the dataset's own spelling of its columns, if it suits the dataset."""
        context = Against(profile, where=list(self.where))
        try:
            spec = self.model_validate(self.model_dump(exclude_unset=True), context=context)
        except ValidationError as error:
            raise InvalidInput.from_validation(error) from None
        if len(spec.where) < len(self.where):
            raise InvalidInput("`where` names a column more than once.")
        for name, wanted in spec.where.items():
            if (values := profile.column(name).values) is not None:
                require_values(name, wanted, [entry.value for entry in values])
        spec.check(profile)
        return spec


class PlanSpec(Spec):
    """The spec of a kind that learns a plan."""

    name: PlanName | None = None
    """The plan is stored as the next version of this name. By default the kind's name."""
    id_column: ColumnName | None = None
    """Identifies a row, so that it gets the same result alone or in any batch."""


def require_separate(**roles: list[str]) -> None:
    """Refuse a column with two roles: `require_separate(features=[...], sensitive=[...])`."""
    role_of: dict[str, str] = {}
    for role, columns in roles.items():
        for column in columns:
            if role_of.setdefault(column, role) != role:
                raise InvalidInput(
                    f"Column {column!r} is in both `{role_of[column]}` and `{role}`. "
                    "Leave it out of one."
                )

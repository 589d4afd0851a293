"""The fields that every spec has."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    Field,
    ModelWrapValidatorHandler,
    model_validator,
)

from evenhand.analyses.copies import require_one_copy
from evenhand.errors import InvalidInput, listing
from evenhand.model import Model
from evenhand.plans.document import PlanName
from evenhand.plans.plan import Seed
from evenhand.tables import Attribute, ColumnName, Profile, Table, Value
from evenhand.tables.fields import Against, require_values, wanted_days
from evenhand.tables.profile import name_key
from evenhand.tables.ranges import Condition, Range
from evenhand.tables.unknown import USUAL, means_unknown
from evenhand.tables.values import (
    DEFAULT_MISSING,
    printable,
    require_unambiguous,
    value_key,
    value_keys,
)
from evenhand.words import counted

Where = dict[ColumnName, Condition]


def _no_repeats(values: list[object]) -> list[object]:
    if repeated := [value for place, value in enumerate(values) if value in values[:place]]:
        raise InvalidInput(f"{listing(repeated)} is listed more than once.")
    return values


NoRepeats = AfterValidator(_no_repeats)
"""For a list of choices: `Annotated[list[Mechanism], NoRepeats]`."""


def _storable(title: str | None) -> str | None:
    return printable(title) if title and title.strip() else None


class Unambiguous(Model):
    """Refuses text such as "45.000" wherever it was read as a number."""

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_ambiguous(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        spec = validate(given)
        _require_plain_numbers(given, spec, "")
        return spec


class Spec(Unambiguous):
    """A subclass narrows `kind` to a literal, and names columns with the types of `tables`."""

    judges_groups: ClassVar[bool] = False
    """Whether values such as "Declined" in its `sensitive` count as not known by default."""
    pools_copies: ClassVar[bool] = False
    """Whether it takes several completed copies of the same rows."""

    kind: str
    dataset: str
    """The id of an uploaded dataset."""
    title: Annotated[Annotated[str, Field(max_length=500)] | None, AfterValidator(_storable)] = None
    """Your own name for this job, to find it by. It changes no result."""
    seed: Seed = 0
    """Fixes every random draw, so that one spec on the same data gives the same result."""
    where: Where = Field(default_factory=dict)
    """Keeps the rows that have one of these values in each column, where null stands for a blank,
    or that lie in a range from `min` to `max`. It is no part of a plan."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    """The level of every interval and test."""

    def check(self, profile: Profile) -> None:
        """Raise InvalidInput for whatever else the profile shows to be wrong."""

    def checked(self, profile: Profile) -> Self:
        """The spec in the dataset's own spelling of its columns, if it suits the dataset."""
        context = Against(profile, list(self.where), has_counts=bool(getattr(self, "count", None)))
        fields = self.model_dump(exclude_unset=True)
        for attribute in self._sensitive if self.judges_groups else []:
            place = getattr(self, "sensitive", []).index(attribute)
            # A column that is not there is reported below, with the field that names it.
            with suppress(InvalidInput):
                if attribute.unknown is None and (usual := self._usual_unknown(attribute, profile)):
                    fields["sensitive"][place]["unknown"] = usual
        spec = self.from_input(fields, context=context)
        if len(spec.where) < len(self.where):
            raise InvalidInput("`where` names a column more than once.")
        for name, wanted in spec.where.items():
            column = profile.column(name)
            if isinstance(wanted, Range):
                wanted.require_suits(column, filtered=bool(spec._listed))
            elif column.values is not None and not wanted_days(column, wanted):
                require_values(name, wanted, [entry.value for entry in column.values])
        if not spec.pools_copies:
            require_one_copy(profile, spec.where, spec.kind)
        spec.check(profile)
        return spec

    def unknown_notes(self, table: Table) -> list[str]:
        """Which values of the sensitive columns were taken as not known, and in how many rows."""
        return [
            f"Column {attribute.column!r}: took {listing(sorted(found))} to mean that the group is "
            f"not known, in {counted(sum(found.values()), 'row')}. To treat every value as a "
            "group, give the attribute `unknown: []`."
            for attribute in self._sensitive
            if attribute.unknown and (found := _count(table, attribute.column, attribute.unknown))
        ]

    @property
    def _sensitive(self) -> list[Attribute]:
        return [each for each in getattr(self, "sensitive", None) or [] if type(each) is Attribute]

    @property
    def _listed(self) -> dict[str, list[Value | None]]:
        """The values that `where` lists, by folded column name."""
        return {name_key(c): wanted for c, wanted in self.where.items() if isinstance(wanted, list)}

    def _usual_unknown(self, attribute: Attribute, profile: Profile) -> list[str]:
        """A value that `reference` or `where` names is wanted as a group.

        So is one of just two values, as in "Disabled" or "Not declared": no other could be meant.
        """
        column = profile.column(attribute.column)
        if column.distinct <= 2 and attribute.rest is None:
            return []
        named = value_keys([attribute.reference, *self._listed.get(name_key(column.name), [])])
        present = USUAL if column.type == "text" else [column.stray.value] if column.stray else []
        if column.values is not None:
            present = [entry.value for entry in column.values]
        # A user who only took markers away wants them as values: NA may be Native American.
        defaults = value_keys([*DEFAULT_MISSING])
        markers = defaults if value_keys([*profile.notation.missing]) - defaults else set()
        return [
            value
            for value in present
            if (means_unknown(value) or value_key(value) in markers)
            and value_key(value) not in named
        ]


def _count(table: Table, column: str, values: list[Value]) -> dict[str, int]:
    """The rows of each of these values that occurs."""
    listed = table.describe(column).values
    if listed is not None and not table.rows.excluded:
        return {v.value: v.count for v in listed if value_key(v.value) in value_keys(values)}
    found = table.without(~table.blanking(values).is_missing(column), "other").categories(column)
    return dict(zip(found.names, found.counts.tolist(), strict=True))


def _require_plain_numbers(given: object, read: object, field: str) -> None:
    if isinstance(given, str) and isinstance(read, int | float):
        require_unambiguous(given, field=field.removeprefix("."))
    elif isinstance(given, list) and isinstance(read, list):
        for place, (part, value) in enumerate(zip(given, read, strict=False)):
            _require_plain_numbers(part, value, f"{field}[{place}]")
    elif isinstance(given, dict) and isinstance(read, dict | Model):
        values = dict(read)
        for key, part in given.items():
            _require_plain_numbers(part, values.get(key), f"{field}.{key}")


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


def require_count_or_id(count: str | None, id_column: str | None) -> None:
    if count and id_column:
        raise InvalidInput(
            "With `count` a row stands for many people, so it has no id. Give only one of `count` "
            "and `id_column`."
        )

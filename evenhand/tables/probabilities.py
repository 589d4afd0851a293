"""Groups that are known only as probabilities, such as BISG's guesses from surname and address."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from evenhand.errors import InvalidInput, listing
from evenhand.model import Model
from evenhand.tables.columns import MISSING
from evenhand.tables.fields import ColumnName, DistinctColumns, NumberColumn, require_distinct
from evenhand.tables.groups import Attribute, Group, Groups, read_groups
from evenhand.tables.table import Table
from evenhand.tables.values import value_key

MAX_GROUPS = 100
MAX_CELLS = 100_000_000
Name = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]


class ProbableAttribute(Model):
    """Groups known only as probabilities, as from BISG."""

    name: Name
    """What to call the attribute, such as race."""
    probabilities: Annotated[dict[Name, NumberColumn], Field(min_length=1, max_length=MAX_GROUPS)]
    """For each group, the column with the probability of belonging to it, from 0 to 1."""
    reference: Name | None = None
    """The group that others are compared with. By default the largest."""
    rest: Name = "(other)"
    """The name of one more group, which takes what the probabilities leave of 1."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_distinct(list(self.probabilities.values()))
        names = {value_key(name): name for name in (*self.probabilities, self.rest)}
        if len(names) <= len(self.probabilities):
            raise InvalidInput("Each group of `probabilities`, and `rest`, needs its own name.")
        if self.reference is not None:
            if value_key(self.reference) not in names:
                raise InvalidInput(
                    f"The `reference`, {self.reference!r}, is none of {listing(names.values())}."
                )
            self.reference = names[value_key(self.reference)]
        return self

    @property
    def column(self) -> str:
        """What results and reports call it. No such column need exist."""
        return self.name

    def read(self, table: Table) -> tuple[NDArray[np.float64], list[str]]:
        """(n, groups) and the groups' names. A row adds up to 1, or with any blank is all 0.

        A sum that misses 1 only by the columns' rounding is scaled to 1, and makes no `rest`.
        """
        columns = list(self.probabilities.values())
        chances = np.empty((table.height, len(columns) + 1), order="F")
        given, rest = chances[:, :-1], chances[:, -1]
        for place, column in enumerate(columns):
            given[:, place] = _read_probability(table, column)
        rest[:] = 1 - given.sum(axis=1)
        blank = np.isnan(rest)
        if blank.all():
            raise InvalidInput(f"No row has a value for each of {listing(columns)}.")
        slack = len(columns) * _last_place(given[np.flatnonzero(~blank)[:100_000]]) / 2 - 1e-9
        if len(wrong := np.flatnonzero(rest < -slack)):
            raise InvalidInput(
                f"The probabilities of {self.name!r} add up to {1 - rest[wrong[0]]:.7g} in row "
                f"{table.row_number(wrong[0]):,}, which is more than 1. Check that the groups of "
                f"{listing(columns)} do not overlap."
            )
        np.maximum(rest, 0, out=rest)
        rest *= (rest > slack).any()
        chances /= chances.sum(axis=1, keepdims=True)
        chances[blank] = 0
        return chances, [*self.probabilities, self.rest]


def _read_probability(table: Table, column: str) -> NDArray[np.float64]:
    numbers, whole = table.numbers(column), 100 if table.describe(column).unit == "%" else 1
    # Single precision can leave a certainty just above 1.
    if len(wrong := np.flatnonzero((numbers < 0) | (numbers > whole * (1 + 1e-6)))):
        is_percentage = whole < float(numbers[wrong[0]]) <= 100
        raise InvalidInput(
            f"Column {column!r} holds {numbers[wrong[0]]:.7g} in row "
            f"{table.row_number(wrong[0]):,}, and a probability is no less than 0 and no more than "
            f"1.{' If these are percentages, divide them by 100.' * is_percentage}"
        )
    return numbers / whole


def _last_place(numbers: NDArray[np.float64]) -> float:
    """The unit to which they were rounded, from 0.01 down to 0.000001."""
    places = (d for d in range(2, 6) if np.abs(numbers - numbers.round(d)).max() < 1e-7)
    return 10.0 ** -next(places, 6)


AnyAttribute = Attribute | ProbableAttribute
Some = TypeVar("Some", bound=AnyAttribute)


def _either(value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    value = {"column": value} if isinstance(value, str) else value
    try:
        return validate(value)
    except ValidationError:
        # Only the faults of the shape that was meant.
        is_probable = isinstance(value, dict) and "probabilities" in value
        shape = ProbableAttribute if is_probable else Attribute
        return shape.model_validate(value, context=info.context)


AnySensitive = Annotated[
    list[
        Annotated[
            AnyAttribute, WrapValidator(_either, json_schema_input_type=ColumnName | AnyAttribute)
        ]
    ],
    DistinctColumns,
    Field(min_length=1),
]
"""As `Sensitive`, for the kinds that also take a `ProbableAttribute`."""


def certain(attributes: Sequence[AnyAttribute]) -> list[Attribute]:
    return [attribute for attribute in attributes if isinstance(attribute, Attribute)]


def probable(attributes: Sequence[AnyAttribute]) -> list[ProbableAttribute]:
    return [attribute for attribute in attributes if isinstance(attribute, ProbableAttribute)]


def alone_and_crossed(attributes: list[Some]) -> list[list[Some]]:
    """Each attribute alone and then all of them, unless that would cross two probable ones."""
    alone = [[attribute] for attribute in attributes]
    return [*alone, attributes] if len(alone) > 1 and len(probable(attributes)) < 2 else alone


def columns_read(attributes: Sequence[AnyAttribute]) -> list[str]:
    columns = (column for each in probable(attributes) for column in each.probabilities.values())
    return [*(attribute.column for attribute in certain(attributes)), *columns]


@dataclass(frozen=True)
class Memberships:
    """Each of n rows' chance of being in each of the g groups that have any."""

    groups: Groups  # their names and reference, with no codes
    counts: NDArray[np.float64]  # (g,), the people expected in each
    known: NDArray[np.bool_]  # (n,), false for rows in no group
    _chances: NDArray[np.float64]  # (n, k), of the probable attribute
    _codes: NDArray[np.int32]  # (n,), the group by the other attributes
    _cells: NDArray[np.intp]  # (2, g), each group's code and column of chances

    @property
    def labels(self) -> list[Group]:
        return self.groups.labels

    @property
    def reference(self) -> int:
        return self.groups.reference

    def matrix(self) -> NDArray[np.float64]:
        """(n, g). A row adds up to 1 or, if it is in no group, to 0."""
        codes, columns = self._cells
        return np.asarray(self._chances[:, columns] * (self._codes[:, None] == codes))


def read_memberships(
    table: Table, attributes: Sequence[AnyAttribute], count: NDArray[np.float64] | None = None
) -> Memberships:
    """One probable attribute, crossed with any others. `count` (n,) is each row's people."""
    (guessed,) = probable(attributes)
    place = attributes.index(guessed)
    chances, names = guessed.read(table)
    others = read_groups(table, certain(attributes))
    people = (column if count is None else column * count for column in chances.T)
    expected = np.array(
        [np.bincount(others.codes + 1, column, len(others.labels) + 1)[1:] for column in people]
    ).T
    cells = np.array(expected.nonzero())
    labels = [
        [*others.labels[code][:place], names[column], *others.labels[code][place:]]
        for code, column in cells.T
    ]
    if not 0 < len(labels) <= MAX_GROUPS:
        raise InvalidInput(
            f"{listing(a.column for a in attributes)} make {len(labels):,} groups, and with "
            f"`probabilities` there must be from 1 to {MAX_GROUPS}."
        )
    if guessed.reference is not None and not chances[:, names.index(guessed.reference)].any():
        raise InvalidInput(
            f"No row has any probability of {guessed.reference!r}, the `reference` of "
            f"{guessed.name!r}."
        )
    if len(labels) * table.height > MAX_CELLS:
        raise InvalidInput(
            f"With `probabilities`, rows times groups may be at most {MAX_CELLS:,}, and here are "
            f"{table.height:,} rows in {len(labels)} groups. Take each attribute alone, or fewer "
            "rows with `where`."
        )
    counts = expected[expected > 0].astype(np.float64)
    settled = [*others.attributes]
    settled.insert(place, Attribute(column=guessed.name, reference=guessed.reference))
    groups = Groups(settled, labels, others.codes[:0], np.ceil(counts).astype(np.int64))
    known = chances.any(axis=1) & (others.codes != MISSING)
    return Memberships(groups, counts, known, chances, others.codes, cells)

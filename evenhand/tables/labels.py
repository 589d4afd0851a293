"""Outcomes, predictions and scores: which side of a column is the favorable one."""

import json
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationInfo, model_validator

from evenhand.errors import InvalidInput, listing
from evenhand.model import Model
from evenhand.tables.columns import MISSING
from evenhand.tables.fields import (
    Against,
    ColumnName,
    NumberColumn,
    against,
    require_numbers,
    require_values,
)
from evenhand.tables.table import Table
from evenhand.tables.values import BLANK, IfSet, Value, as_list, value_key, value_keys


def _with_a_side(given: object, *, example: str) -> object:
    if isinstance(given, str):
        form = json.dumps({"column": given[:80], "favorable": example}, ensure_ascii=False)
        raise InvalidInput(f"Say also what is good for the person, as in {form}.")
    return given


class Label(Model):
    """A column of outcomes or decisions."""

    column: ColumnName
    favorable: Value | list[Value | None] | None = None
    """The value or values that are good for the person. In a list, null stands for a blank."""
    unfavorable: Value | list[Value | None] | None = None
    """Required where more than one other value occurs, or where a blank is unfavorable."""
    favorable_above: float | None = None
    """Numbers strictly above this are favorable."""
    favorable_below: float | None = None
    """Numbers strictly below this are favorable."""
    favorable_at_least: Annotated[float | None, IfSet] = None
    """This number and those above it are favorable."""
    favorable_at_most: Annotated[float | None, IfSet] = None
    """This number and those below it are favorable."""
    top: Annotated[Annotated[float, Field(gt=0)] | None, IfSet] = None
    """The highest numbers are favorable: a share below 1, such as 0.1, or a count. All who tie
    with the last of them are favorable too."""

    @property
    def is_cut(self) -> bool:
        """Whether it is cut from numbers, and does not list values."""
        return bool(self._cuts)

    @property
    def _cuts(self) -> int:
        strict = self.favorable_above, self.favorable_below
        cuts = *strict, self.favorable_at_least, self.favorable_at_most, self.top
        return sum(cut is not None for cut in cuts)

    @property
    def blank(self) -> int:
        """What a blank is read as: 1, 0 or MISSING."""
        if BLANK in value_keys(self.favorable):
            return 1
        return 0 if BLANK in value_keys(self.unfavorable) else MISSING

    @model_validator(mode="before")
    @classmethod
    def _refuse_bare_name(cls, given: object) -> object:
        if isinstance(given, dict) and "classes" in given and "classes" not in cls.model_fields:
            raise InvalidInput(
                "`classes` goes only with the `prediction` and `outcome` of an audit. Here, say "
                "which values are `favorable`."
            )
        return _with_a_side(given, example="yes")

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        self._check_sides(against(info))
        return self

    def _check_sides(self, context: Against | None) -> None:
        favorable, unfavorable = value_keys(self.favorable), value_keys(self.unfavorable)
        if (self._cuts + bool(favorable - {BLANK}) or len(favorable)) != 1:
            raise InvalidInput(
                "Give exactly one of `favorable`, `favorable_above`, `favorable_below`, "
                "`favorable_at_least`, `favorable_at_most` and `top`. Where a blank is the good "
                "result, `favorable` is [null]."
            )
        if self.top and self.top > 1 and self.top % 1:
            raise InvalidInput(
                f"`top` is a share below 1 or a whole count, and {self.top:g} is neither."
            )
        if self._cuts and unfavorable - {BLANK}:
            raise InvalidInput("Beside a threshold, `unfavorable` can only be [null], a blank.")
        if both := favorable & unfavorable:
            raise InvalidInput(f"{listing(sorted(both))} is both favorable and unfavorable.")
        if context:
            self._check_column(context)

    def _check_column(self, context: Against) -> None:
        column = context.profile.column(self.column)
        named = value_keys(self.favorable) | value_keys(self.unfavorable)
        markers = [entry.value for entry in column.markers if value_key(entry.value) in named]
        if markers and self.blank == MISSING:
            raise InvalidInput(
                f"Column {self.column!r} reads {listing(markers)} as a blank. Write null for all "
                "its blanks, or upload the file with a `missing` that leaves that text out."
            )
        sides: list[int] = []
        if self._cuts:
            require_numbers(column, filtered=context.filtered)
            ends = np.array([column.min, column.max], dtype=np.float64)
            sides = [] if self.top else self.cut(ends).tolist()
        elif column.values is not None and not context.filtered:
            sides = self._sides([entry.value for entry in column.values])
        if column.missing and not context.filtered:
            self._require_meaning_of_blank(set(sides))

    def _sides(self, present: Sequence[str]) -> list[int]:
        """1 or 0 for each of a column's values, unless the label leaves one unexplained."""
        if not present and self.blank == MISSING:
            raise InvalidInput(f"Column {self.column!r} has no values.")
        favorable, unfavorable = value_keys(self.favorable), value_keys(self.unfavorable)
        others = [name for name in present if value_key(name) not in favorable | unfavorable]
        # One other value is taken to be the unfavorable one, unless that might hide a slip.
        implied = self.unfavorable is None and bool(others)
        needed = implied and len(present) > 1
        require_values(self.column, as_list(self.favorable), present, needed=needed)
        require_values(self.column, as_list(self.unfavorable), present, needed=False)
        if len(others) > implied:
            raise InvalidInput(
                f"Column {self.column!r} also holds {listing(others)}. List each value in "
                "`favorable` or `unfavorable`, or leave its rows out with `where`."
            )
        return [int(value_key(name) in favorable) for name in present]

    def cut(self, numbers: NDArray[np.float64]) -> NDArray[np.int8]:
        if self.favorable_above is not None:
            favored = numbers > self.favorable_above
        elif self.favorable_below is not None:
            favored = numbers < self.favorable_below
        elif self.favorable_at_least is not None:
            favored = numbers >= self.favorable_at_least
        elif self.favorable_at_most is not None:
            favored = numbers <= self.favorable_at_most
        else:
            raise InvalidInput(
                f"`top` ranks a whole dataset by {self.column!r}, so it cannot decide a batch. "
                "Give `favorable_at_least`."
            )
        labels = favored.view(np.int8)
        labels[np.isnan(numbers)] = self.blank
        return labels

    def _require_meaning_of_blank(self, sides: set[int]) -> None:
        """To leave the blanks out of such a column would make every group look alike."""
        if self.blank == MISSING and sides in ({0}, {1}):
            own, other = (
                ("favorable", "unfavorable") if 1 in sides else ("unfavorable", "favorable")
            )
            raise InvalidInput(
                f"Column {self.column!r} holds only {own} values and blanks. What does a blank "
                f"mean? If it is {other}, list null (a blank) in `{other}`."
            )

    def read(self, table: Table) -> NDArray[np.int8]:
        """(n,) 1 for favorable, 0 for unfavorable, MISSING for no value."""
        if self._cuts:
            labels = self.cut(table.numbers(self.column))
        else:
            categories = table.categories(self.column)
            lookup = [*self._sides(categories.names), self.blank]
            labels = np.array(lookup, dtype=np.int8)[categories.codes]
        if (labels == MISSING).any():
            self._require_meaning_of_blank({side for side in (0, 1) if (labels == side).any()})
        return labels


class AuditedLabel(Label):
    """A column of outcomes or decisions, which may have many classes."""

    classes: Annotated[bool, Field(exclude_if=lambda classes: not classes)] = False
    """In place of `favorable`: audit each of the column's values against the rest."""

    def _check_sides(self, context: Against | None) -> None:
        if not self.classes:
            super()._check_sides(context)
        elif self.is_cut or self.favorable is not None or self.unfavorable is not None:
            raise InvalidInput(
                "With `classes`, no value is favorable or unfavorable. Give one or the other."
            )


class Score(Model):
    """A column of scores."""

    column: NumberColumn
    favorable: Literal["high", "low"]
    """Which end is good for the person."""
    probability: bool = False
    """Whether the score is a probability: of the favorable outcome if `high`, else of the other."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_bare_name(cls, given: object) -> object:
        return _with_a_side(given, example="high")

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if (context := against(info)) and not context.filtered:
            column = context.profile.column(self.column)
            self._require_probabilities(np.array([column.min, column.max], dtype=np.float64))
        return self

    @property
    def sign(self) -> int:
        """1 or -1: the score times this is higher for those who are better off."""
        return 1 if self.favorable == "high" else -1

    def _require_probabilities(self, scores: NDArray[np.float64]) -> None:
        if self.probability and len(outside := scores[(scores < 0) | (scores > 1)]):
            raise InvalidInput(
                f"Column {self.column!r} holds {outside[0]:g}, and a probability lies from 0 to 1. "
                "Rescale it, or set `probability` to false."
            )

    def read(self, table: Table) -> NDArray[np.float64]:
        """(n,) the scores as they are, whichever end is favorable. NaN where missing."""
        scores = table.numbers(self.column)
        self._require_probabilities(scores)
        return scores

"""Outcomes, predictions and scores: which side of a column is the favorable one."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationInfo, model_validator

from evenhand.errors import InvalidInput, listing
from evenhand.model import Model
from evenhand.tables.columns import MISSING
from evenhand.tables.fields import ColumnName, NumberColumn, against, require_numbers
from evenhand.tables.table import Table, require_values
from evenhand.tables.values import Value, value_key


def _as_list(values: Value | list[Value] | None) -> list[Value]:
    return [] if values is None else values if isinstance(values, list) else [values]


def _keys(values: Value | list[Value] | None) -> set[str]:
    return {value_key(value) for value in _as_list(values)}


class Label(Model):
    """A column of outcomes or decisions."""

    column: ColumnName
    favorable: Value | list[Value] | None = None
    """The value or values that are good for the person."""
    unfavorable: Value | list[Value] | None = None
    """Required where more than one other value occurs."""
    favorable_above: float | None = None
    """Numbers strictly above this are favorable."""
    favorable_below: float | None = None
    """Numbers strictly below this are favorable."""

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        cuts = [cut for cut in (self.favorable_above, self.favorable_below) if cut is not None]
        if len(cuts) + bool(_keys(self.favorable)) != 1:
            raise InvalidInput(
                "Give exactly one of `favorable`, `favorable_above` and `favorable_below`."
            )
        if cuts and self.unfavorable is not None:
            raise InvalidInput("`unfavorable` goes only with `favorable`.")
        if both := _keys(self.favorable) & _keys(self.unfavorable):
            raise InvalidInput(f"{listing(sorted(both))} is both favorable and unfavorable.")
        if context := against(info):
            column = context.profile.column(self.column)
            if cuts:
                require_numbers(column, filtered=context.filtered)
            elif column.values is not None and not context.filtered:
                self._explain([entry.value for entry in column.values])
        return self

    def _explain(self, present: Sequence[str]) -> None:
        """Refuse a column with a value that the label leaves unexplained."""
        if not present:
            raise InvalidInput(f"Column {self.column!r} has no values.")
        named = _keys(self.favorable) | _keys(self.unfavorable)
        others = [name for name in present if value_key(name) not in named]
        if self.unfavorable is None and len(present) > 1 and others:
            require_values(self.column, _as_list(self.favorable), present)
        if len(others) > (self.unfavorable is None):
            raise InvalidInput(
                f"Column {self.column!r} also holds {listing(others)}. List each value in "
                "`favorable` or `unfavorable`, or leave its rows out with `where`."
            )

    def read(self, table: Table) -> NDArray[np.int8]:
        """(n,) 1 for favorable, 0 for unfavorable, MISSING for no value."""
        if self.favorable_above is not None:
            return _sign(table.numbers(self.column) - self.favorable_above)
        if self.favorable_below is not None:
            return _sign(self.favorable_below - table.numbers(self.column))
        categories = table.categories(self.column)
        self._explain(categories.names)
        favorable = _keys(self.favorable)
        lookup = [key in favorable for key in categories.keys]
        return np.array([*lookup, MISSING], dtype=np.int8)[categories.codes]


def _sign(margin: NDArray[np.float64]) -> NDArray[np.int8]:
    labels = (margin > 0).astype(np.int8)
    labels[np.isnan(margin)] = MISSING
    return labels


class Score(Model):
    """A column of scores."""

    column: NumberColumn
    favorable: Literal["high", "low"]
    """Which end is good for the person."""
    probability: bool = False
    """Whether the score is a probability: of the favorable outcome if `high`, else of the other."""

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if (context := against(info)) and not context.filtered:
            column = context.profile.column(self.column)
            self._require_probabilities(np.array([column.min, column.max], dtype=np.float64))
        return self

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

"""How a spec says which holes to make."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator

from evenhand.errors import InvalidInput, listing
from evenhand.methods.missing.amputation import (
    Mechanism,
    Pattern,
    Shape,
    components,
    default_patterns,
)
from evenhand.model import Model
from evenhand.tables import ColumnName, ColumnNames
from evenhand.tables.fields import require_distinct

__all__ = [
    "Mechanism",
    "PatternSpec",
    "Patterns",
    "Proportion",
    "Shape",
    "driven_by_group",
    "resolve_patterns",
]

Proportion = Annotated[float, Field(gt=0, lt=1)]


class PatternSpec(Model):
    """Columns that go missing together."""

    columns: Annotated[ColumnNames, Field(min_length=1)]
    frequency: Annotated[float, Field(gt=0, le=1e9)] = 1
    """How many rows draw this pattern, relative to the other patterns."""
    weights: dict[ColumnName, Annotated[float, Field(ge=-1e9, le=1e9)]] = Field(
        default_factory=dict
    )
    """The standardised columns whose weighted sum drives the risk. Weights that include one of the
    pattern's own columns are for MNAR, and any others are for MAR."""

    @field_validator("weights", mode="wrap")
    @classmethod
    def _each_column_once(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        weights = validate(given)
        require_distinct(list(given))
        return weights


Patterns = Annotated[list[PatternSpec], Field(min_length=1, max_length=200)]


def resolve_patterns(
    patterns: Sequence[PatternSpec] | None,
    columns: Sequence[str],
    position: Callable[[str], int],
    mechanisms: Sequence[Mechanism],
) -> list[Pattern]:
    """The patterns by column position, or the default ones. Refuses what would be ignored."""
    if patterns is None:
        return default_patterns([position(name) for name in columns])
    holed = [name for pattern in patterns for name in pattern.columns]
    if extra := sorted(set(holed) - set(columns)):
        raise InvalidInput(f"`patterns` makes holes in {listing(extra)}. Add it to `columns`.")
    if unused := [name for name in columns if name not in holed]:
        raise InvalidInput(f"`columns` lists {listing(unused)}, which is in no pattern.")
    resolved, drawn = [], {each for mechanism in mechanisms for each in components(mechanism)}
    for place, given in enumerate(patterns):
        weights = {position(name): weight for name, weight in given.weights.items()}
        pattern = Pattern(tuple(map(position, given.columns)), given.frequency, weights)
        if weights and pattern.weighted_for not in drawn:
            raise InvalidInput(
                f"patterns[{place}].weights do not suit {listing(mechanisms)}. MNAR needs a weight "
                "on one of the pattern's own columns, MAR only on other columns, and MCAR has none."
            )
        resolved.append(pattern)
    return resolved


def driven_by_group(patterns: Sequence[Pattern], mechanisms: Sequence[Mechanism]) -> bool:
    """Whether some holes are MAR with no weights to drive them, so that the group does."""
    some_mar = any("mar" in components(mechanism) for mechanism in mechanisms)
    return some_mar and not all(pattern.weighted_for == "mar" for pattern in patterns)

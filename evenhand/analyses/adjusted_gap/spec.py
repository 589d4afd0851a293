"""Which gap to adjust, and for what."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from evenhand.analyses.features import check_features
from evenhand.analyses.spec import Spec, require_count_or_id, require_separate
from evenhand.errors import InvalidInput, listing
from evenhand.tables import ColumnName, ColumnNames, Label, NumberColumn, Profile
from evenhand.tables.probabilities import (
    AnyAttribute,
    AnySensitive,
    alone_and_crossed,
    columns_read,
)


class AdjustedGapSpec(Spec):
    """Give either `target` or `outcome`."""

    judges_groups: ClassVar[bool] = True

    kind: Literal["adjusted_gap"]
    sensitive: AnySensitive
    """Each attribute gets its own regression and then, if there are several, their intersection."""
    target: NumberColumn | None = None
    """A number to compare, such as pay, a price or a model's score."""
    target_favorable: Literal["high", "low"] = "high"
    """Which end of the target is good for the person."""
    log: bool = False
    """Whether to regress the target's logarithm, which gives gaps in per cent."""
    outcome: Label | None = None
    """A decision or label to compare, in place of a target."""
    controls: ColumnNames = Field(default_factory=list)
    """The columns in which people must be alike. Text is a category, and numbers and dates are
    quantities."""
    categorical: ColumnNames = Field(default_factory=list)
    """Controls whose numbers or dates are only codes."""
    weight: NumberColumn | None = None
    """A column of sampling weights, none of them negative."""
    count: NumberColumn | None = None
    """A column that says how many people each row stands for."""
    id_column: ColumnName | None = None
    """Identifies a person, so that intervals allow for one person's repeated rows."""
    margin: Annotated[float, Field(gt=0)] | None = None
    """A gap too small to matter: in the target's units, or as a share of 1 with `log` or an
    outcome. By default 0.1 standard deviations of the target without its outliers. For an outcome
    it is 0.02, or a fifth of the rarer result's rate if that is less."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.target is None) == (self.outcome is None):
            raise InvalidInput("Give either a `target`, a number, or an `outcome`, a label.")
        if self.outcome and (self.log or self.target_favorable == "low"):
            raise InvalidInput("`log` and `target_favorable` go with a `target`, not an `outcome`.")
        require_count_or_id(self.count, self.id_column)
        if (self.outcome or self.log) and (self.margin or 0) >= 1:
            raise InvalidInput("With `log` or an `outcome`, `margin` is a share: 0.02 for 2%.")
        if strays := [name for name in self.categorical if name not in self.controls]:
            raise InvalidInput(f"`categorical` lists {listing(strays)}, which is not a control.")
        return self

    @property
    def measured(self) -> str:
        """The column whose gap is measured."""
        return self.outcome.column if self.outcome else self.target or ""

    @property
    def selections(self) -> list[list[AnyAttribute]]:
        return alone_and_crossed(self.sensitive)

    def check(self, profile: Profile) -> None:
        measured = {"outcome" if self.outcome else "target": [self.measured]}
        sensitive = columns_read(self.sensitive)
        require_separate(sensitive=sensitive, controls=self.controls, **measured)
        for role in ("weight", "count", "id_column"):
            if column := getattr(self, role):
                require_separate(sensitive=sensitive, **measured, **{role: [column]})
        if self.count and self.weight:
            require_separate(count=[self.count], weight=[self.weight])
        check_features(profile, self.controls, self.categorical, filtered=bool(self.where))

"""The spec of an imputer."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenhand.analyses.features import FeatureSpec, check_features
from evenhand.analyses.spec import PlanSpec, require_separate
from evenhand.errors import InvalidInput, TooLarge, listing
from evenhand.plans.impute_models import MAX_NEIGHBOURS
from evenhand.tables import Attributes, ColumnNames, Label, Profile

Method = Literal["auto", "mode", "mean", "indicator", "regression", "knn", "multiple"]

MAX_COPIED_CELLS = 100_000_000


class ImputeSpec(FeatureSpec, PlanSpec):
    """Learn a plan that fills holes, or with `multiple` make completed copies for an audit."""

    kind: Literal["impute"]
    sensitive: Attributes = Field(default_factory=list)
    """With `regression` and `knn` the group is one more predictor, so batches must have it."""
    method: Method = "auto"
    """Fill with the commonest value, the mean, a prediction, or the values of the nearest rows.
    `auto` is the commonest value, or the median of numbers among which none is common.
    `indicator` is the commonest value and a flag. `multiple` draws several completed copies."""
    k: Annotated[int, Field(ge=1, le=MAX_NEIGHBOURS)] = 5
    """The number of donors for `knn`."""
    columns: Annotated[ColumnNames, Field(min_length=1)] | None = None
    """The features to fill. By default all of them."""
    whole_numbers: bool = False
    """Round what is filled into a column that holds only whole numbers."""
    fairness: Annotated[float, Field(ge=0, le=1)] = 0
    """How far each group's fills move towards those of all groups: at 1 they are distributed
    alike. It needs `sensitive`, and costs accuracy."""
    outcome: Label | None = None
    """For `multiple` only: the label whose gap you will audit. Its holes are filled too."""
    imputations: Annotated[int, Field(ge=2, le=100)] = 20
    """The number of completed copies for `multiple`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.fairness and not self.sensitive:
            raise InvalidInput("`fairness` moves each group's fills, so it needs `sensitive`.")
        if self.method != "multiple":
            if self.outcome:
                raise InvalidInput(
                    "`outcome` is for the method `multiple`. A plan fills rows whose outcome is "
                    "not known yet, so leave it out."
                )
        elif not (self.sensitive and self.outcome):
            raise InvalidInput(
                "The method `multiple` needs `sensitive` and `outcome`: values that are drawn "
                "without regard to them would shrink the gaps that an audit measures."
            )
        elif self.fairness:
            raise InvalidInput(
                "`fairness` would hide the gaps that an audit of the copies measures. Leave it "
                "out, or use it with `regression` or `knn`."
            )
        return self

    @property
    def filled(self) -> list[str]:
        return self.columns or self.modelled

    @property
    def modelled(self) -> list[str]:
        return [*self.features, self.outcome.column] if self.outcome else self.features

    def check(self, profile: Profile) -> None:
        super().check(profile)
        outcome = [self.outcome.column] if self.outcome else []
        sensitive = [attribute.column for attribute in self.sensitive]
        require_separate(features=self.features, sensitive=sensitive, outcome=outcome)
        check_features(profile, outcome, [], filtered=bool(self.where))
        if strays := [name for name in self.filled if name not in self.modelled]:
            raise InvalidInput(f"`columns` lists {listing(strays)}, which is not a feature.")
        if self.method in ("regression", "knn") and len(self.features) + len(self.sensitive) < 2:
            raise InvalidInput(
                f"The method {self.method!r} needs another column to work from. "
                "Add features, or use `mean` or `mode`."
            )
        if self.method == "multiple" and not self.where:
            self.require_room(profile.rows)

    def require_room(self, rows: int) -> None:
        cells = rows * self.imputations * (len(self.modelled) + len(self.sensitive))
        if cells > MAX_COPIED_CELLS:
            raise TooLarge(
                f"The copies would have {cells:,} cells, and the limit is {MAX_COPIED_CELLS:,}. "
                "Ask for fewer `imputations` or `features`."
            )

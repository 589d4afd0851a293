"""What to audit."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenhand.analyses.features import check_features
from evenhand.analyses.spec import Spec, require_separate
from evenhand.errors import InvalidInput
from evenhand.tables import (
    Attribute,
    Attributes,
    ColumnNames,
    Label,
    NumberColumn,
    Profile,
    Score,
    Sensitive,
)

NYC_MIN_SHARE = 0.02


class AuditSpec(Spec):
    """Give at least one of `outcome`, `prediction` and `score`."""

    kind: Literal["audit"]
    sensitive: Sensitive
    """Each attribute is audited alone and then, if there are several, their intersection."""
    outcome: Label | None = None
    """What really happened. With no `prediction`, these labels are themselves audited."""
    prediction: Label | None = None
    """The decision to audit."""
    score: Score | None = None
    """A score to audit."""
    weight: NumberColumn | None = None
    """A column of sampling weights, none of them negative."""
    given: Attributes = Field(default_factory=list)
    """Legitimate factors. Groups are also compared within the strata that these make."""
    features: ColumnNames = Field(default_factory=list)
    """Columns to examine as proxies of the groups."""
    categorical: ColumnNames = Field(default_factory=list)
    """Features whose numbers are only codes."""
    preset: Literal["nyc_ll144"] | None = None
    """The tables of a New York City Local Law 144 bias audit, by sex and by race or ethnicity."""
    min_share: Annotated[float, Field(ge=0, lt=1)] | None = None
    """A group with a smaller share of the rows does not set the highest rate for the impact ratios.
    By default 0.02 with `nyc_ll144`, and otherwise 0."""
    calibration_bins: Annotated[int, Field(ge=1, le=100)] = 10
    """The number of equally wide bins of a probability in `calibration_error`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.outcome or self.prediction or self.score):
            raise InvalidInput("Give an `outcome`, a `prediction` or a `score` to audit.")
        if self.min_share is None:
            self.min_share = NYC_MIN_SHARE if self.preset else 0
        if self.preset and len(self.sensitive) != 2:
            raise InvalidInput(
                "The preset nyc_ll144 needs exactly two attributes in `sensitive`: "
                "sex, and race or ethnicity."
            )
        if self.preset and self.min_share > NYC_MIN_SHARE:
            raise InvalidInput("With the preset nyc_ll144, `min_share` may be at most 0.02.")
        if self.preset and self.weight:
            raise InvalidInput("The preset nyc_ll144 counts people. Leave `weight` out.")
        return self

    @property
    def selections(self) -> list[list[Attribute]]:
        """Each attribute alone and then, if there are several, all of them."""
        alone = [[attribute] for attribute in self.sensitive]
        return [*alone, self.sensitive] if len(alone) > 1 else alone

    @property
    def judges_score_apart(self) -> bool:
        return bool(self.score and (self.prediction or self.outcome))

    @property
    def families(self) -> int:
        """The sets of verdicts, which share the risk of a false `adverse`."""
        return len(self.selections) * (1 + self.judges_score_apart)

    def check(self, profile: Profile) -> None:
        roles = {
            "given": [attribute.column for attribute in self.given],
            "features": self.features,
            "weight": [self.weight] if self.weight else [],
            "outcome": [self.outcome.column] if self.outcome else [],
            "prediction": [self.prediction.column] if self.prediction else [],
            "score": [self.score.column] if self.score else [],
        }
        sensitive = [attribute.column for attribute in self.sensitive]
        for role, columns in roles.items():
            require_separate(sensitive=sensitive, **{role: columns})
        # A column would explain all of its own gap.
        judged = next(role for role in ("prediction", "outcome", "score") if roles[role])
        require_separate(given=roles["given"], **{judged: roles[judged]})
        check_features(profile, self.features, self.categorical, filtered=bool(self.where))
        if self.where:
            return
        if self.weight:
            column = profile.column(self.weight)
            if column.min is not None and column.max is not None:
                require_weights(self.weight, least=column.min, most=column.max)


def require_weights(column: str, *, least: float, most: float) -> None:
    if least < 0:
        raise InvalidInput(
            f"Column {column!r} holds {least:g}, and a `weight` cannot be negative. "
            "Correct such rows, or leave them out with `where`."
        )
    if most == 0:
        raise InvalidInput(f"Every `weight` in column {column!r} is 0.")

"""The spec of a repair."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from evenhand.analyses.features import FeatureSpec
from evenhand.analyses.spec import PlanSpec, require_separate
from evenhand.errors import InvalidInput
from evenhand.plans.repair import Strength
from evenhand.tables import Attributes, Label, Profile, Sensitive

Supports = Literal["auto"] | Annotated[int, Field(ge=2, le=1_000)]


class RepairFields(FeatureSpec):
    """What a repair and a study of repairs have in common."""

    sensitive: Sensitive
    """The groups that the features must not reveal."""
    given: Attributes = Field(default_factory=list)
    """Legitimate factors. Groups are made alike within each stratum that these define."""
    outcome: Label | None = None
    """What a model will predict from the features. The repair then keeps what predicts it."""
    method: Literal["quantile", "grid"] = "quantile"
    """`quantile` is exact; `grid` works on evenly spaced points, and `supports` implies it."""
    joint: bool = True
    """Whether to repair the features' relations to each other as well, and keep rows plausible."""
    strength: Strength = 1.0
    """From 0, which changes nothing, to 1, the full repair."""
    smoothing: Literal["auto"] | Annotated[float, Field(ge=0, le=10)] = "auto"
    """Noise that hides the research set's sampling error. 0 is none, and 2 is typical. `auto`
    also leaves alone what differs only by chance, and refuses a fit that does harm."""

    @model_validator(mode="before")
    @classmethod
    def _supports_need_a_grid(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or fields.get("supports", "auto") in ("auto", ["auto"]):
            return fields
        if fields.get("method") == "quantile":
            raise InvalidInput("`supports` applies only to the `method` 'grid'. Leave it out.")
        return {"method": "grid", **fields}

    def check(self, profile: Profile) -> None:
        super().check(profile)
        sensitive = [attribute.column for attribute in self.sensitive]
        require_separate(sensitive=sensitive, features=self.features)
        require_separate(sensitive=sensitive, given=[a.column for a in self.given])
        if self.outcome:
            require_separate(
                outcome=[self.outcome.column], features=self.features, sensitive=sensitive
            )
            require_separate(outcome=[self.outcome.column], given=[a.column for a in self.given])
        columns = map(profile.column, sensitive)
        if all(column.distinct + (column.missing > 0) < 2 for column in columns):
            raise InvalidInput("All rows are in one `sensitive` group. A repair needs two or more.")


class RepairSpec(RepairFields, PlanSpec):
    """Learn a plan that moves features until they no longer reveal the sensitive group."""

    kind: Literal["repair"]
    supports: Supports = "auto"
    """The number of grid points for each numeric feature, with `grid`."""

    def check(self, profile: Profile) -> None:
        super().check(profile)
        if self.id_column is not None:
            require_separate(
                id_column=[self.id_column],
                features=self.features,
                sensitive=[attribute.column for attribute in self.sensitive],
            )

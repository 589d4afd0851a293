"""Which models to compare."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from evenhand.analyses.checks import SELECTION_GAPS, Check, Checks, require_attributes
from evenhand.analyses.spec import Spec, require_count_or_id, require_separate
from evenhand.errors import InvalidInput, listing
from evenhand.model import Model
from evenhand.tables import Attribute, ColumnName, Label, NumberColumn, Profile, Score, Sensitive
from evenhand.tables.probabilities import alone_and_crossed
from evenhand.tables.values import fold

MAX_MODELS = 30


class Contender(Model):
    """A model's decisions, its scores or both."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    """What the report calls it."""
    prediction: Label | None = None
    """Its decision. To cut a score, give a threshold or `top` here."""
    score: Score | None = None
    """Its score, for the AUC. With no `prediction`, the better half counts as selected."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.prediction or self.score):
            raise InvalidInput("Give the model a `prediction`, a `score` or both.")
        return self

    @property
    def columns(self) -> list[str]:
        return [part.column for part in (self.prediction, self.score) if part]

    def lacks(self, metric: str) -> str | None:
        """Why the model has no such metric."""
        if metric in ("selection_rate", *SELECTION_GAPS):
            return None
        needed = "score" if metric == "auc" else "prediction"
        return None if getattr(self, needed) else f"Model {self.name!r} has no {needed}."

    def unlike(self, baseline: "Contender", metric: str) -> str | None:
        """Why the metric has no change from the baseline's."""
        reason = self.lacks(metric) or baseline.lacks(metric)
        if not reason and metric != "auc" and bool(self.prediction) != bool(baseline.prediction):
            return "One model has a prediction, and the other only a score."
        return reason


class CompareSpec(Spec):
    """Every model is judged on the same rows."""

    judges_groups: ClassVar[bool] = True

    kind: Literal["compare"]
    sensitive: Sensitive
    """Gaps are measured by each attribute and then, if there are several, by their intersection."""
    outcome: Label
    """What really happened."""
    models: Annotated[list[Contender], Field(min_length=2, max_length=MAX_MODELS)]
    """The first is the baseline, and the others are the candidates."""
    checks: Checks = Field(default_factory=list)
    """Limits that each candidate is held to."""
    weight: NumberColumn | None = None
    """A column of sampling weights, none of them negative."""
    count: NumberColumn | None = None
    """A column that says how many people each row stands for."""
    id_column: ColumnName | None = None
    """Identifies a person, so that the intervals allow for people with several rows."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [fold(model.name) for model in self.models]
        if twice := {model.name for model in self.models if names.count(fold(model.name)) > 1}:
            raise InvalidInput(f"models: give each its own name; {listing(sorted(twice))} recurs.")
        require_count_or_id(self.count, self.id_column)
        require_attributes(self.checks, [attribute.column for attribute in self.sensitive])
        for place, check in enumerate(self.checks):
            if reason := self._unanswerable(check):
                raise InvalidInput(f"checks[{place}]: {check.metric} cannot be checked. {reason}")
        return self

    def _unanswerable(self, check: Check) -> str | None:
        if check.metric == "conditional_parity":
            return "It needs strata: audit each model with `given`."
        baseline, *candidates = self.models
        reasons = (
            model.unlike(model if check.worse_by is None else baseline, check.metric)
            for model in candidates
        )
        return next(filter(None, reasons), None)

    @property
    def selections(self) -> list[list[Attribute]]:
        return alone_and_crossed(self.sensitive)

    def check(self, profile: Profile) -> None:
        judged = {
            "outcome": [self.outcome.column],
            "models": [column for model in self.models for column in model.columns],
        }
        sizes = {"weight": self.weight, "count": self.count, "id_column": self.id_column}
        for role, columns in judged.items():
            require_separate(
                sensitive=[attribute.column for attribute in self.sensitive],
                **{role: columns},
                **{name: [column] for name, column in sizes.items() if column},
            )

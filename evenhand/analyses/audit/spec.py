"""What to audit."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from evenhand.analyses.audit.pooled import require_poolable
from evenhand.analyses.audit.publication import Publication
from evenhand.analyses.checks import Checks, require_attributes, require_auditable
from evenhand.analyses.copies import stacked_by
from evenhand.analyses.features import check_features
from evenhand.analyses.spec import NoRepeats, Spec, require_count_or_id, require_separate
from evenhand.errors import InvalidInput
from evenhand.tables import (
    ColumnName,
    ColumnNames,
    Label,
    NumberColumn,
    Profile,
    Score,
)
from evenhand.tables.fields import require_weights
from evenhand.tables.groups import Factors
from evenhand.tables.labels import AuditedLabel
from evenhand.tables.probabilities import (
    AnyAttribute,
    AnySensitive,
    alone_and_crossed,
    columns_read,
    probable,
)

NYC_MIN_SHARE = 0.02
SMALL_GROUP = 30
NOT_WITH_PROBABILITIES = {
    "given": "strata are compared by counting groups. An adjusted_gap takes them as `controls`",
    "features": "proxies and nearest matches need each person's own group",
    "preset": "its tables count people by their own category, and not by an inferred one",
    "stages": "the probabilities no longer hold among those who passed a stage",
    "classes": "name one class at a time as `favorable`",
    "target": "give the error of each row as the `score`",
}

JudgedRate = Literal["selection_rate", "scoring_rate"]


class AuditSpec(Spec):
    """Give at least one of `outcome`, `prediction`, `score` and `stages`."""

    judges_groups: ClassVar[bool] = True
    pools_copies: ClassVar[bool] = True

    kind: Literal["audit"]
    sensitive: AnySensitive
    """Each attribute is audited alone and then, if there are several, their intersection."""
    outcome: AuditedLabel | None = None
    """What really happened. With no `prediction`, these labels are themselves audited."""
    prediction: AuditedLabel | None = None
    """The decision to audit."""
    score: Score | None = None
    """A score to audit."""
    target: NumberColumn | None = None
    """The true number that `score` predicts, for its errors by group."""
    stages: Annotated[list[Label], Field(max_length=20), NoRepeats] = Field(default_factory=list)
    """In place of `prediction`, the steps of a funnel in order. Each is audited among those who
    passed the one before, and then all of them end to end."""
    weight: NumberColumn | None = None
    """A column of sampling weights, none of them negative."""
    count: NumberColumn | None = None
    """A column that says how many people each row stands for."""
    id_column: ColumnName | None = None
    """Identifies a person, who may have several rows. Intervals and tests allow for that."""
    given: Factors = Field(default_factory=list)
    """Legitimate factors. Groups are also judged within the strata that these make."""
    features: ColumnNames = Field(default_factory=list)
    """Columns to examine as proxies of the groups."""
    categorical: ColumnNames = Field(default_factory=list)
    """Features whose numbers are only codes."""
    checks: Checks = Field(default_factory=list)
    """Your own limits on the gaps. A check that fails is a concern."""
    preset: Literal["nyc_ll144"] | None = None
    """The tables of a New York City Local Law 144 bias audit, by sex and by race or ethnicity."""
    publication: Publication | None = None
    """With `nyc_ll144`: your own words for the summary that is to be published."""
    min_share: Annotated[float, Field(ge=0, lt=1)] | None = None
    """A group with a smaller share of the rows does not set the highest rate, and no other is
    judged against it. By default 0.02 with `nyc_ll144`, and otherwise 0."""
    min_rows: Annotated[int, Field(ge=0)] | None = None
    """A group with fewer rows does not set the highest rate while another has this many.
    By default 30, and 0 with `nyc_ll144`."""
    calibration_bins: Annotated[int, Field(ge=1, le=100)] = 10
    """The number of equally wide bins of a probability in `calibration_error`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.outcome or self.prediction or self.score or self.stages):
            raise InvalidInput("Give an `outcome`, a `prediction` or a `score` to audit.")
        self._check_model()
        require_count_or_id(self.count, self.id_column)
        if self.min_share is None:
            self.min_share = NYC_MIN_SHARE if self.preset else 0
        if self.min_rows is None:
            self.min_rows = 0 if self.preset else SMALL_GROUP
        if self.preset and self.min_rows:
            raise InvalidInput("The preset nyc_ll144 goes by `min_share`. Leave `min_rows` out.")
        if self.preset and len(self.sensitive) != 2:
            raise InvalidInput(
                "The preset nyc_ll144 needs exactly two attributes in `sensitive`: "
                "sex, and race or ethnicity."
            )
        if self.preset and self.min_share > NYC_MIN_SHARE:
            raise InvalidInput("With the preset nyc_ll144, `min_share` may be at most 0.02.")
        if self.preset and self.weight:
            raise InvalidInput(
                "The preset nyc_ll144 counts people. Leave `weight` out or, if it is a number of "
                "people, give it as `count`."
            )
        return self

    def _check_model(self) -> None:
        if self.target and not self.score:
            raise InvalidInput("`target` needs the `score` that predicts it.")
        if len(self.stages) == 1 or (self.stages and self.prediction):
            raise InvalidInput(
                "Give either one decision as `prediction`, or two or more as `stages`."
            )
        if self.stages and self.preset:
            raise InvalidInput(
                "The preset nyc_ll144 is of one tool's decision. Give that stage as `prediction`, "
                "and keep those who reached it with `where`."
            )
        if not self.has_classes:
            return
        if not all(label.classes for label in (self.prediction, self.outcome) if label):
            raise InvalidInput("Give `classes` in both `prediction` and `outcome`, or in neither.")
        if any(check.metric == "conditional_parity" for check in self.checks):
            raise InvalidInput(
                "With `classes`, no one conditional_parity holds for all of them. To check it, "
                "name one class as `favorable`."
            )
        for field in ("score", "stages", "features", "preset"):
            if getattr(self, field):
                raise InvalidInput(
                    f"`{field}` needs one favorable side, and with `classes` there is none. Leave "
                    "it out, or list the `favorable` classes."
                )

    @property
    def has_classes(self) -> bool:
        return any(label and label.classes for label in (self.prediction, self.outcome))

    @property
    def shares(self) -> int:
        """How many audits share the risk of a false alarm, as those of stages and classes do."""
        return 1

    @property
    def gap_confidence(self) -> float:
        return self.confidence

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if self.publication and not self.preset:
            raise InvalidInput("`publication` is for the preset nyc_ll144. Give that too.")
        for field, why in NOT_WITH_PROBABILITIES.items():
            is_given = self.has_classes if field == "classes" else getattr(self, field)
            if is_given and probable(self.sensitive):
                raise InvalidInput(f"`probabilities` cannot be combined with `{field}`: {why}.")
        return self

    @property
    def selections(self) -> list[list[AnyAttribute]]:
        return alone_and_crossed(self.sensitive)

    @property
    def judges_score_apart(self) -> bool:
        return bool(self.score and (self.prediction or self.outcome))

    @property
    def judged_rates(self) -> list[JudgedRate]:
        """The rates that the four-fifths rule is applied to."""
        rates: list[JudgedRate] = ["selection_rate"] if self.prediction or self.outcome else []
        return [*rates, "scoring_rate"] if self.score else rates

    @property
    def matched_on(self) -> list[str]:
        """The features less the judged result, in which matches would otherwise always agree."""
        judged = [*self.stages] or (self.prediction or self.outcome or self.score,)
        columns = {label.column for label in judged if label}
        return [name for name in self.features if name not in columns]

    @property
    def sets_of_verdicts(self) -> int:
        """For each of the `selections`."""
        return len(self.judged_rates) * (2 if self.given else 1)

    @property
    def families(self) -> int:
        """All the sets of verdicts, which share the risk of a false `adverse`."""
        return self.shares * len(self.selections) * self.sets_of_verdicts

    @property
    def further_looks(self) -> int:
        """For each of the `selections`, the searches for a concern beyond the labels and score."""
        return bool(self.target) * (4 + bool(self.given))

    def check(self, profile: Profile) -> None:
        if copies := stacked_by(profile, self.where):
            require_poolable(self, copies)
        require_attributes(self.checks, [attribute.column for attribute in self.sensitive])
        has_errors = bool(self.outcome and (self.prediction or self.stages))
        require_auditable(self.checks, has_errors=has_errors, has_strata=bool(self.given))
        if self.checks and self.score and self.outcome and not has_errors:
            raise InvalidInput(
                "checks: with no `prediction` the gaps are the outcome's, and say nothing of the "
                "`score`. Cut the score into a `prediction`, or leave out the `outcome` to check "
                "the score, or the `score` to check the outcome."
            )
        roles = {
            "given": [attribute.column for attribute in self.given],
            "features": self.features,
            "weight": [self.weight] if self.weight else [],
            "count": [self.count] if self.count else [],
            "id_column": [self.id_column] if self.id_column else [],
            "outcome": [self.outcome.column] if self.outcome else [],
            "prediction": [self.prediction.column] if self.prediction else [],
            "score": [self.score.column] if self.score else [],
            "target": [self.target] if self.target else [],
            "stages": [stage.column for stage in self.stages],
        }
        sensitive = columns_read(self.sensitive)
        for role, columns in roles.items():
            require_separate(sensitive=sensitive, **{role: columns})
        for role in ("weight", "outcome", "prediction", "score", "target", "stages"):
            require_separate(count=roles["count"], **{role: roles[role]})
        for role in ("given", "features", "weight", "outcome", "prediction", "score", "stages"):
            require_separate(id_column=roles["id_column"], **{role: roles[role]})
        require_separate(target=roles["target"], score=roles["score"])
        # A column would explain all of its own gap.
        judged = next(role for role in ("stages", "prediction", "outcome", "score") if roles[role])
        require_separate(given=roles["given"], **{judged: roles[judged]})
        check_features(profile, self.features, self.categorical, filtered=bool(self.where))
        if self.where:
            return
        if self.weight:
            column = profile.column(self.weight)
            if column.min is not None and column.max is not None:
                require_weights(self.weight, least=column.min, most=column.max)

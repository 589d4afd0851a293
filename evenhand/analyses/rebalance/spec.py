"""What to rebalance, and how."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from evenhand.analyses.features import check_features, encoded_widths
from evenhand.analyses.postprocess.spec import require_few_coefficients
from evenhand.analyses.spec import Spec, require_separate
from evenhand.errors import InvalidInput
from evenhand.tables import ColumnNames, Label, Profile, Score, Sensitive, require_references
from evenhand.tables.profile import name_key


class RebalanceSpec(Spec):
    judges_groups: ClassVar[bool] = True

    kind: Literal["rebalance"]
    sensitive: Sensitive
    """The groups are the intersection of these attributes."""
    outcome: Label
    method: Literal["reweigh", "massage"] = "reweigh"
    """`reweigh` adds a column of weights. `massage` changes the labels nearest the boundary."""
    features: ColumnNames = Field(default_factory=list)
    """For `massage`: a logistic regression on these ranks the rows."""
    categorical: ColumnNames = Field(default_factory=list)
    """Features whose numbers are only codes."""
    score: Score | None = None
    """For `massage`: ranks the rows, in place of `features`."""
    weight_column: Annotated[str, Field(pattern=r"\S", max_length=200)] = "weight"
    """For `reweigh`: the name of the new column."""

    def check(self, profile: Profile) -> None:
        check_features(profile, self.features, self.categorical, filtered=bool(self.where))
        outcome = [self.outcome.column]
        require_separate(outcome=outcome, features=self.features)
        require_separate(outcome=outcome, sensitive=[each.column for each in self.sensitive])
        if self.method == "reweigh":
            if name_key(self.weight_column) in (name_key(each.name) for each in profile.columns):
                raise InvalidInput(
                    f"The dataset already has a column {self.weight_column!r}. Give "
                    "`weight_column` another name."
                )
            return
        require_references(self.sensitive, because="Massaging demotes the privileged group")
        if bool(self.features) == bool(self.score):
            raise InvalidInput(
                "Massaging changes the labels nearest the boundary, so give either `features` or "
                "a `score` to rank the rows by."
            )
        if not self.where:
            width = sum(encoded_widths(profile, self.features, self.categorical).values())
            require_few_coefficients(width, None)

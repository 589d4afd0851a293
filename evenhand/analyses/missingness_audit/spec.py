"""The spec of an audit of missing values."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from evenhand.analyses.features import check_features
from evenhand.analyses.spec import Spec, require_separate
from evenhand.tables import ColumnNames, Label, Profile, Sensitive


class MissingnessAuditSpec(Spec):
    """Audit the holes that a dataset really has."""

    judges_groups: ClassVar[bool] = True

    kind: Literal["missingness_audit"]
    sensitive: Sensitive
    outcome: Label | None = None
    """If given, its gap between the groups is measured on complete, incomplete and all rows."""
    features: Annotated[ColumnNames, Field(min_length=1)] | None = None
    """The columns to audit besides the sensitive ones and the outcome. By default all."""
    categorical: ColumnNames = Field(default_factory=list)
    """Features whose numbers are only codes."""

    def audited(self, profile: Profile) -> list[str]:
        taken = {item.column for item in (*self.sensitive, self.outcome) if item}
        return self.features or [c.name for c in profile.columns if c.name not in taken]

    def compared(self, profile: Profile) -> list[str]:
        """The features that have means to compare: not ids, free text or empty columns.

        Nor dates that can be read in two ways, which are no reason to refuse a count of holes.
        """
        return [
            column.name
            for column in map(profile.column, self.audited(profile))
            if column.values or (column.is_quantity and column.name not in self.categorical)
            if not column.doubt
        ]

    def check(self, profile: Profile) -> None:
        audited = self.audited(profile)
        require_separate(
            features=audited,
            sensitive=[attribute.column for attribute in self.sensitive],
            outcome=[self.outcome.column] if self.outcome else [],
        )
        compared = self.compared(profile)
        codes = [name for name in self.categorical if name in compared or name not in audited]
        check_features(profile, compared, codes, filtered=bool(self.where))

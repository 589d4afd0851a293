"""The spec of holes that are made on purpose."""

from typing import Annotated, Literal

from pydantic import Field

from evenhand.analyses.ampute.holes import (
    Mechanism,
    Patterns,
    Proportion,
    Shape,
    driven_by_group,
    resolve_patterns,
)
from evenhand.analyses.features import check_features
from evenhand.analyses.spec import Spec, require_separate
from evenhand.methods.missing.amputation import Pattern
from evenhand.tables import ColumnNames, Profile, Sensitive, require_references


class AmputeSpec(Spec):
    """Make holes in a dataset by a known mechanism."""

    kind: Literal["ampute"]
    sensitive: Sensitive
    """The groups whose rates are reported. MAR needs a `reference`: the others lose more."""
    columns: Annotated[ColumnNames, Field(min_length=1)]
    """The columns to make holes in."""
    mechanism: Mechanism = "mcar"
    """What drives the holes: nothing, the group, or the lost value itself. With `mixed` each row
    draws one of the three."""
    proportion: Proportion = 0.5
    """The expected share of rows that get a hole."""
    shape: Shape = "right"
    """Which values of the driver run the most risk: high, low, middling or extreme."""
    patterns: Patterns | None = None
    """By default each column alone in 80% of the rows, and all at once in 20%."""
    categorical: ColumnNames = Field(default_factory=list)
    """Columns whose numbers are only codes."""

    @property
    def inputs(self) -> list[str]:
        """The holed columns, then whichever others have a weight."""
        weighted = [name for pattern in self.patterns or () for name in pattern.weights]
        return list(dict.fromkeys([*self.columns, *weighted]))

    def resolved_patterns(self) -> list[Pattern]:
        """By position in `inputs`."""
        return resolve_patterns(self.patterns, self.columns, self.inputs.index, [self.mechanism])

    @property
    def driven_by_group(self) -> bool:
        return driven_by_group(self.resolved_patterns(), [self.mechanism])

    def check(self, profile: Profile) -> None:
        self.resolved_patterns()
        require_separate(columns=self.columns, sensitive=[a.column for a in self.sensitive])
        check_features(profile, self.inputs, self.categorical, filtered=bool(self.where))
        if self.driven_by_group:
            require_references(self.sensitive, because="MAR spares the privileged group")

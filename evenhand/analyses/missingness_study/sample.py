"""The rows of a table that a study works on, as arrays: complete, unless holes are `observed`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.features import describe_features
from evenhand.analyses.kind import Task
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec, require_narrow
from evenhand.analyses.rows import UsableRows, usable_rows
from evenhand.errors import InvalidInput, listing
from evenhand.methods.arrays import Floats
from evenhand.plans.features import Feature
from evenhand.tables import Groups, describe_group

# From here on, reading the values again costs little beside the memory that they would hold.
MANY_ROWS = 500_000


@dataclass(frozen=True)
class Sample:
    columns: list[Feature]
    categories: list[list[str] | None]
    """(d + a,): the names of each column's codes, or None for numbers."""
    categorical: NDArray[np.bool_]
    """(d,): which features are categories."""
    outcome: NDArray[np.bool_]
    groups: Groups
    others: NDArray[np.bool_]
    """(n,): the rows outside the reference group."""
    usable: UsableRows

    @cached_property
    def values(self) -> Floats:
        """(n, d + a): the features, then the sensitive attributes. Categories are codes."""
        table, values = self.usable.table, np.empty((len(self.outcome), len(self.categories)))
        for place, feature in enumerate(self.columns):
            values[:, place] = feature.read(table)
        for place, attribute in enumerate(self.groups.attributes, len(self.columns)):
            values[:, place] = attribute.levels(table)[0]
        return values

    def make_room(self) -> None:
        """Let go of a large table's `values`, until they are next asked for."""
        if len(self.outcome) > MANY_ROWS:
            self.__dict__.pop("values", None)
            self.usable.table.forget_categories()

    @property
    def levels(self) -> list[int]:
        return [len(names or ()) for names in self.categories]

    def features(self, values: Floats) -> Floats:
        """What a model may see of rows of `values`."""
        return values[:, : len(self.categorical)]


def read_sample(task: Task[MissingnessStudySpec]) -> Sample:
    spec = task.spec
    usable = usable_rows(
        task.table,
        spec.sensitive,
        required={"outcome": spec.outcome},
        features=[f for f in spec.features if not spec.observed or f not in spec.named_columns],
        categorical=spec.categorical,
    )
    table, features, groups = usable.table, usable.features, usable.groups
    if spec.observed:
        features = describe_features(table, spec.features, spec.categorical)
        if not any(table.is_missing(name).any() for name in spec.named_columns):
            raise InvalidInput(
                f"`observed` studies the data's own holes, and the rows that are used have none in "
                f"{listing(spec.named_columns)}. If a value such as '?' stands for one, name it in "
                "`missing` when the file is read. To make holes, choose other `mechanisms`."
            )
    spec.require_rows(table.height)
    spec.require_room(table.height)
    if len(groups.labels) < 2:
        raise InvalidInput(
            f"All complete rows are in the group {describe_group(groups.labels[0])!r}, and a "
            "study compares groups. Name another attribute in `sensitive`, or widen `where`."
        )
    spec.require_few_cells(groups=len(groups.labels))
    outcome = usable["outcome"] == 1
    if outcome.all() or not outcome.any():
        raise InvalidInput(
            f"All complete rows have the same outcome in {spec.outcome.column!r}, so there is "
            "nothing to predict."
        )

    require_narrow({feature.column: feature.levels or 1 for feature in features})
    attributes = [attribute.levels(table) for attribute in groups.attributes]
    return Sample(
        features,
        [*(feature.categories for feature in features), *(names for _, names in attributes)],
        np.array([feature.levels > 0 for feature in features]),
        outcome,
        groups,
        groups.codes != (groups.privileged if spec.driven_by_group else groups.reference),
        usable,
    )

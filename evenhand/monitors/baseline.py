"""What a monitor judges drift by: the counts that a plan keeps, or the same of a dataset."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from evenhand.analyses.copies import require_one_copy
from evenhand.analyses.features import check_features, describe_features
from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Codes
from evenhand.model import Model
from evenhand.monitors.spec import MonitorSpec
from evenhand.plans.drift import NOT_CHECKED
from evenhand.plans.features import Feature
from evenhand.plans.notation import batch_notation, kept_notation, read_as
from evenhand.plans.plan import Plan
from evenhand.plans.reference import EVERYONE, Reference, bin_codes
from evenhand.tables import (
    Attribute,
    ColumnProfile,
    Notation,
    Profile,
    Table,
    read_groups,
    value_key,
)
from evenhand.tables.profile import name_key

MAX_FEATURES = 200
MAX_DEFAULT_CATEGORIES = 200


class Baseline(Model):
    """A copy, so that the monitor outlives the plan or the dataset."""

    features: list[Feature]
    reference: Reference
    notation: Notation | None
    expects_holes: bool = False

    @classmethod
    def of_plan(cls, plan: Plan) -> Self:
        if plan.drift_reference is None:
            raise InvalidInput(f"plan: {NOT_CHECKED}")
        return cls(
            features=list(plan.features),
            reference=plan.drift_reference,
            notation=plan.notation,
            expects_holes=plan.expects_holes,
        )

    @classmethod
    def of_dataset(cls, spec: MonitorSpec, parquet: Path, profile: Profile) -> Self:
        require_one_copy(profile, {}, "monitor")
        table = Table.open(parquet, profile)
        names = [table.name(name) for name in spec.features or _comparable(spec, table)]
        categorical = [table.name(name) for name in spec.categorical]
        if not 0 < len(names) <= MAX_FEATURES:
            raise InvalidInput(
                f"The baseline has {len(names):,} columns to watch for drift. List from 1 to "
                f"{MAX_FEATURES} in `features`."
            )
        check_features(table.profile, names, categorical, filtered=False)
        features = describe_features(table, names, categorical)
        present = set(map(name_key, table.names))
        attributes = [each for each in spec.sensitive if name_key(each.column) in present]
        groups = read_groups(table, attributes, unknown_as_group=True)
        return cls(
            features=features,
            reference=Reference.of(table, features, groups.partition, EVERYONE),
            notation=kept_notation(table, [*names, *groups.columns]),
        )

    @cached_property
    def attributes(self) -> list[Attribute]:
        """Those that make the reference's cells."""
        return [*self.reference.groups.attributes, *self.reference.strata.attributes]

    @cached_property
    def _cell_keys(self) -> list[list[str]]:
        cells = map(self.reference.cell, range(len(self.reference.cells)))
        return [[*map(value_key, group + stratum)] for group, stratum in cells]

    @cached_property
    def _levels(self) -> list[dict[str, int]]:
        """For each attribute, codes from 2 up. 1 is any other value, and 0 none."""
        keys = ({cell[place] for cell in self._cell_keys} for place in range(len(self.attributes)))
        return [{key: code for code, key in enumerate(sorted(each), 2)} for each in keys]

    @cached_property
    def _places(self) -> dict[tuple[int, ...], int]:
        return {
            tuple(levels[key] for levels, key in zip(self._levels, keys, strict=True)): place
            for place, keys in enumerate(self._cell_keys)
        }

    def place(self, levels: tuple[int, ...]) -> int:
        """A cell, the small cells after them, or after those the rows that lack an attribute."""
        cells = len(self.reference.cells)
        return cells + 1 if 0 in levels else self._places.get(levels, cells)

    @cached_property
    def has_all_attributes(self) -> list[bool]:
        """For each cell, and the small ones."""
        return [*map(all, self._cell_keys), True]

    def read(self, table: Table) -> tuple[Codes, Codes]:
        """Each row's bins (n, features), from 1, and levels (n, attributes). 0 is no value."""
        present = set(map(name_key, table.names))
        wanted = [*(f.column for f in self.features), *(a.column for a in self.attributes)]
        columns = [name for name in wanted if name_key(name) in present]
        # A marker such as -999 shows as drift, and must not keep the decisions out.
        table = replace(table, refuses_markers=False)
        table = read_as(table, batch_notation(self.notation, table, columns, self.features))
        bins = np.zeros((table.height, len(self.features)), np.uint8)
        for place, feature in enumerate(self.features):
            if feature.column in columns:
                values = feature.read(table, keep_unseen=True)
                codes = bin_codes(feature, values, np.array(self.reference.features[place].edges))
                bins[:, place] = (codes + 1) * ~np.isnan(values)
        levels = np.zeros((table.height, len(self.attributes)), np.uint16)
        for place, attribute in enumerate(self.attributes):
            if attribute.column in columns:
                codes, names = attribute.levels(table)
                lookup = [self._levels[place].get(value_key(name), 1) for name in names]
                levels[:, place] = np.array([*lookup, 0])[codes]
        return bins, levels


def _comparable(spec: MonitorSpec, table: Table) -> list[str]:
    """Not the outcome, which may come late, nor a date or a serial number, which always drift."""
    others = [spec.id_column, spec.time_column, *(each.column for each in spec.sensitive)]
    skipped = set(map(name_key, others + ([spec.outcome.column] if spec.outcome else [])))
    codes = set(map(name_key, spec.categorical))

    def is_comparable(column: ColumnProfile) -> bool:
        if column.type in ("empty", "date"):
            return False
        if column.is_quantity:
            span = (column.max or 0) - (column.min or 0)
            return not (
                column.distinct == table.height and table.height <= span + 1 <= 2 * table.height
            )
        return column.distinct <= min(MAX_DEFAULT_CATEGORIES, table.height // 2)

    return [
        column.name
        for column in table.profile.columns
        if name_key(column.name) not in skipped
        and (name_key(column.name) in codes or is_comparable(column))
    ]

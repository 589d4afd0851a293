"""The research set as arrays, and repairs that are fitted to some of its rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.features import describe_features
from evenhand.analyses.repair.result import FeatureSettings
from evenhand.analyses.repair.spec import RepairFields, Supports
from evenhand.errors import InvalidInput, TooLarge
from evenhand.methods.arrays import Floats
from evenhand.methods.draws import row_keys
from evenhand.methods.transport import fit
from evenhand.methods.transport.fit_ranking import fit_ranking
from evenhand.plans.features import Feature
from evenhand.plans.repair import EncodedRows, RepairedFeature, RepairPlan
from evenhand.tables import Groups, Table, describe_group, read_groups

MAX_CELLS = 10_000
MAX_CATEGORY_CELLS = 2_000_000


@dataclass(frozen=True)
class Fitted:
    plan: RepairPlan
    settings: list[FeatureSettings]
    steps: dict[int, fit.FittedStep]


@dataclass(frozen=True)
class Research:
    spec: RepairFields
    features: list[RepairedFeature]
    decimals: list[int | None]  # for each feature, the place that its numbers are given to
    groups: Groups
    strata: Groups
    rows: EncodedRows

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.strata.labels), len(self.groups.labels)

    def fit(
        self, rows: EncodedRows, supports: Supports, *, seed: int, like: "Fitted | None" = None
    ) -> "Fitted":
        """A plan from some of the rows, which must hold a value of each feature.

        With `like`, it repairs just what that fit did, so that its evidence speaks for that one.
        """
        spec = self.spec
        columns = [
            fit.Column(
                feature.column,
                values,
                levels=feature.levels or None,
                decimals=decimals,
                defines_strata=feature.column in self.strata.columns,
            )
            for feature, values, decimals in zip(
                self.features, rows.columns, self.decimals, strict=True
            )
        ]
        strata, shape, ranking = rows.strata, self.shape, None
        if rows.outcome is not None and rows.has_both_outcomes:
            cells = rows.cells(shape[1])
            ranking = fit_ranking(columns, rows.outcome, cells, shape, seed=seed)
            if like and like.plan.ranking:
                ranking.cuts = like.plan.ranking.cuts
            strata = ranking.strata(rows.columns, cells, strata, fresh_keys(rows, seed + 3))
            shape = shape[0] * ranking.ranges, shape[1]
        settings = fit.Settings(
            method=spec.method,
            joint=spec.joint,
            smoothing=spec.smoothing,
            supports=supports,
            towards=int(np.argmax(self.groups.counts)) if ranking else None,
            like=like.steps if like and like.plan.transport.strata == shape[0] else None,
        )
        transport, steps = fit.fit_transport(
            columns, rows.groups, strata, shape, settings, seed=seed
        )
        plan = RepairPlan(
            seed=seed,
            method=spec.method,
            strength=spec.strength,
            groups=self.groups.partition,
            strata=self.strata.partition,
            features=self.features,
            order=[step.feature for step in steps],
            transport=transport,
            ranking=ranking,
        )
        chosen = [
            FeatureSettings(
                column=columns[step.feature].name,
                smoothing=step.smoothing,
                supports=step.supports,
                share=step.shares[strata, rows.groups].mean(),
            )
            for step in steps
        ]
        return Fitted(plan, chosen, {step.feature: step for step in steps})


def read_research(table: Table, spec: RepairFields) -> Research:
    groups = read_groups(table, spec.sensitive, unknown_as_group=True)
    strata = read_groups(table, spec.given, unknown_as_group=True)
    if len(groups.labels) < 2:
        raise InvalidInput(
            f"All rows are in the one group {describe_group(groups.labels[0])!r}. "
            "A repair needs two or more."
        )
    cells = len(groups.labels) * len(strata.labels)
    if cells > MAX_CELLS:
        raise TooLarge(
            f"{len(groups.labels):,} groups in {len(strata.labels):,} strata are over the limit of "
            f"{MAX_CELLS:,} cells. Merge values with `cuts` or `rest`."
        )
    features = [
        _commonest_first(table, feature)
        for feature in describe_features(table, spec.features, spec.categorical)
    ]
    columns = [feature.read(table) for feature in features]
    for feature, values in zip(features, columns, strict=True):
        if cells * feature.levels > MAX_CATEGORY_CELLS:
            raise TooLarge(
                f"The {feature.levels:,} categories of {feature.column!r} in {cells:,} cells are "
                f"over the limit of {MAX_CATEGORY_CELLS:,} shares. Merge some, or leave it out."
            )
        if np.isnan(values).all():
            raise InvalidInput(
                f"Column {feature.column!r} has no values in the rows that are used."
            )
    decimals = [_decimals(table, *pair) for pair in zip(features, columns, strict=True)]
    outcome = spec.outcome.read(table) if spec.outcome else None
    rows = EncodedRows(columns, groups.codes, strata.codes, outcome)
    if spec.outcome and not rows.has_both_outcomes:
        raise InvalidInput(
            f"Column {spec.outcome.column!r}, the `outcome`, needs both favorable and unfavorable "
            "rows among those that are used."
        )
    return Research(spec, features, decimals, groups, strata, rows)


def fresh_keys(rows: EncodedRows, seed: int) -> NDArray[np.uint64]:
    """Keys for draws other than the fit's own, which came from the row numbers that start at 0."""
    return row_keys(np.arange(len(rows)) + 2**62, seed)


def has_every_feature(rows: EncodedRows) -> bool:
    return not any(np.isnan(values).all() for values in rows.columns)


def _commonest_first(table: Table, feature: Feature) -> RepairedFeature:
    if feature.categories is None:
        return RepairedFeature(column=feature.column)
    found = table.categories(feature.column)
    order = np.argsort(-found.counts, kind="stable")
    return RepairedFeature(column=feature.column, categories=[found.names[code] for code in order])


def _decimals(table: Table, feature: Feature, values: Floats) -> int | None:
    # Past 2^53 every float is whole, which says nothing of the feature.
    if feature.levels or (np.abs(values) > 2**53).any():
        return None
    if not (np.abs(values - np.rint(values)) > 0).any():
        return 0
    return table.style(feature.column).decimals

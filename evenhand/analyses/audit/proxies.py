"""How far the features give the groups away."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Self

import numpy as np

from evenhand.analyses.audit.result import HIDDEN_AUC, ExposedGroup, Proxies, Proxy
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.features import describe_features
from evenhand.analyses.people import People
from evenhand.analyses.result import Estimate
from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.evidence.dependence import MIN_GROUP_ROWS, dependences
from evenhand.methods.evidence.recoverability import (
    MAX_ROWS,
    Contrast,
    Recoverability,
    lone_aucs,
    recoverability,
)
from evenhand.methods.evidence.wide_trees import FEW_FEATURES, WideTrees
from evenhand.methods.metrics.intervals import critical_value
from evenhand.methods.splits import sample_rows
from evenhand.plans.features import Feature, read_matrix
from evenhand.tables import MISSING, Groups

TOO_FEW_ROWS = f"No stratum has two groups of {MIN_GROUP_ROWS} rows or more."
MAX_SUSPECTS = 5


@dataclass(frozen=True)
class FeatureSample:
    """The features of at most `MAX_ROWS` random people, read once for all attributes."""

    rows: Codes  # (m,), places in the table
    features: list[Feature]
    values: Floats  # (m, features)
    trees: WideTrees | None

    @classmethod
    def draw(cls, spec: AuditSpec, sample: People, random: np.random.Generator) -> Self:
        # A person in both halves would give their own group away.
        each = sample.one_row_each(random)
        rows = np.sort(sample_rows(sample.among() if each is None else len(each), MAX_ROWS, random))
        if each is not None:
            rows = each[rows].astype(np.intp)
        elif sample.count is not None:
            rows = np.searchsorted(sample.count.cumsum(), rows, side="right")
        distinct, places = np.unique(rows, return_inverse=True)
        skipped = np.ones(sample.table.height, dtype=np.bool_)
        skipped[distinct] = False
        drawn = sample.table.without(skipped, "not drawn")
        features = describe_features(drawn, spec.features, spec.categorical)
        values = read_matrix(drawn, features).T.take(places, axis=1).T
        if len(features) <= FEW_FEATURES:
            return cls(rows, features, values, None)
        return cls(rows, features, values, WideTrees.of(values, [f.levels > 0 for f in features]))

    def proxies(self, spec: AuditSpec, groups: Groups, strata: Groups | None) -> Proxies:
        known = groups.codes[self.rows] != MISSING
        values, rows = self.values.T.compress(known, axis=1).T, self.rows[known]
        group = groups.codes[rows]
        stratum = strata.codes[rows] if strata else np.zeros_like(group)
        categorical = [feature.levels > 0 for feature in self.features]

        found = [
            Proxy(column=feature.column, **(asdict(each) if each else {"reason": TOO_FEW_ROWS}))
            for feature, each in zip(
                self.features,
                dependences(values, group, stratum, categorical=categorical, seed=spec.seed),
                strict=True,
            )
        ]
        blanks = np.isnan(values)
        holed = np.flatnonzero(blanks.any(axis=0))
        flags = blanks[:, holed].astype(np.float64)
        gaps = dependences(flags, group, stratum, categorical=[True] * len(holed), seed=spec.seed)
        for at, gap in zip(holed, gaps, strict=True):
            if gap:
                found[at].blank_gap, found[at].blank_gap_floor = gap.distance, gap.distance_floor
        found.sort(key=lambda proxy: -proxy.excess)

        wide = self.trees and self.trees.at(np.flatnonzero(known))
        trees = recoverability(
            values, group, stratum, categorical=categorical, seed=spec.seed, trees=wide
        )
        if trees is None:
            undefined = Estimate(value=None, reason=TOO_FEW_ROWS)
            return Proxies(recoverability=undefined, features=found, rows=len(rows), tested=0)
        main_column = partial(self._main_column, spec, values, found)
        return Proxies(
            recoverability=_estimate(trees, float(critical_value(spec.confidence))),
            features=found,
            rows=len(rows),
            tested=sum(each.weight for each in trees.contrasts),
            main_column=main_column(trees.contrasts, trees.auc),
            exposed=_exposed(spec, trees, groups, strata, main_column),
        )

    def _main_column(
        self,
        spec: AuditSpec,
        values: Floats,
        ranked: Sequence[Proxy],
        contrasts: Sequence[Contrast],
        auc: float,
    ) -> str | None:
        """A column's own distance only makes it a suspect: it may be of other groups or rows."""
        suspects = [each.column for each in ranked[:MAX_SUSPECTS] if each.excess >= auc - 0.5 > 0]
        if not suspects:
            return None
        columns = [feature.column for feature in self.features]
        places = [columns.index(name) for name in suspects]
        categorical = [self.features[at].levels > 0 for at in places]
        alone = lone_aucs(values[:, places], contrasts, categorical=categorical, seed=spec.seed)
        return suspects[alone.argmax()] if alone.max() >= (0.5 + auc) / 2 else None


def _exposed(
    spec: AuditSpec,
    trees: Recoverability,
    groups: Groups,
    strata: Groups | None,
    main_column: Callable[[Sequence[Contrast], float], str | None],
) -> ExposedGroup | None:
    z = float(critical_value(spec.confidence, len(trees.contrasts)))
    surest = max(trees.contrasts, key=lambda each: each.auc - z * each.standard_error)
    auc = _estimate(surest, z)
    if (auc.low or 0) <= max(trees.auc, 0.5) + HIDDEN_AUC:
        return None
    return ExposedGroup(
        group=groups.labels[surest.group],
        stratum=strata.labels[surest.stratum] if strata else None,
        recoverability=auc,
        main_column=main_column([surest], surest.auc),
    )


def _estimate(found: Recoverability | Contrast, z: float) -> Estimate:
    reach = z * found.standard_error
    return Estimate(value=found.auc, low=max(found.auc - reach, 0), high=min(found.auc + reach, 1))

"""How far the features give the groups away."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from evenhand.analyses.audit.result import Proxies, Proxy
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.features import describe_features
from evenhand.analyses.people import People
from evenhand.analyses.result import Estimate
from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.evidence.dependence import MIN_GROUP_ROWS, dependences
from evenhand.methods.evidence.recoverability import MAX_ROWS, recoverability
from evenhand.methods.evidence.wide_trees import FEW_FEATURES, WideTrees
from evenhand.methods.metrics.intervals import critical_value
from evenhand.methods.splits import sample_rows
from evenhand.plans.features import Feature, read_matrix
from evenhand.tables import MISSING, Groups

TOO_FEW_ROWS = f"No stratum has two groups of {MIN_GROUP_ROWS} rows or more."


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

        found = []
        measures = dependences(values, group, stratum, categorical=categorical, seed=spec.seed)
        for feature, measured in zip(self.features, measures, strict=True):
            figures = asdict(measured) if measured else {"reason": TOO_FEW_ROWS}
            found.append(Proxy(column=feature.column, **figures))
        found.sort(key=lambda proxy: (proxy.distance_floor or 0) - (proxy.distance or -1))

        auc = Estimate(value=None, reason=TOO_FEW_ROWS)
        wide = self.trees and self.trees.at(np.flatnonzero(known))
        if trees := recoverability(
            values, group, stratum, categorical=categorical, seed=spec.seed, trees=wide
        ):
            reach = float(critical_value(spec.confidence)) * trees.standard_error
            auc = Estimate(
                value=trees.auc, low=max(trees.auc - reach, 0), high=min(trees.auc + reach, 1)
            )
        return Proxies(recoverability=auc, features=found, rows=len(rows))

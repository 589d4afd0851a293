"""How people's decisions compare with those of the people most like them."""

from collections.abc import Sequence

import numpy as np

from evenhand.analyses.audit.individual import Individual, IndividualAttribute, IndividualGroup
from evenhand.analyses.audit.proxies import FeatureSample
from evenhand.analyses.audit.sample import KNOWN, Sample, Tallies
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.result import Estimate, finite
from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.learners.encoding import fit_indicators
from evenhand.methods.metrics import individual
from evenhand.methods.metrics.concerns import SELECTION_GAP
from evenhand.methods.metrics.individual import NEIGHBOURS, Nearest
from evenhand.methods.metrics.intervals import critical_value
from evenhand.methods.splits import rows_by_code
from evenhand.tables import MISSING, Group, Groups

MAX_CELLS = 20_000_000
# The work of one distance is about its number of terms, and this much more.
OVERHEAD, MAX_WORK = 80, 9e9
MIN_PEOPLE = 1_000


def compare_neighbours(
    spec: AuditSpec,
    sample: Sample,
    features: FeatureSample,
    attributes: Sequence[tuple[Groups, Tallies]],
    strata: Groups | None,
    random: np.random.Generator,
) -> Individual | None:
    """None if nobody who was drawn has a decision."""
    weights = np.ones(len(features.rows))
    if spec.weight and sample.weight is not None:
        weights = sample.weight[features.rows]
        weights /= 1 if sample.count is None else sample.count[features.rows]
    usable = (sample.decision[features.rows] != MISSING) & (weights > 0)
    kept = [spec.features.index(name) for name in spec.matched_on]
    values = features.values[:, kept]
    # Someone with no features is like nobody.
    if not len(places := np.flatnonzero(usable & ~np.isnan(values).all(axis=1))):
        return None
    encoding = fit_indicators(values, [features.features[at].levels for at in kept])
    terms = len(encoding.columns)
    places = random.permutation(places)[: MAX_CELLS // terms]
    people = max(int(MAX_WORK / (len(places) * (terms + OVERHEAD))), MIN_PEOPLE)
    people = min(people, len(places))
    order, stand_for = _small_groups_first(attributes[-1][0].codes[features.rows[places]], people)
    places = places[order]
    rows, points = features.rows[places], np.nan_to_num(encoding.expand(values[places]))

    codes = [groups.codes[rows] for groups, _ in attributes]
    searches = [(np.ones(len(rows), np.bool_), NEIGHBOURS - 1)]
    searches += [(own == g.reference, 1) for own, (g, _) in zip(codes, attributes, strict=True)]
    decisions = sample.decision[rows].astype(np.float64)
    stratum = strata.codes[rows] if strata else np.zeros(len(rows), np.int32)
    neighbours, *matches = individual.nearest(points, decisions, stratum, people, searches)

    comparisons = sum(len(groups.labels) - 1 for groups, _ in attributes)
    measured = _Measured(
        spec, decisions[:people], stand_for * weights[places[:people]], neighbours, comparisons
    )
    has_errors = bool(spec.prediction and spec.outcome)
    found = []
    for (groups, tallies), own, match in zip(attributes, codes, matches, strict=True):
        counts = tallies.outcomes.weights[KNOWN]
        found.append(
            IndividualAttribute(
                columns=groups.columns,
                reference=groups.labels[groups.reference],
                theil=finite(individual.theil(counts.sum(axis=0))) if has_errors else None,
                theil_between=finite(individual.theil_between(counts)) if has_errors else None,
                groups=[
                    measured.group(label, own[:people] == code, match, code == groups.reference)
                    for code, label in enumerate(groups.labels)
                ],
            )
        )
    everyone = attributes[0][1].outcomes.weights.sum(axis=0)
    return Individual(
        consistency=measured.consistency(np.ones(people, np.bool_)),
        consistency_floor=measured.floor(stratum, decisions),
        theil=finite(individual.theil(everyone)) if has_errors else None,
        people=people,
        among=len(rows),
        attributes=found,
    )


def _small_groups_first(codes: Codes, people: int) -> tuple[Codes, Floats]:
    """An order whose first `people` have each group by the root of its size, and their weights."""
    turns = np.empty(len(codes))
    for rows in rows_by_code(codes):
        turns[rows] = np.arange(len(rows)) / len(rows) ** 0.5
    order = np.argsort(turns, kind="stable")
    drawn = codes[order[:people]] + 1
    return order, np.bincount(codes + 1)[drawn] / np.bincount(drawn)[drawn]


class _Measured:
    """The people whose neighbours were sought."""

    def __init__(
        self, spec: AuditSpec, decisions: Floats, weights: Floats, near: Nearest, comparisons: int
    ) -> None:
        self._decisions, self._weights, self._near = decisions, weights, near
        self._levels = [float(critical_value(spec.confidence, m)) for m in (1, comparisons)]

    def consistency(self, rows: Flags) -> float | None:
        values = individual.consistency(self._decisions, self._near.decision)
        return self._mean(values, rows & (self._near.found >= NEIGHBOURS - 1))

    def floor(self, strata: Codes, decisions: Floats) -> float | None:
        """As if each neighbour were anyone else in the stratum."""
        own = strata[: len(self._decisions)]
        others = np.bincount(strata)[own] - 1
        rate = (np.bincount(strata, decisions)[own] - self._decisions) / np.maximum(others, 1)
        return self._mean(individual.consistency(self._decisions, rate), others >= NEIGHBOURS - 1)

    def group(
        self, label: Group, rows: Flags, match: Nearest, is_reference: bool
    ) -> IndividualGroup:
        matched, own, stands_out = rows & (match.found > 0), self._decisions, False
        difference = Estimate(value=None, reason="None of the measured people has a match.")
        if is_reference:
            difference.reason = "This is the reference."
        elif matched.any():
            pairs = own[matched], Nearest._make(p[matched] for p in match), self._weights[matched]
            usual, strict = (individual.matched_difference(*pairs, z) for z in self._levels)
            difference = Estimate.of(*usual, otherwise="")
            stands_out = bool(abs(usual.value) >= SELECTION_GAP and strict.low * strict.high > 0)
        return IndividualGroup(
            group=label,
            people=int(rows.sum()),
            consistency=self.consistency(rows),
            match_better=self._mean((1 - own) * match.decision, matched),
            match_worse=self._mean(own * (1 - match.decision), matched),
            difference=difference,
            stands_out=stands_out,
        )

    def _mean(self, values: Floats, rows: Flags) -> float | None:
        return float(np.average(values[rows], weights=self._weights[rows])) if rows.any() else None

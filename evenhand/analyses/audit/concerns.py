"""Gaps that the four-fifths rule does not see, but that are large enough to matter."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.analyses.audit.estimates import NO_ROWS, estimates
from evenhand.analyses.audit.findings import ABSOLUTE_ERRORS, SIGNED_ERRORS, Concern, ConcernMetric
from evenhand.analyses.audit.metrics import WHY_UNDEFINED
from evenhand.analyses.audit.result import LISTED_STRATA
from evenhand.analyses.audit.sample import Counts, Sample, Tallies
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.audit.stratified import Stratified
from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.metrics import concerns, scores
from evenhand.methods.metrics.concerns import Evidence, Rule, behind_by, selection_gap_matters
from evenhand.methods.metrics.counts import divide
from evenhand.methods.metrics.impact import below_four_fifths
from evenhand.methods.metrics.intervals import (
    Interval,
    Proportion,
    critical_value,
    difference,
    wilson,
)
from evenhand.methods.metrics.significance import p_values, z_statistic
from evenhand.tables import Groups

Figures = tuple[Floats, Floats, Interval]
"""For some pairs (m,): the first group's figure, the other's, and the first minus the other."""
SECOND_LOOKS = "winsorized_mean", "conditional_mean", "scoring_rate"
"""What may show a gap in scores that `mean_score` hides, in the order in which they are tried."""


class Gaps:
    """Collects the gaps that matter and that are beyond chance when each metric is taken alone."""

    def __init__(self, spec: AuditSpec, sample: Sample) -> None:
        self._spec, self._sample = spec, sample
        self._found: list[tuple[tuple[Any, ...], Concern]] = []
        # A share of the risk for each metric, single strata and column with gaps.
        labelled, scored = bool(spec.prediction or spec.outcome), bool(spec.score)
        checks = labelled * (1 + 2 * bool(spec.given)) + 2 * bool(spec.prediction and spec.outcome)
        checks += scored * (2 + sum(map(bool, (spec.given, spec.outcome, sample.caps))))
        checks += len(sample.gaps) + spec.further_looks
        self._direction = spec.score.sign if spec.score else 1
        self._families = spec.shares * checks * len(spec.selections)
        self._unknown_checks = 0

    def settled(self) -> tuple[list[Concern], list[Concern]]:
        """Those that are still beyond chance after allowing for all metrics, and the others."""
        found = [concern for _, concern in sorted(self._found, key=lambda each: each[0])]
        risk = 1 - self._spec.confidence
        for concern in found:
            more = 1 + self._spec.shares * self._unknown_checks / self._families
            concern.p_adjusted = min(concern.p_adjusted * more, 1)
        for looks in (("mean_score", *SECOND_LOOKS), SIGNED_ERRORS, ABSOLUTE_ERRORS):
            found = _once(found, looks, risk)
        return [c for c in found if c.p_adjusted <= risk], [c for c in found if c.p_adjusted > risk]

    def in_rates(self, groups: Groups, tallies: Tallies, rivals: Flags) -> None:
        """From the groups' counts (groups, 4)."""
        rules: dict[ConcernMetric, Rule] = {}
        if self._spec.prediction or self._spec.outcome:
            rules["selection_rate"] = selection_gap_matters
        if self._spec.prediction and self._spec.outcome:
            rules["tpr"] = rules["fpr"] = behind_by(concerns.ERROR_GAP)
        if not rules:
            return
        rates = Proportion.stacked([tallies.proportion(metric) for metric in rules])
        found = concerns.rate_evidence(
            rates, list(rules.values()), rivals, groups.reference, self._spec.confidence
        )
        for place, (metric, evidence) in enumerate(zip(rules, found, strict=True)):
            self.add(metric, groups, evidence, rivals, self._of_rates(rates.at(place)))

    def of_the_unknown(self, groups: Groups, tallies: Tallies) -> None:
        """Whether those in no group are under four fifths of the reference's rate.

        The counts (groups + 1, 4) have them first.
        """
        metric = self._spec.judged_rates[0]
        rates, unknown, reference = (
            tallies.proportion(metric),
            np.array([0]),
            [groups.reference + 1],
        )
        own, other = rates.at(unknown), rates.at(reference)
        if not own.total[0]:
            return
        self._unknown_checks += 1
        if (
            below_four_fifths(own, other)[0]
            and (p := p_values(own, other)) <= 1 - self._spec.confidence
        ):
            named = replace(groups, labels=[[None], groups.labels[groups.reference]])
            adjusted = np.minimum(self._families * p, 1)
            (found,) = _concerns(
                metric, named, unknown, unknown + 1, self._figures(own, other), adjusted
            )
            self._found.append(((1, True, found.p_adjusted), found))

    def in_scores(
        self, groups: Groups, moments: scores.Moments, scoring: Counts, rivals: Flags
    ) -> None:
        """Skew or one outlier can swell the standard deviation until no gap in means is large."""
        self.in_means("mean_score", groups, moments, rivals)
        if capped := self._sample.moments(groups.codes, len(rivals), capped=True):
            self.in_means("winsorized_mean", groups, capped, rivals)
        rule = behind_by(concerns.SCORING_GAP)
        self.in_rate("scoring_rate", groups, scoring.proportion(), rule, rivals)

    def in_ranking(self, groups: Groups, areas: scores.Areas, rivals: Flags) -> None:
        """An AUC varies no more than a rate would among as many rows as have the rarer outcome."""
        shown = divide(areas.value * (1 - areas.value), areas.variance)
        size = np.nan_to_num(np.fmin(areas.fewer, np.maximum(shown, 1)))
        rates = Proportion.unweighted(np.nan_to_num(areas.value) * size, size)
        self.in_rate("auc", groups, rates, behind_by(concerns.AUC_GAP), rivals)

    def in_means_within_strata(
        self,
        metric: ConcernMetric,
        groups: Groups,
        cells: scores.Moments,
        effects: Floats | float,
        rivals: Flags,
    ) -> None:
        """From moments (strata, groups), and the design effects across strata."""
        level, error, evidence = concerns.conditional_mean_evidence(
            _signed(cells, self._direction), effects
        )
        level *= self._direction

        def figures(group: Codes, against: Codes) -> Figures:
            own, other = level[group, against], level[against, group]
            gap, reach = own - other, critical_value(self._spec.confidence) * error[group, against]
            return own, other, Interval(gap, gap - reach, gap + reach)

        self.add(metric, groups, evidence, rivals, figures)

    def in_missing_values(self, used: Groups) -> None:
        """Among all rows, since a group that lacks every value is in no other figure."""
        everyone = self._sample.everyone
        if not self._sample.gaps:
            return
        groups = used if everyone.table is self._sample.table else everyone.groups(used.attributes)
        for column, gaps in self._sample.gaps.items():
            rates = everyone.share(groups.codes, len(groups.labels), gaps)
            anyone = np.ones(len(groups.labels), dtype=np.bool_)
            rule = behind_by(concerns.MISSING_GAP)
            evidence = self._evidence(groups, rates.complement(), rule, anyone)
            self.add("missing_rate", groups, evidence, anyone, self._of_rates(rates), column=column)

    def in_strata(self, found: Stratified, rivals: Flags) -> None:
        first, second = found.first, found.second
        tests = int(np.count_nonzero(np.triu(first.total, 1)))
        p = np.where(selection_gap_matters(first, second), tests * found.pooled_p, np.nan)
        self.add(
            "conditional_parity",
            found.groups,
            Evidence(p, z_statistic(first, second)),
            rivals,
            lambda *pair: self._figures(*found.pooled(*pair)),
        )
        cases = found.failing(selection_gap_matters, rivals, self._families)
        strata, group, against, p, _ = cases.at(np.s_[:LISTED_STRATA])
        figures = self._figures(*found.cells(strata, group, against))
        singles = _concerns("conditional_parity", found.groups, group, against, figures, p)
        for concern, stratum in zip(singles, strata, strict=True):
            concern.stratum = found.strata.labels[stratum]
            self._found.append(((len(concern.columns), True, concern.p_adjusted), concern))

    def in_rate(
        self, metric: ConcernMetric, groups: Groups, rates: Proportion, rule: Rule, rivals: Flags
    ) -> None:
        evidence = self._evidence(groups, rates, rule, rivals)
        self.add(metric, groups, evidence, rivals, self._of_rates(rates))

    def _evidence(self, groups: Groups, rates: Proportion, rule: Rule, rivals: Flags) -> Evidence:
        return concerns.rate_evidence(
            rates.at(np.newaxis), [rule], rivals, groups.reference, self._spec.confidence
        )[0]

    def in_means(
        self,
        metric: ConcernMetric,
        groups: Groups,
        moments: scores.Moments,
        rivals: Flags,
        *,
        direction: int | None = None,
    ) -> None:
        """`direction` is 1 if a high mean is good and -1 if it is bad; by default the score's."""

        def figures(group: Codes, against: Codes) -> Figures:
            own, other = moments.at(group), moments.at(against)
            return own.mean, other.mean, scores.mean_difference(own, other, self._spec.confidence)

        evidence = concerns.mean_evidence(_signed(moments, direction or self._direction))
        self.add(metric, groups, evidence, rivals, figures)

    def add(
        self,
        metric: ConcernMetric,
        groups: Groups,
        evidence: Evidence,
        rivals: Flags,
        figures: Callable[[Codes, Codes], Figures],
        **fields: Any,
    ) -> None:
        """Each group that is behind, against a named reference if that will do, else the surest."""
        risk = 1 - self._spec.confidence
        p = np.where(rivals & (evidence.p_adjusted <= risk), evidence.p_adjusted, np.inf)
        if not len(group := np.flatnonzero(np.isfinite(p).any(axis=1))):
            return
        p = self._families * p[group]
        against = np.where(p == p.min(axis=1)[:, None], evidence.z[group], np.inf).argmin(axis=1)
        if any(attribute.reference is not None for attribute in groups.attributes):
            against[p[:, groups.reference] <= risk] = groups.reference
        adjusted = np.minimum(p[np.arange(len(group)), against], 1)
        found = _concerns(metric, groups, group, against, figures(group, against), adjusted)
        for concern, z in zip(found, evidence.z[group, against].tolist(), strict=True):
            # Single attributes lead, and then the strongest evidence.
            self._found.append(
                ((len(concern.columns), False, z), concern.model_copy(update=fields))
            )

    def _of_rates(self, rates: Proportion) -> Callable[[Codes, Codes], Figures]:
        return lambda group, against: self._figures(rates.at(group), rates.at(against))

    def _figures(self, first: Proportion, second: Proportion) -> Figures:
        z = critical_value(self._spec.confidence)
        return first.rate, second.rate, difference(wilson(first, z), wilson(second, z))


def _once(found: list[Concern], looks: tuple[str, ...], risk: float) -> list[Concern]:
    """A group that is surely behind is listed under the first of these looks that shows it."""
    told: set[tuple[str | None, ...]] = set()
    for metric in looks:
        found = [c for c in found if c.metric != metric or (*c.columns, *c.group) not in told]
        sure = (c for c in found if c.metric == metric and c.p_adjusted <= risk)
        told |= {(*c.columns, *c.group) for c in sure}
    return found


def _signed(moments: scores.Moments, direction: int) -> scores.Moments:
    return moments._replace(mean=direction * moments.mean)


def _concerns(
    metric: ConcernMetric, groups: Groups, group: Codes, against: Codes, figures: Figures, p: Floats
) -> list[Concern]:
    return [
        Concern(
            metric=metric,
            columns=groups.columns,
            group=groups.labels[group[case]],
            against=groups.labels[against[case]],
            value=figures[0][case],
            against_value=figures[1][case],
            difference=gap,
            p_adjusted=p[case],
        )
        for case, gap in enumerate(estimates(figures[2], WHY_UNDEFINED.get(metric, NO_ROWS)))
    ]

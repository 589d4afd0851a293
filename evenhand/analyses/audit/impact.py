"""Each group's adverse impact."""

from typing import NamedTuple

import numpy as np

from evenhand.analyses.audit.estimates import NO_ROWS, estimates
from evenhand.analyses.audit.findings import Bounds, Impact, Verdict
from evenhand.analyses.audit.sample import KNOWN, Counts
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.result import exactly, finite
from evenhand.methods.arrays import Flags
from evenhand.methods.metrics import impact
from evenhand.methods.metrics.intervals import Proportion, ratio_interval
from evenhand.methods.metrics.significance import z_statistic
from evenhand.tables import Group, describe_group


class Impacts(NamedTuple):
    highest: int
    rivals: impact.Rivals
    groups: list[Impact]


def assess_impact(spec: AuditSpec, counts: Counts, labels: list[Group]) -> Impacts:
    """From counts (groups + 1, 4) with the unknown rows first."""
    unknown, sample = counts.at(0).proportion(), counts.at(KNOWN).proportion()
    rows = counts.rows.sum(axis=1)
    counted = unless_none(rows[1:] >= (spec.min_share or 0) * rows.sum() - 1e-9, sample.total > 0)
    is_large = counts.people[1:] >= (spec.min_rows or 0)
    large = counted & unless_none(is_large, counted & (sample.total > 0))
    # A lone large group has only small ones to be compared with, so one of those that it is
    # surely behind does set the highest rate.
    is_alone = np.count_nonzero(large & (sample.total > 0)) < 2
    rivals = impact.Rivals(counted, convicting=counted if is_alone else large)
    verdicts = impact.verdicts(sample, spec.confidence, families=spec.families, rivals=rivals)
    eligible = large.copy()
    eligible[verdicts.against[verdicts.adverse]] = True
    highest = impact.highest(sample, eligible)
    # A group that is left out would have been the highest itself if its rate is above the rest.
    own = np.arange(len(labels))
    top = np.where(sample.rate > sample.rate[highest], own, highest)
    rival = sample.at(top)

    weighed = (sample.total > 0) & (rival.total > 0)
    p = np.where(weighed & (top == own), 1, verdicts.p[own, top])
    z = z_statistic(sample, rival)
    shortfall = (rival.rate - sample.rate) * rows[1:]
    below = impact.below_four_fifths(sample, rival)
    ratios = estimates(
        ratio_interval(sample.over(rival), verdicts.lowest[own, top], verdicts.lowest[top, own]),
        "The highest rate is 0: nobody is selected.",
    )
    bounds = bounds_of(spec, sample, unknown, eligible) if rows[0] else None

    found = []
    for group, ratio in enumerate(ratios):
        against = labels[verdicts.against[group]] if verdicts.against[group] >= 0 else None
        verdict, reason = _verdict(verdicts, group, against)
        if not weighed[group]:
            ratio.reason = reason = NO_ROWS
        elif np.count_nonzero(weighed) == 1:
            reason = "There is no other group to compare it with."
        elif not (sample.hits < sample.total).any():
            reason = "Every row is favorable, and a label with one value shows nothing."
        found.append(
            Impact(
                count=round(rows[1 + group]),
                ratio=exactly(1) if top[group] == group and ratio.value is not None else ratio,
                below_four_fifths=None if ratio.value is None else bool(below[group]),
                p_value=finite(p[group]),
                z=finite(z[group]),
                shortfall=finite(shortfall[group]),
                against=against,
                p_adjusted=finite(verdicts.p_adjusted[group]),
                verdict=verdict,
                reason=reason,
                excluded=not eligible[group],
                bounds=bounds[group] if bounds else None,
            )
        )
    return Impacts(highest, rivals, found)


def unless_none(passing: Flags, candidates: Flags) -> Flags:
    """No group is set aside if that would leave none to divide by."""
    return passing if (passing & candidates).any() else np.ones_like(passing)


def bounds_of(
    spec: AuditSpec, sample: Proportion, unknown: Proportion, eligible: Flags
) -> list[Bounds]:
    worst, best = impact.ratio_bounds(
        sample,
        selected=float(unknown.hits),
        rejected=float(unknown.total - unknown.hits),
        eligible=eligible,
        whole=spec.weight is None,
    )
    return [Bounds(worst=finite(w), best=finite(b)) for w, b in zip(worst, best, strict=True)]


def _verdict(verdicts: impact.Verdicts, group: int, against: Group | None) -> tuple[Verdict, str]:
    if verdicts.clear[group]:
        return "clear", "Against each group that counts, the ratio's interval is at or above 0.8."
    if against is None:
        return "inconclusive", "The rows are too few to show a ratio below 0.8, or to rule one out."
    finding = f"Its rate is under four fifths of that of {describe_group(against)}"
    if verdicts.adverse[group]:
        return "adverse", f"{finding}, and the difference is more than chance explains."
    return "inconclusive", f"{finding}, but chance could explain the difference."

"""The four-fifths verdicts on groups that are known only as probabilities."""

import numpy as np

from evenhand.analyses.audit.estimates import estimates
from evenhand.analyses.audit.findings import Impact, Verdict
from evenhand.analyses.audit.impact import Impacts, bounds_of, unless_none
from evenhand.analyses.audit.sample import Counts
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.result import exactly, finite
from evenhand.methods.metrics import impact
from evenhand.methods.metrics.intervals import Proportion, critical_value
from evenhand.methods.metrics.probable import Both
from evenhand.methods.metrics.significance import holm
from evenhand.tables import Group, describe_group
from evenhand.tables.probabilities import Memberships

UNDEFINED = "The probabilities do not tell this group from the others in the rows that this needs."
TOO_FAINT = "The probabilities barely tell this group from the highest, so regression is no guide."


def estimate_impact(spec: AuditSpec, members: Memberships, both: Both, split: Counts) -> Impacts:
    """Adverse goes by the regression estimate. Clear, and adverse for a faint pair, need both."""
    rates, labels, z = both.regression, members.labels, critical_value(spec.confidence)
    defined, own = ~np.isnan(rates.value), np.arange(len(labels))
    shares = members.counts / members.counts.sum()
    people = shares * split.rows[1].sum()
    counted = unless_none(people >= (spec.min_share or 0) * split.rows.sum() - 1e-9, defined)
    eligible = counted & unless_none(rates.size >= (spec.min_rows or 0) - 1e-6, counted & defined)
    rivals = impact.Rivals(counted, counted if (eligible & defined).sum() < 2 else eligible.copy())

    scores, p = rates.tests()
    pairs = np.outer(defined, defined) & (own[:, None] != own)
    adjusted = np.zeros_like(p)
    adjusted[np.triu(pairs)] = np.minimum(spec.families * holm(p[np.triu(pairs)]), 1)
    adjusted += adjusted.T
    over, weighted_over = (joint.ratios(z) for joint in both)
    is_below = over.value < impact.FOUR_FIFTHS - impact.ROUNDING
    is_shown = ~rates.faint | (weighted_over.value < impact.FOUR_FIFTHS - impact.ROUNDING)
    below = is_below & is_shown & rivals.convicting
    against = np.where(below, scores, np.inf).argmin(axis=1)
    adverse = below.any(axis=1) & (adjusted[own, against] <= 1 - spec.confidence)
    compared = counted & (own[:, None] != own)
    varies = 0 < split.proportion().rate[1] < 1
    passes = [
        varies
        & compared.any(axis=1)
        & ((j.lowest_ratios(z) >= impact.FOUR_FIFTHS) | ~compared).all(1)
        for j in both
    ]

    eligible[against[adverse]] = True
    total = np.where(defined, shares * split.weights[1].sum(), 0)
    sample = Proportion(np.nan_to_num(rates.value) * total, total, rates.size)
    distinct = ~rates.faint[shares.argmax()] | np.isin(own, against[adverse])
    highest = impact.highest(sample, unless_none(eligible & distinct, eligible))
    top = np.where(rates.value > rates.value[highest], own, highest)
    bounds = (
        bounds_of(spec, sample, split.at(0).proportion(), eligible) if split.rows[0].any() else None
    )
    why = "The highest rate is 0." if defined.all() else UNDEFINED
    found = []
    ratios = zip(
        *(estimates(each.at((own, top)), why) for each in (over, weighted_over)), strict=True
    )
    for group, (ratio, weighted) in enumerate(ratios):
        rival = labels[against[group]] if below[group].any() else None
        verdict, reason = _verdict(adverse[group], passes[0][group], passes[1][group], rival)
        if not rival and is_below[group, highest] and not is_shown[group, highest]:
            reason = TOO_FAINT
        is_top, pair = top[group] == group and ratio.value is not None, (group, top[group])
        found.append(
            Impact(
                count=round(people[group]),
                ratio=exactly(1) if is_top else ratio,
                weighted=exactly(1) if is_top else weighted,
                below_four_fifths=None if ratio.value is None else bool(is_below[pair]),
                p_value=finite(p[pair]),
                z=finite(scores[pair]),
                shortfall=finite((rates.value[top[group]] - rates.value[group]) * people[group]),
                against=rival,
                p_adjusted=adjusted[group, against[group]] if rival else None,
                verdict=verdict,
                reason=reason if defined[group] else UNDEFINED,
                excluded=not eligible[group],
                bounds=bounds[group] if bounds else None,
            )
        )
    return Impacts(highest, rivals, found)


def _verdict(
    adverse: bool, by_regression: bool, by_weights: bool, against: Group | None
) -> tuple[Verdict, str]:
    if against:
        text = f"By regression, its rate is under four fifths of that of {describe_group(against)}"
        if adverse:
            return "adverse", f"{text}, and the difference is more than chance explains."
        return "inconclusive", f"{text}, but chance could explain the difference."
    if by_regression and by_weights:
        return "clear", "By both estimates, each ratio's interval is at or above 0.8."
    if by_regression or by_weights:
        which = "regression" if by_regression else "weighted"
        return "inconclusive", f"Only the {which} estimate rules out a ratio below 0.8."
    return "inconclusive", "Neither estimate rules out a ratio below 0.8."

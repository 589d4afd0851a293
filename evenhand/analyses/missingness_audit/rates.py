"""Rates by group, with intervals and tests against the reference."""

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.missingness_audit.result import GroupMissing, GroupRate, Missing
from evenhand.analyses.result import Estimate, finite
from evenhand.methods.metrics.intervals import Proportion, critical_value, difference, wilson
from evenhand.methods.metrics.significance import holm, p_values
from evenhand.tables import Groups


def tally(groups: Groups, chosen: NDArray[np.bool_ | np.intp]) -> NDArray[np.float64]:
    """(groups,) how many of each group's rows are chosen."""
    return np.bincount(groups.codes[chosen], minlength=len(groups.labels)).astype(np.float64)


def group_rates(
    groups: Groups, hits: NDArray[np.float64], totals: NDArray[np.float64], confidence: float
) -> list[GroupRate]:
    reference = groups.reference
    rates = wilson(Proportion.unweighted(hits, totals), critical_value(confidence))
    gaps = difference(rates, rates.at(reference))
    return [
        GroupRate(
            group=label,
            count=int(totals[code]),
            rate=Estimate.of(*rates.at(code), otherwise="The group has no such rows."),
            difference=None
            if code == reference
            else Estimate.of(*gaps.at(code), otherwise="It or the reference has no such rows."),
        )
        for code, label in enumerate(groups.labels)
    ]


def missing_rates(groups: Groups, missing: NDArray[np.float64], confidence: float) -> list[Missing]:
    """From (sets, groups) counts of rows with holes. All the tests form one family."""
    totals = np.broadcast_to(groups.counts.astype(np.float64), missing.shape)
    sample = Proportion.unweighted(missing, totals)
    reference = groups.reference
    tested = np.ones(missing.shape, dtype=np.bool_)
    tested[:, reference] = False
    sets, codes = np.nonzero(tested)
    raw, adjusted = np.full((2, *missing.shape), np.nan)
    raw[tested] = p_values(sample.at((sets, codes)), sample.at((sets, reference)))
    adjusted[tested] = holm(raw[tested])
    return [
        Missing(
            missing=int(counts.sum()),
            rate=counts.sum() / totals[0].sum(),
            groups=[
                GroupMissing(
                    **dict(rate),
                    missing=int(counts[code]),
                    p_value=finite(raw[row, code]),
                    p_adjusted=finite(adjusted[row, code]),
                    significant=bool(adjusted[row, code] < 1 - confidence),
                )
                for code, rate in enumerate(group_rates(groups, counts, totals[0], confidence))
            ],
        )
        for row, counts in enumerate(missing)
    ]

"""What an audit finds. Positive and selected always mean favorable."""

from typing import Literal

from evenhand.analyses.result import Estimate, Result
from evenhand.model import Model
from evenhand.tables import Group

Verdict = Literal["adverse", "inconclusive", "clear"]


class Metric(Estimate):
    """A group's figure, and how it compares with the reference's."""

    difference: Estimate
    """Group minus reference."""
    ratio: Estimate
    """Group over reference."""


class Bounds(Model):
    """An impact ratio's range over every way to assign the rows whose group is unknown."""

    worst: float | None
    best: float | None


class Impact(Model):
    """A group's rate against the highest group's, and the verdict against every group."""

    ratio: Estimate
    below_four_fifths: bool | None
    """Whether `ratio` is under 0.8, in exact arithmetic."""
    p_value: float | None
    """Fisher's two-sided test against the highest group, or the z test for large counts."""
    z: float | None
    """The difference from the highest group, in pooled standard errors."""
    shortfall: float | None
    """How many more of the group's people would be selected at the highest group's rate."""
    against: Group | None
    """Of the groups against which the ratio is below 0.8, the one with the strongest evidence."""
    p_adjusted: float | None
    """The test against that group, after Holm's adjustment over all pairs, times the number
    of sets of verdicts in the audit."""
    verdict: Verdict
    reason: str
    """Why the verdict is what it is, in words."""
    excluded: bool
    """Whether the group is under `min_share`. `ratio` is then the one that it would have had."""
    bounds: Bounds | None
    """Null where no row is unknown."""


class Confusion(Model):
    """Rows by prediction and outcome."""

    tn: int
    fp: int
    fn: int
    tp: int


class GroupAudit(Model):
    group: Group
    count: int
    share: float
    """Of the rows that were used, unknown ones included."""
    selected: int
    """The rows that count as favorable in the rate named by the result's `impact_of`."""
    effective_size: float | None
    """With `weight`: the number of unweighted rows that would give the same precision."""
    confusion: Confusion | None
    """With both `outcome` and `prediction`, of the rows that have both."""
    metrics: dict[str, Metric]
    """Those that the spec's columns allow."""
    impact: Impact
    scoring_impact: Impact | None
    """With a `score` beside a label: the same analysis of `scoring_rate`."""


class ConditionalGroup(Model):
    """A group against the reference."""

    group: Group
    overall: Estimate
    """The difference in rates over all rows."""
    within: Estimate
    """The Mantel-Haenszel difference within the strata that hold both."""
    explained: Estimate
    """`overall` minus `within`."""
    p_value: float | None
    """The Mantel-Haenszel test of this pair, unadjusted."""


class StratumGroup(Model):
    group: Group
    count: int
    rate: Estimate


class Stratum(Model):
    stratum: Group
    count: int
    gap: Estimate
    groups: list[StratumGroup]


class ConditionalParity(Model):
    """The rate named by `impact_of`, compared within the strata of `given`."""

    columns: list[str]
    gap: Estimate
    """The largest Mantel-Haenszel difference between two groups."""
    explained: Estimate
    """How much of the overall gap, from the lowest group to the highest, the strata account for."""
    explained_share: float | None
    """`explained` over that gap. Above 1 the gap reverses within strata; below 0 it widens."""
    statistic: float | None
    """Cochran, Mantel and Haenszel's chi-square over all groups."""
    degrees_of_freedom: int
    p_value: float | None
    groups: list[ConditionalGroup]
    strata_count: int
    strata: list[Stratum]
    """The 20 largest."""


class Proxy(Model):
    """How far one feature differs between groups. A floor is the figure for shuffled groups."""

    column: str
    distance: float | None = None
    """Kolmogorov-Smirnov for a number and total variation for a category, from 0 to 1."""
    distance_floor: float | None = None
    kld: float | None = None
    kld_floor: float | None = None
    reason: str | None = None


class Proxies(Model):
    recoverability: Estimate
    """The held-out AUC of boosted trees that tell the group from all features. 0.5 is chance."""
    features: list[Proxy]
    """Those furthest above their floor come first."""
    rows: int
    """The size of the sample that was measured."""


class AttributeAudit(Model):
    columns: list[str]
    reference: Group
    highest: Group
    """The group that the impact ratios divide by."""
    unknown: int
    """Rows with no value in one of the columns. They are in no group."""
    groups: list[GroupAudit]
    gaps: dict[str, Estimate]
    left_out: dict[str, list[Group]]
    """For each gap that lacks some groups, those whose rate is undefined."""
    conditional_parity: ConditionalParity | None
    proxies: Proxies | None


class AuditResult(Result):
    verdict: Verdict
    """`adverse` if any `impact` or `scoring_impact` is, `clear` if every one is."""
    impact_of: Literal["selection_rate", "scoring_rate"]
    """The rate behind `impact`: the scoring rate only where there is nothing but a score."""
    overall: dict[str, Estimate]
    """The rates of all used rows together."""
    median_score: float | None
    """The cut of `scoring_rate`."""
    attributes: list[AttributeAudit]
    """One for each attribute and then, if there are several, one for their intersection."""

"""What an audit finds. Positive and selected always mean favorable.

With `count`, whatever counts rows counts people, apart from `rows`. A field with a default is one
that results of version 1 lack.
"""

from typing import Literal

from pydantic import Field

from evenhand.analyses.audit.findings import Concern, Impact, Metric, Verdict
from evenhand.analyses.audit.individual import Individual
from evenhand.analyses.checks import CheckResult
from evenhand.analyses.result import Estimate, Result
from evenhand.model import Model
from evenhand.tables import Group

LISTED_STRATA, LISTED_CASES, LISTED_CELLS = 20, 100, 5_000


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
    """With `weight`, `id_column` or completed copies: the number of independent, unweighted and
    complete rows that would give the same precision."""
    people: int | None = None
    """With `id_column`: how many different people the rows are of."""
    confusion: Confusion | None
    """With both `outcome` and `prediction`, of the rows that have both."""
    metrics: dict[str, Metric]
    """Those that the spec's columns allow."""
    unfavorable_ratio: Estimate | None = None
    """The share of the group that is not favorable in `impact_of`, over the reference's share."""
    odds_ratio: Estimate | None = None
    """The group's odds of being favorable in `impact_of`, over the reference's."""
    impact: Impact
    scoring_impact: Impact | None
    """With a `score` beside a label: the same analysis of `scoring_rate`."""


class ConditionalGroup(Model):
    """A group against the reference."""

    group: Group
    verdict: Verdict | None = None
    """The four-fifths verdict within strata, against every group."""
    overall: Estimate
    """The difference in rates over all rows."""
    within: Estimate
    """The Mantel-Haenszel difference within the strata that hold both."""
    explained: Estimate
    """`overall` minus `within`, if at least half of the two groups' rows are `comparable`."""
    ratio: Estimate | None = None
    """The Mantel-Haenszel ratio within those strata."""
    odds_ratio: Estimate | None = None
    """The Mantel-Haenszel odds ratio within them."""
    shortfall: float | None = None
    """How many more of the group would be selected at the reference's rate, summed over them."""
    fixed_shortfall: float | None = None
    """The same if each stratum's selections from the two were shared out evenly between them."""
    comparable: int | None = None
    """The two groups' rows in those strata."""
    p_value: float | None
    """The Mantel-Haenszel test of this pair, unadjusted."""
    homogeneity_p: float | None = None
    """The Breslow-Day-Tarone test that the pair's odds ratio is the same in every stratum."""


class StratumImpact(Model):
    """A group whose rate within strata is under four fifths of another's, beyond chance."""

    stratum: Group | None
    """Null for all strata pooled, where the rates are averaged over those that hold both groups."""
    group: Group
    against: Group
    rate: float
    against_rate: float
    ratio: Estimate
    shortfall: float | None = None
    """How many more of the group would be selected at the other's rate in each stratum."""
    p_adjusted: float
    """Allowing for all pairs, all strata and all sets of verdicts."""


class StratumGroup(Model):
    group: Group
    count: int
    selected: int | None = None
    rate: Estimate
    impact_ratio: float | None = None
    """Over the stratum's highest rate, however small that group is."""
    shortfall: float | None = None
    """At the reference's rate in the stratum."""
    p_value: float | None = None
    """Fisher's test against the reference, unadjusted."""


class Stratum(Model):
    stratum: Group
    count: int
    adverse: bool | None = None
    gap: Estimate
    groups: list[StratumGroup]


class ConditionalParity(Model):
    """A rate compared within the strata of `given`."""

    columns: list[str]
    verdict: Verdict | None = None
    """The worst of the groups', and never `clear` if the strata `disagree`."""
    adverse: list[StratumImpact] = Field(default_factory=list)
    """The pooled cases, and then the 100 surest of single strata."""
    adverse_strata: int | None = None
    """In how many single strata some group is adverse."""
    gap: Estimate
    """The largest Mantel-Haenszel difference between two groups."""
    explained: Estimate
    """How much of the overall gap, from the lowest group to the highest, the strata account for."""
    explained_share: float | None
    """`explained` over that gap. Above 1 the gap reverses within strata; below 0 it widens."""
    comparable: int | None = None
    """The rows in strata that hold at least two groups."""
    statistic: float | None
    """Cochran, Mantel and Haenszel's chi-square over all groups."""
    degrees_of_freedom: int
    p_value: float | None
    homogeneity_p: float | None = None
    """The least of the groups', after Bonferroni's adjustment."""
    disagree: bool | None = None
    """Whether some group's gap differs between strata, beyond chance and by enough to matter."""
    groups: list[ConditionalGroup]
    strata_count: int
    strata: list[Stratum]
    """All, the largest first, if they have at most 5,000 groups between them. Otherwise the 20
    largest and the 20 that are most surely adverse, and the result's `strata` has all."""
    strata_cut: bool = False
    """Whether `strata` leaves some out for that reason."""


HIDDEN_AUC = 0.1
"""A whole hides a part whose AUC is surely so much higher."""


class Proxy(Model):
    """How far one feature differs between groups. A floor is the figure for shuffled groups."""

    column: str
    distance: float | None = None
    """Kolmogorov-Smirnov for a number and total variation for a category, from 0 to 1."""
    distance_floor: float | None = None
    kld: float | None = None
    kld_floor: float | None = None
    blank_gap: float | None = None
    """How far the share of blanks differs, which the other figures leave out. Null with none."""
    blank_gap_floor: float | None = None
    reason: str | None = None

    @property
    def excess(self) -> float:
        """What its values or its blanks show beyond chance, which can reach twice a floor."""
        pairs = (self.distance, self.distance_floor), (self.blank_gap, self.blank_gap_floor)
        return max((gap - 2 * (floor or 0) for gap, floor in pairs if gap is not None), default=-2)


class ExposedGroup(Model):
    """One group against the others of its stratum."""

    group: Group
    stratum: Group | None
    recoverability: Estimate
    """Its interval allows for all the groups and strata."""
    main_column: str | None = None
    """A column that by itself gives half of this AUC above chance."""


class Proxies(Model):
    recoverability: Estimate
    """The held-out AUC of boosted trees that tell the group from all features. 0.5 is chance."""
    features: list[Proxy]
    """Those furthest above their floor come first."""
    rows: int
    """The size of the sample that was measured."""
    tested: int | None = None
    """Those of them in groups and strata that are large enough for `recoverability`."""
    main_column: str | None = None
    """A column that by itself gives half of `recoverability` above chance."""
    exposed: ExposedGroup | None = None
    """The group that is most surely told, if the mean over all rows hides it."""


class AttributeAudit(Model):
    columns: list[str]
    estimated: bool = False
    """Whether the groups are known only as probabilities, so that even counts are estimates."""
    reference: Group
    highest: Group
    """The group that the impact ratios divide by."""
    unknown: int
    """Rows with no value in one of the columns. They are in no group."""
    unknown_by_rate: dict[str, int] = Field(default_factory=dict)
    """For each judged rate, those of them that have the column behind it."""
    groups: list[GroupAudit]
    gaps: dict[str, Estimate]
    left_out: dict[str, list[Group]]
    """For each gap that lacks some groups, those whose rate is undefined."""
    conditional_parity: ConditionalParity | None
    """Of the rate named by the result's `impact_of`."""
    scoring_parity: ConditionalParity | None = None
    """With a `score` beside a label: the same analysis of `scoring_rate`."""
    proxies: Proxies | None


class StageLoss(Model):
    stage: str
    ratio: Estimate
    """Of the two groups' rates at this stage."""
    share: float | None
    """Its logarithm, over the sum of all the stages'."""
    matters: bool
    """Whether it is surely below 1, and the group is adverse here or has a concern in its rate."""


class Loss(Model):
    """Where in a funnel a group falls behind another."""

    columns: list[str]
    group: Group
    against: Group
    ratio: Estimate
    """Of their rates end to end."""
    matters: bool
    """Whether the group is adverse end to end, or has a concern in that rate."""
    stages: list[StageLoss]


class AuditResult(Result):
    verdict: Verdict
    """`adverse` if a group is, overall or within strata; else `concern` if there is one; `clear`
    only when nothing in the result speaks against that."""
    concerns: list[Concern] = Field(default_factory=list)
    """Gaps beyond chance. Those of single attributes come first, and then the surest."""
    doubts: list[Concern] = Field(default_factory=list)
    """Gaps as large, that are beyond chance only if the audit's other checks are ignored."""
    checks: list[CheckResult] = Field(default_factory=list)
    """One for each of the spec's. One that fails makes the verdict `concern` at best."""
    one_valued: list[str] = Field(default_factory=list)
    """The labels' columns in which every used row is favorable, or none is."""
    people: int | None = None
    """With `count` or `id_column`: how many people the used rows are of."""
    imputations: int | None = None
    """Over completed copies: how many were pooled. Counts are then a copy's, on average."""
    strata: str | None = None
    """The id of a dataset with every stratum's table, where they are too many to list here."""
    weight_like_count: bool = False
    """Whether the `weight` looks like a number of people, which belongs in `count`."""
    impact_of: Literal["selection_rate", "scoring_rate"]
    """The rate behind `impact`: the scoring rate only where there is nothing but a score."""
    overall: dict[str, Estimate]
    """The rates of all used rows together."""
    median_score: float | None
    """The cut of `scoring_rate`."""
    attributes: list[AttributeAudit]
    """One for each attribute and then, if there are several, one for their intersection."""
    individual: Individual | None = None
    """With `features`."""
    stages: list["Part"] = Field(default_factory=list)
    """Each stage among those who passed the one before. The `attributes` above are end to end."""
    losses: list[Loss] = Field(default_factory=list)
    """With `stages`: one for each group that is behind end to end."""
    classes: list["Part"] = Field(default_factory=list)
    """Each class against the rest, as if it were the favorable one, but never `adverse`."""


class Part(AuditResult):
    """The audit of one stage, or of one class."""

    name: str


AuditResult.model_rebuild()

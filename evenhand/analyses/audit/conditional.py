"""Conditional parity: groups compared within the strata of the legitimate factors."""

from collections.abc import Sequence

import numpy as np

from evenhand.analyses.audit.estimates import NO_ROWS, estimate, estimates
from evenhand.analyses.audit.findings import Verdict, worst_of
from evenhand.analyses.audit.result import (
    LISTED_CASES,
    ConditionalGroup,
    ConditionalParity,
    StratumImpact,
)
from evenhand.analyses.audit.stratified import Sides, Stratified
from evenhand.analyses.audit.stratum_tables import StratumTables
from evenhand.analyses.result import exactly, finite
from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.metrics import conditional, impact
from evenhand.methods.metrics.concerns import SMALL_SELECTION_GAP
from evenhand.methods.metrics.gap_intervals import largest_difference
from evenhand.methods.metrics.intervals import (
    Proportion,
    critical_value,
    difference,
    rate_ratio,
    wilson,
)
from evenhand.methods.metrics.strata import (
    StratumGaps,
)
from evenhand.tables import Group

# A spread of log odds ratios that is worth about 5 points at an even chance.
DISAGREEMENT = 0.2
NO_SHARED_STRATUM = "No stratum holds rows of both groups."
ONE_SIDED = (
    "It needs strata in which each group has someone selected while the other has someone not."
)
TOO_FEW_COMPARABLE = "Under half of the rows are in strata where the groups can be compared."


def conditional_parity(
    found: Stratified, whole: Proportion, rivals: impact.Rivals
) -> tuple[ConditionalParity, StratumTables]:
    """`whole` (groups,) is the rate over all strata."""
    spec, labels, reference = found.spec, found.groups.labels, found.groups.reference
    confidence, z = spec.confidence, critical_value(spec.confidence)
    first, second, people = found.first, found.second, found.people

    overall = difference(*(wilson(side, z) for side in whole.pairs()))
    within = difference(wilson(first, z), wilson(second, z))
    sizes = people.sum(axis=0)
    enough = 2 * found.comparable >= np.add.outer(sizes, sizes)
    # The two err in the same direction, so treating them as independent errs on the wide side.
    explained = difference(overall, within).where(enough)

    # The pooled verdicts and those of single strata share one set's risk.
    families = 2 * spec.families
    pooled = impact.judge_pairs(
        first, second, found.pooled_p, confidence, families=families, rivals=rivals
    )
    single = found.failing(impact.below_four_fifths, rivals.convicting, families)
    failed = pooled.adverse | np.isin(np.arange(len(labels)), single.group)
    verdicts: list[Verdict] = [
        "adverse" if adverse else "clear" if clear else "inconclusive"
        for adverse, clear in zip(failed, pooled.clear, strict=True)
    ]
    homogeneity, homogeneity_p, disagree = _homogeneity(found, whole.rate)

    column = np.s_[:, reference]
    parts = [
        estimates(overall.at(column), NO_ROWS),
        estimates(within.at(column), NO_SHARED_STRATUM),
        estimates(explained.at(column), TOO_FEW_COMPARABLE),
        estimates(
            rate_ratio(first.at(column), second.at(column), z),
            "The reference has nobody selected in the strata that hold both groups.",
        ),
        estimates(found.odds_ratios(z), ONE_SIDED),
    ]
    for part, itself in zip(parts, (0, 0, 0, 1, 1), strict=True):
        if part[reference].value is not None:
            part[reference] = exactly(itself)

    differences = np.nan_to_num(overall.value, nan=-1)
    np.fill_diagonal(differences, -1)
    widest = np.unravel_index(differences.argmax(), differences.shape)
    gap = differences[widest]
    test = conditional.mantel_haenszel(found.rates)
    # That test takes the strata to be independent, and their weights to be unrelated to the label.
    if found.is_corrected or (found.effects != 1).any():
        pairs = found.pair_p[np.triu_indices(len(labels), 1)]
        test = conditional.ChiSquare(np.nan, 0, _least(pairs))
    tables = StratumTables(found, single)
    shortfall, fixed = found.shortfalls(np.arange(len(labels)), np.array([reference]))
    shortfall[reference] = fixed[reference] = np.nan
    parity = ConditionalParity(
        columns=found.strata.columns,
        verdict=worst_of([*verdicts, "inconclusive" if disagree else "clear"]),
        adverse=_adverse(found, pooled, single),
        adverse_strata=len(np.unique(single.stratum)),
        gap=estimate(largest_difference(first, second, confidence), "No stratum holds two groups."),
        explained=estimate(explained.at(widest), TOO_FEW_COMPARABLE),
        explained_share=finite(explained.value[widest] / gap) if gap > 1e-12 else None,
        comparable=round(people[np.count_nonzero(found.rates.total, axis=1) > 1].sum()),
        statistic=finite(test.statistic),
        degrees_of_freedom=test.degrees_of_freedom,
        p_value=finite(test.p_value),
        homogeneity_p=finite(homogeneity_p),
        disagree=disagree,
        groups=[
            ConditionalGroup(
                group=labels[code],
                verdict=verdicts[code],
                overall=parts[0][code],
                within=parts[1][code],
                explained=parts[2][code],
                ratio=parts[3][code],
                odds_ratio=parts[4][code],
                shortfall=finite(shortfall[code]),
                fixed_shortfall=finite(fixed[code]),
                comparable=None if code == reference else round(found.comparable[code, reference]),
                p_value=finite(found.pair_p[code, reference]),
                homogeneity_p=finite(homogeneity[code]),
            )
            for code in range(len(labels))
        ],
        strata_count=len(people),
        strata=tables.listed(),
        strata_cut=tables.is_cut,
    )
    return parity, tables


def _least(p: Floats) -> float:
    """The least of the defined p-values, after Bonferroni's adjustment."""
    defined = p[~np.isnan(p)]
    return min(float(defined.min()) * len(defined), 1) if len(defined) else np.nan


def _homogeneity(found: Stratified, rate: Floats) -> tuple[Floats, float, bool]:
    """Each group's p-value, that of all, and whether the strata disagree enough to matter."""
    p, spread = conditional.breslow_day(found.rates, found.groups.reference)
    if found.is_corrected:
        p = np.full_like(p, np.nan)
    tests = found.spec.families * np.count_nonzero(~np.isnan(p))
    # Where nearly all are selected, odds differ widely for a point or less.
    matters = (spread >= DISAGREEMENT) & (spread * (1 - rate) >= SMALL_SELECTION_GAP)
    disagree = (tests * p <= 1 - found.spec.confidence) & matters
    return p, _least(p), bool(disagree.any())


def _adverse(
    found: Stratified, pooled: impact.Verdicts, single: StratumGaps
) -> list[StratumImpact]:
    """The pooled cases and then those of single strata, each the surest first."""
    labels, z = found.groups.labels, critical_value(found.spec.confidence)

    def cases(
        strata: Sequence[Group | None],
        pair: tuple[Codes, Codes],
        rates: Sides,
        shortfall: Floats,
        p: Floats,
    ) -> list[StratumImpact]:
        return [
            StratumImpact(
                stratum=strata[case],
                group=labels[pair[0][case]],
                against=labels[pair[1][case]],
                rate=rates[0].rate[case],
                against_rate=rates[1].rate[case],
                ratio=ratio,
                shortfall=finite(shortfall[case]),
                p_adjusted=p[case],
            )
            for case, ratio in enumerate(estimates(rate_ratio(*rates, z), NO_ROWS))
        ]

    group = np.flatnonzero(pooled.adverse)
    group = group[np.argsort(pooled.p_adjusted[group], kind="stable")]
    pair = group, pooled.against[group]
    stratum, own, other, p, _ = single.at(np.s_[:LISTED_CASES])
    names = [found.strata.labels[code] for code in stratum]
    summed, _ = found.shortfalls(*pair)
    cells = found.cells(stratum, own, other)
    shortfall, _ = conditional.shortfalls(*cells, found.people[stratum, own])
    return [
        *cases([None] * len(group), pair, found.pooled(*pair), summed, pooled.p_adjusted[group]),
        *cases(names, (own, other), cells, shortfall, p),
    ]

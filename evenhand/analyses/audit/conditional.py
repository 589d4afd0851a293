"""Conditional parity: groups compared within the strata of the legitimate factors."""

import numpy as np

from evenhand.analyses.audit.estimates import NO_ROWS, estimate, estimates, exactly
from evenhand.analyses.audit.result import (
    ConditionalGroup,
    ConditionalParity,
    Stratum,
    StratumGroup,
)
from evenhand.analyses.audit.sample import Counts, Sample
from evenhand.analyses.result import finite
from evenhand.methods.metrics.conditional import mantel_haenszel, standardised_pairs
from evenhand.methods.metrics.gap_intervals import largest_difference
from evenhand.methods.metrics.intervals import critical_value, difference, wilson
from evenhand.tables import MISSING, Group, Groups

LISTED_STRATA = 20
NO_SHARED_STRATUM = "No stratum holds rows of both groups."


def conditional_parity(
    sample: Sample, groups: Groups, strata: Groups, confidence: float
) -> ConditionalParity:
    shape = (len(strata.labels), len(groups.labels))
    cells = np.where(groups.codes == MISSING, MISSING, strata.codes * shape[1] + groups.codes)
    counts = sample.count(cells, shape[0] * shape[1], sample.decision).at(
        1 + np.arange(np.prod(shape)).reshape(shape)
    )
    rates, z = counts.proportion(), critical_value(confidence)

    # Each of these is (groups, groups): the row's group minus the column's.
    first, second = standardised_pairs(rates)
    pooled = counts.pooled().proportion()
    overall = difference(*(wilson(side, z) for side in pooled.pairs()))
    within = difference(wilson(first, z), wilson(second, z))
    # The two err in the same direction, so treating them as independent errs on the wide side.
    explained = difference(overall, within)

    reference = groups.reference
    compared = []
    for code, label in enumerate(groups.labels):
        parts = [estimate(overall.at((code, reference)), NO_ROWS)]
        parts += [estimate(p.at((code, reference)), NO_SHARED_STRATUM) for p in (within, explained)]
        if code == reference:
            parts = [part if part.value is None else exactly(0) for part in parts]
        test = mantel_haenszel(rates.at(np.s_[:, [code, reference]]))
        compared.append(
            ConditionalGroup(
                group=label,
                overall=parts[0],
                within=parts[1],
                explained=parts[2],
                p_value=finite(test.p_value),
            )
        )

    differences = np.nan_to_num(overall.value, nan=-1)
    np.fill_diagonal(differences, -1)
    widest = np.unravel_index(differences.argmax(), differences.shape)
    gap = differences[widest]
    test = mantel_haenszel(rates)
    largest = np.argsort(-counts.rows.sum(axis=(1, 2)), kind="stable")[:LISTED_STRATA]
    return ConditionalParity(
        columns=strata.columns,
        gap=estimate(largest_difference(first, second, confidence), "No stratum holds two groups."),
        explained=estimate(
            explained.at(widest), "No stratum holds both the lowest group and the highest."
        ),
        explained_share=finite(explained.value[widest] / gap) if gap > 1e-12 else None,
        statistic=finite(test.statistic),
        degrees_of_freedom=test.degrees_of_freedom,
        p_value=finite(test.p_value),
        groups=compared,
        strata_count=shape[0],
        strata=[
            _stratum(strata.labels[code], counts.at(code), groups.labels, confidence)
            for code in largest
            if counts.rows[code].any()
        ],
    )


def _stratum(label: Group, counts: Counts, groups: list[Group], confidence: float) -> Stratum:
    rows = counts.rows.sum(axis=1)
    present = np.flatnonzero(rows)
    rates = counts.at(present).proportion()
    return Stratum(
        stratum=label,
        count=int(rows.sum()),
        gap=estimate(largest_difference(*rates.pairs(), confidence), "It holds only one group."),
        groups=[
            StratumGroup(group=groups[code], count=int(rows[code]), rate=rate)
            for code, rate in zip(
                present, estimates(wilson(rates, critical_value(confidence)), NO_ROWS), strict=True
            )
        ],
    )

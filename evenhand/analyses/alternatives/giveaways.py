"""Features that are a sensitive attribute, or the outcome, under another name."""

import numpy as np

from evenhand.analyses.alternatives.sample import Sample
from evenhand.errors import InvalidInput
from evenhand.methods.alternatives.rules import MIN_ROWS
from evenhand.methods.arrays import Codes
from evenhand.methods.splits import sample_rows

MAX_ROWS = 20_000
# As a share of how often neighbours would differ by chance. A copy with a few slips is within it.
MIXING = 0.03


def refuse_giveaways(sample: Sample, rng: np.random.Generator) -> None:
    # The rows' random order breaks ties, so a sorted file makes no feature look telling.
    rows = sample_rows(len(sample.searched), MAX_ROWS, rng)
    if sample.persons is not None:
        persons = sample.persons[sample.searched[rows]]
        rows = rows[np.sort(np.unique(persons, return_index=True)[1])]
    groups, training = sample.rows.groups, sample.training
    told = [(sample.spec.outcome.column, training.outcome[rows].astype(np.intp))]
    for column, values in zip(groups.columns, zip(*groups.labels, strict=True), strict=True):
        codes = np.unique([*map(str, values)], return_inverse=True)[1]
        told.append((column, codes[training.groups[rows]]))
    for name, values in zip(sample.spec.features, sample.values[rows].T, strict=True):
        order = np.argsort(values, kind="stable")
        for column, codes in told:
            if _sets_apart(codes[order]):
                why = "a model that reads it would not be blind"
                if column == sample.spec.outcome.column:
                    why = "it cannot have been known when deciding"
                raise InvalidInput(
                    f"The feature {name!r} gives {column!r} away, so {why}. Leave it out of "
                    "`features`."
                )


def _sets_apart(codes: Codes) -> bool:
    """Whether in this order (n,) some code's rows have next to no neighbours of other codes."""
    sizes, differ = np.bincount(codes), codes[1:] != codes[:-1]
    borders = np.bincount(np.r_[codes[1:][differ], codes[:-1][differ]], minlength=len(sizes))
    others = len(codes) - sizes
    # Even one unbroken run has two ends.
    apart = borders - 2 <= MIXING * 2 * sizes * others / len(codes)
    return bool((apart & (np.minimum(sizes, others) >= MIN_ROWS)).any())

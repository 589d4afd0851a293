"""Features that are a sensitive attribute, or the outcome, under another name."""

import numpy as np

from evenhand.analyses.alternatives.sample import Sample
from evenhand.errors import InvalidInput
from evenhand.methods.evidence.giveaways import MAX_ROWS, gives_away
from evenhand.methods.splits import sample_rows


def refuse_giveaways(sample: Sample, rng: np.random.Generator) -> None:
    rows = sample_rows(len(sample.searched), MAX_ROWS, rng)
    if sample.persons is not None:
        persons = sample.persons[sample.searched[rows]]
        rows = rows[np.sort(np.unique(persons, return_index=True)[1])]
    groups, training = sample.rows.groups, sample.training
    told = [(sample.spec.outcome.column, training.outcome[rows].astype(np.intp))]
    for column, values in zip(groups.columns, zip(*groups.labels, strict=True), strict=True):
        codes = np.unique([*map(str, values)], return_inverse=True)[1]
        told.append((column, codes[training.groups[rows]]))
    for feature, values in zip(sample.features, sample.values[rows].T, strict=True):
        for column, codes in told:
            if gives_away(values, codes, unordered=feature.levels > 0):
                why = "a model that reads it would not be blind"
                if column == sample.spec.outcome.column:
                    why = "it cannot have been known when deciding"
                raise InvalidInput(
                    f"The feature {feature.column!r} gives {column!r} away, so {why}. Leave it "
                    "out of `features`."
                )

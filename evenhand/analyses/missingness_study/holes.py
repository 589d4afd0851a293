"""Who got the holes, and what the treatments made of them."""

from functools import partial

import numpy as np

from evenhand.analyses.missingness_study.histograms import Histogram
from evenhand.analyses.missingness_study.measures import Measures
from evenhand.analyses.missingness_study.result import (
    Distribution,
    FairnessCost,
    ImputationError,
    MissingRate,
    TreatedShares,
)
from evenhand.analyses.missingness_study.sample import Sample
from evenhand.analyses.missingness_study.units import scenarios
from evenhand.analyses.result import exactly
from evenhand.analyses.study import spread

NO_FILLS = "No value was imputed."
NOTHING_IMPUTED = "No value was imputed for this group."
NOTHING_TO_COMPARE = "No repetition imputed values for both this group and the reference."


def missing_rates(measures: Measures) -> list[MissingRate]:
    spec, named = measures.spec, scenarios(measures.spec)
    places = {(s.mechanism, s.proportion): at for at, s in enumerate(named) if s.mechanism}
    rates = spread(measures.of_trials("missing_rates"), spec.confidence)
    return [
        MissingRate(
            mechanism=mechanism,
            proportion=proportion,
            group=label,
            rate=rates.estimate((position, group), undefined="No holes.", least=0, most=1),
        )
        for (mechanism, proportion), position in places.items()
        for group, label in enumerate(measures.groups.labels)
    ]


def imputation_errors(measures: Measures) -> list[ImputationError]:
    errors, reference = measures.of_trials("msie"), measures.groups.reference
    msie = spread(errors, measures.spec.confidence)
    iapd = spread(errors - errors[..., [reference]], measures.spec.confidence)
    return [
        ImputationError(
            **dict(scenario),
            group=label,
            msie=msie.estimate((position, group), undefined=NOTHING_IMPUTED, least=0),
            iapd=exactly(0)
            if group == reference and msie.count[position, group]
            else iapd.estimate((position, group), undefined=NOTHING_TO_COMPARE),
        )
        for position, scenario in enumerate(scenarios(measures.spec))
        if scenario.fairness is not None and not measures.spec.observed
        for group, label in enumerate(measures.groups.labels)
    ]


def fairness_costs(measures: Measures) -> list[FairnessCost]:
    spec = measures.spec
    if spec.observed or not any(spec.fairness):
        return []
    pairs = [[(t.overall_msie, t.ordinary_msie) for t in row] for row in measures.trials]
    moved, ordinary = np.moveaxis(np.array(pairs, np.float64), -1, 0)
    msie, added = spread(moved, spec.confidence), spread(moved - ordinary, spec.confidence)
    return [
        FairnessCost(
            **dict(scenario),
            msie=msie.estimate((position,), undefined=NO_FILLS, least=0),
            added=exactly(0)
            if added.mean[position] == 0
            else added.estimate((position,), undefined=NO_FILLS),
        )
        for position, scenario in enumerate(scenarios(spec))
        if scenario.fairness is not None
    ]


def distributions(measures: Measures, sample: Sample) -> list[Distribution]:
    found = []
    for column, name in enumerate(measures.spec.features):
        treated = [[trial for trial in row if name in trial.after] for row in measures.trials]
        before = [trials[0].before[name] for trials in treated if trials]
        if not before:
            continue
        after = []
        for position, scenario in enumerate(scenarios(measures.spec)):
            trials = [row[position] for row in measures.trials]
            if counts := [trial.after[name] for trial in trials if name in trial.after]:
                after.append(TreatedShares(**dict(scenario), shares=_pooled_shares(counts)))
        histogram, table = Histogram(sample, column), sample.usable.table
        dates = not sample.categories[column] and table.style(name).date_format is not None
        found.append(
            Distribution(
                column=name,
                repetitions=len(before),
                bins=histogram.names(partial(table.spell, name) if dates else None),
                edges=histogram.edges,
                dates=dates,
                before=_pooled_shares(before),
                after=after,
            )
        )
    return found


def _pooled_shares(counts: list[list[int]]) -> list[float]:
    return [float(share) for share in np.sum(counts, axis=0) / np.sum(counts)]

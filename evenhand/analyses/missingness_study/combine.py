"""From the units' parts to the result, at the end or while the study still runs."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from evenhand.analyses.kind import Task
from evenhand.analyses.missingness_study.best import Figures, best
from evenhand.analyses.missingness_study.cells import clear_shifts, summarise_cells
from evenhand.analyses.missingness_study.holes import (
    distributions,
    fairness_costs,
    imputation_errors,
    missing_rates,
)
from evenhand.analyses.missingness_study.measures import Measures
from evenhand.analyses.missingness_study.recommendation import recommend
from evenhand.analyses.missingness_study.result import (
    CONSTANT_FILLS,
    FEW_TEST_ROWS,
    GroupRows,
    MissingnessStudyResult,
    Undefined,
)
from evenhand.analyses.missingness_study.runs import runs_table
from evenhand.analyses.missingness_study.sample import Sample, read_sample
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec, RelatedColumns
from evenhand.analyses.missingness_study.units import Part, Trial, fits, scenarios
from evenhand.analyses.study import study_notes, whole_repetitions
from evenhand.errors import ComputationFailed, listing
from evenhand.methods.arrays import Flags
from evenhand.methods.evidence.giveaways import MAX_ROWS, gives_away
from evenhand.methods.splits import sample_rows
from evenhand.tables import describe_group

FEW_REPETITIONS = 10


def combine(task: Task[MissingnessStudySpec], parts: list[Part]) -> MissingnessStudyResult:
    sample = read_sample(task)
    measures = Measures(task.spec, sample.groups, _whole_repetitions(task.spec, parts))
    runs = [run for trials in measures.trials for trial in trials for run in trial.runs]
    if all(run.reason for run in runs):
        raise ComputationFailed(f"No run gave a model. {runs[0].reason}")
    dataset = task.outputs.composed(runs_table(measures), name="missingness study runs")
    return _result(measures, sample, runs=dataset)


def preview(task: Task[MissingnessStudySpec], parts: list[Part]) -> MissingnessStudyResult:
    trials = _whole_repetitions(task.spec, parts)
    sample = read_sample(task)
    return _result(Measures(task.spec, sample.groups, trials), sample, runs=None)


def _whole_repetitions(spec: MissingnessStudySpec, parts: list[Part]) -> list[list[Trial]]:
    trials = sorted((t for part in parts for t in part.trials), key=lambda trial: trial.scenario)
    return whole_repetitions(trials, len(scenarios(spec)))


def _result(measures: Measures, sample: Sample, *, runs: str | None) -> MissingnessStudyResult:
    shifts, comparisons = clear_shifts(measures)
    undefined = _undefined(measures)
    every_run = [run for trials in measures.trials for trial in trials for run in trial.runs]
    leaks = _giveaways(measures.spec, sample, sample.outcome)
    figures = Figures.of(measures)
    advice = "leak" if leaks else recommend(figures)
    return MissingnessStudyResult(
        rows=sample.usable.table.rows,
        notes=_notes(measures, sample, undefined),
        repetitions=len(measures.trials),
        reference=sample.groups.labels[sample.groups.reference],
        groups=_group_rows(sample),
        base_rate=sample.outcome.mean(),
        leaks=leaks,
        recommendation=None if isinstance(advice, str) else advice,
        obstacle=advice if isinstance(advice, str) else None,
        best=[figures.combination([place]) for place in best(figures)],
        judged=[sample.groups.labels[group] for group in figures.judged],
        cells=summarise_cells(measures),
        shifts=shifts,
        comparisons=comparisons,
        missing_rates=missing_rates(measures),
        imputation_errors=imputation_errors(measures),
        fairness_costs=fairness_costs(measures),
        distributions=distributions(measures, sample),
        undefined=undefined,
        approximations=sorted({text for run in every_run for text in run.approximations}),
        runs=runs,
    )


def _group_rows(sample: Sample) -> list[GroupRows]:
    losses = sample.usable.losses()
    return [
        GroupRows(group=group, used=total - lost, left_out=lost)
        for group, total, lost in zip(
            losses.groups.labels, losses.groups.counts, losses.lost, strict=True
        )
    ]


def _undefined(measures: Measures) -> list[Undefined]:
    counts = Counter(
        (trial.scenario, fit, run.reason)
        for trials in measures.trials
        for trial in trials
        for fit, run in enumerate(trial.runs)
        if run.reason
    )
    named, fitted = scenarios(measures.spec), fits(measures.spec)
    return [
        Undefined(
            **dict(named[at]),
            mitigation=fitted[fit][0],
            model=fitted[fit][1],
            reason=reason,
            repetitions=count,
        )
        for (at, fit, reason), count in sorted(counts.items())
    ]


def _notes(measures: Measures, sample: Sample, undefined: list[Undefined]) -> list[str]:
    spec, groups, finished = measures.spec, measures.groups, len(measures.trials)
    notes = study_notes(finished, spec.repetitions)
    if spec.repetitions < FEW_REPETITIONS:
        notes.append(f"With under {FEW_REPETITIONS} repetitions, only a large shift stands out.")
    if dropped := sample.usable.table.rows.unusable:
        notes.append(f"{dropped:,} rows had missing values to begin with, and were left out.")
    notes += _on_the_design(spec)
    if isinstance(spec.columns, RelatedColumns):
        chosen = Counter(name for trials in measures.trials for name in trials[1].columns)
        tallies = ", ".join(f"{name!r} in {count}" for name, count in chosen.most_common())
        notes.append(f"Each repetition chose the columns from its own training rows: {tallies}.")
    for what, flags in ("group", sample.others), ("outcome", sample.outcome):
        if copies := _giveaways(spec, sample, flags):
            notes.append(
                f"The {what} can be read straight from {listing(copies)}, so the models see it "
                "after all. Leave that out of the features unless it is meant."
            )
    small = groups.counts * spec.test_share < FEW_TEST_ROWS
    if small.any():
        names = [describe_group(g) for g, few in zip(groups.labels, small, strict=True) if few]
        notes.append(
            f"A test set has under {FEW_TEST_ROWS} rows of {listing(names)}, so those figures "
            "rest on few people."
        )
    if any(trial.random_after_all for trials in measures.trials for trial in trials):
        notes.append(
            "Some holes fell completely at random against the design, since what should drive "
            "them gave every training row the same risk."
        )
    if undefined:
        count = sum(entry.repetitions for entry in undefined)
        notes.append(f"{count:,} runs gave no model and are left out of every summary.")
    return notes


def _on_the_design(spec: MissingnessStudySpec) -> Iterator[str]:
    if spec.observed:
        yield (
            "The holes are the data's own, so `proportions` and `shape` have no effect, and the "
            "error of a fill cannot be known. A model of the complete rows must still decide for "
            "the others, so `listwise` fills the imputed test rows by the mode."
        )
    constant = [each for each in spec.treatments if each in CONSTANT_FILLS]
    if constant and any(spec.fairness):
        yield f"`fairness` moves no fill of {listing(constant)}: all groups get the same one."
    only_parity = [each for each in spec.mitigations if each in ("reweigh", "massage", "repair")]
    if only_parity and spec.rule != "demographic_parity":
        yield (
            f"Demographic parity is all that {listing(only_parity)} can aim at. `best` judges "
            f"every mitigation by {spec.rule!r}."
        )


def _giveaways(spec: MissingnessStudySpec, sample: Sample, flags: Flags) -> list[str]:
    """The features from which the (n,) flags can be read. A number may be a code too."""
    rows = sample_rows(len(flags), MAX_ROWS, np.random.default_rng(0))
    sides, columns = flags[rows].astype(np.intp), sample.features(sample.values[rows]).T
    pairs = zip(spec.features, columns, strict=True)
    return [name for name, values in pairs if gives_away(values, sides, unordered=True)]

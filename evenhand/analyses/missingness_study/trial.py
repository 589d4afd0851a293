"""One treatment in one repetition: make holes, treat them, and fit at each step of `fairness`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evenhand.analyses.kind import Task
from evenhand.analyses.missingness_study.fitting import decide
from evenhand.analyses.missingness_study.histograms import Histogram
from evenhand.analyses.missingness_study.repetition import Holes, Repetition, Stream
from evenhand.analyses.missingness_study.result import Evaluation, Scenario, Treatment
from evenhand.analyses.missingness_study.sample import read_sample
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.analyses.missingness_study.training import Training
from evenhand.analyses.missingness_study.units import (
    Part,
    Run,
    Trial,
    Unit,
    by_treatment,
    fits,
    scenarios,
)
from evenhand.analyses.result import finite
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.metrics.counts import divide, tally
from evenhand.methods.missing.error import imputation_error
from evenhand.methods.missing.treatments import Completed, UntreatableError, treat, with_fairness
from evenhand.methods.splits import Positions


def run(task: Task[MissingnessStudySpec], unit: Unit) -> Part:
    repetition = Repetition(task, read_sample(task), unit.repetition)
    treatments = by_treatment(task.spec, unit.scenarios)
    return Part(trials=[trial for steps in treatments for trial in _trials(repetition, steps)])


def _trials(repetition: Repetition, positions: list[int]) -> Iterator[Trial]:
    """Of scenarios that differ only in `fairness`."""
    spec, named = repetition.task.spec, scenarios(repetition.task.spec)
    holes = repetition.holes_of(named[positions[0]])
    shared = _holed_trial(repetition, named[positions[0]], holes)
    try:
        ordinary = _treat(repetition, named[positions[0]].treatment, holes.mask)
    except UntreatableError as error:
        shared.runs = [Run(reason=str(error)) for _ in fits(spec)]
        yield from (shared.model_copy(update={"scenario": position}) for position in positions)
        return
    ordinary_msie, ordinary_runs = _errors(repetition, ordinary, holes.mask)[1], None
    for position in positions:
        copies = _made_fair(repetition, ordinary, holes.mask, named[position].fairness or 0)
        trial = shared.model_copy(update={"scenario": position}, deep=True)
        trial.training_rows, trial.ordinary_msie = len(copies[0].rows), ordinary_msie
        trial.msie, trial.overall_msie = _errors(repetition, copies, holes.mask)
        _count_values(repetition, copies, trial)
        if all(copy is other for copy, other in zip(copies, ordinary, strict=True)):
            trial.runs = ordinary_runs = ordinary_runs or _runs(repetition, copies, holes.mask)
        else:
            trial.runs = _runs(repetition, copies, holes.mask)
        yield trial


def _holed_trial(repetition: Repetition, scenario: Scenario, holes: Holes) -> Trial:
    trial = Trial(repetition=repetition.number, scenario=0)
    if scenario.mechanism:
        spec, groups = repetition.task.spec, repetition.sample.groups
        rows = repetition.train if spec.test_mechanism else slice(None)
        hit, sizes = (
            np.bincount(groups.codes[rows], weights, len(groups.labels)).astype(np.float64)
            for weights in (holes.mask[rows].any(axis=1), None)
        )
        trial.missing_rates = [finite(rate) for rate in divide(hit, sizes)]
        trial.random_after_all = holes.random_after_all
        trial.columns = [spec.features[column] for column in repetition.holed_columns]
    return trial


def _treat(repetition: Repetition, treatment: Treatment | None, holes: Flags) -> list[Completed]:
    spec, sample = repetition.task.spec, repetition.sample
    if treatment is None:
        return [Completed(np.arange(len(repetition.train)), sample.values[repetition.train], None)]
    train, test = sample.values[repetition.train], sample.values[repetition.test]
    train[holes[repetition.train]] = test[holes[repetition.test]] = np.nan
    sample.make_room()
    rng = repetition.random(Stream.TREATMENT)
    copies = treat(
        treatment, train, test, sample.levels, rng=rng, k=spec.k, imputations=spec.imputations
    )
    if spec.observed and treatment == "listwise":
        [by_mode] = treat("mode", train, test, sample.levels, rng=rng)
        return [replace(copies[0], test=by_mode.test)]
    return copies


def _made_fair(
    repetition: Repetition, copies: list[Completed], holes: Flags, fairness: float
) -> list[Completed]:
    """Every step draws the same numbers, so a larger one goes on from a smaller."""
    if not fairness:
        return copies
    sample, train, test = repetition.sample, repetition.train, repetition.test
    return [
        with_fairness(
            copy,
            fairness,
            sample.levels,
            holes=(holes[train], holes[test]),
            groups=(sample.groups.codes[train], sample.groups.codes[test]),
            group_count=len(sample.groups.labels),
            rng=repetition.random(Stream.FAIRNESS, number),
        )
        for number, copy in enumerate(copies)
    ]


def _errors(
    repetition: Repetition, copies: list[Completed], holes: Flags
) -> tuple[list[float | None] | None, float | None]:
    """The imputation error of each group, and of all, where the true values are known."""
    if copies[0].test is None or repetition.task.spec.observed:
        return None, None
    sample, groups = repetition.sample, repetition.sample.groups
    columns = np.flatnonzero(holes.any(axis=0))
    truth, levels = sample.values[:, columns], [sample.levels[column] for column in columns]
    sample.make_room()
    filled, errors = np.empty_like(truth), []
    for copy in copies:
        for rows, values in ((repetition.train, copy.train), (repetition.test, copy.test)):
            filled[rows] = np.asarray(values)[:, columns]
        errors.append(
            imputation_error(
                truth, filled, holes[:, columns], levels, groups.codes, len(groups.labels)
            )
        )
    by_group, fills = np.mean(errors, axis=0), np.bincount(groups.codes, holes.sum(axis=1))
    overall = divide(np.nansum(by_group * fills), fills.sum())
    return [finite(error) for error in by_group], finite(overall)


def _count_values(repetition: Repetition, copies: list[Completed], trial: Trial) -> None:
    sample = repetition.sample
    for name in trial.columns:
        column = repetition.task.spec.features.index(name)
        histogram = Histogram(sample, column)
        trial.before[name] = histogram.counts(sample.values[repetition.train, column])
        trial.after[name] = histogram.counts(np.concatenate([c.train[:, column] for c in copies]))


def _runs(repetition: Repetition, copies: list[Completed], holes: Flags) -> list[Run]:
    """Only here do the test rows' outcomes come in: to count the decisions that were made."""
    sample, test = repetition.sample, repetition.test
    test_sets: dict[Evaluation, Positions] = {
        "complete": test[~holes[test].any(axis=1)] if repetition.task.spec.observed else test,
        "imputed": test[:0] if copies[0].test is None else test,
    }
    training = _training(repetition, copies, holes, test_sets)
    runs = []
    for run, decisions in decide(repetition, training):
        if decisions is not None:
            parts = np.split(decisions, [len(test_sets["complete"])])
            for (name, rows), part in zip(test_sets.items(), parts, strict=True):
                if len(rows):
                    groups, outcome = sample.groups.codes[rows], sample.outcome[rows]
                    counts = tally(groups, outcome, part, groups=training.group_count)
                    run.counts[name] = counts.astype(int).tolist()
        runs.append(run)
    return runs


def _training(
    repetition: Repetition,
    copies: list[Completed],
    holes: Flags,
    test_sets: dict[Evaluation, Positions],
) -> Training:
    """The queries are the complete test rows, then the imputed ones if there are any."""
    sample, complete = repetition.sample, test_sets["complete"]
    whole = sample.values[complete]
    sample.make_room()
    rows, queried = repetition.train[copies[0].rows], np.concatenate(list(test_sets.values()))
    query_holes, folds = holes[queried], repetition.folds[copies[0].rows]
    query_holes[: len(complete)] = False

    def features(copy: Completed) -> tuple[Floats, Floats]:
        queries = [whole, *([] if copy.test is None else [copy.test])]
        return (
            copy.with_flags(sample.features(copy.train), holes[rows]),
            copy.with_flags(np.concatenate([*map(sample.features, queries)]), query_holes),
        )

    return Training(
        copies=[*map(features, copies)],
        levels=sample.levels[: len(sample.categorical)] + [2] * len(copies[0].flagged),
        outcome=sample.outcome[rows],
        # Deletion can empty a fold.
        folds=(np.cumsum(np.bincount(folds) > 0, dtype=np.int8) - 1)[folds],
        groups=sample.groups.codes[rows],
        query_groups=sample.groups.codes[queried],
        group_count=len(sample.groups.labels),
        rows=rows,
        query_rows=queried,
    )

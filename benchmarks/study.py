"""Missing-data studies of the default design, and their learners, beside plain scikit-learn."""

import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import learners, study_plain
from benchmarks.harness import Figure, peak_memory, public_data, seconds, service
from evenhand.analyses.kind import Task, run_locally
from evenhand.analyses.missingness_study import KIND
from evenhand.analyses.missingness_study.repetition import Repetition
from evenhand.analyses.missingness_study.sample import read_sample
from evenhand.analyses.outputs import Outputs
from evenhand.tables import Table
from tests.study.public import thesis_study
from tests.study.small import warm_up

SPLITS = {"adult": 2, "compas": 16, "german": 40}
TIMED_IMPUTATIONS = 1_000


def measure() -> Iterator[Figure]:
    # The comparisons take most of the time, and count CPU seconds, so two can run at once.
    with ProcessPoolExecutor(2, get_context("spawn"), _one_thread) as pool:
        german = pool.submit(_german)
        pending = {key: pool.submit(_compare, *key) for key in product(SPLITS, learners.POINTS)}
        tuning = pool.submit(_compare_forest_tuning)
        for (name, learner), comparison in pending.items():
            yield from comparison.result().figures(f"{name}, {learner}")
        yield from tuning.result().figures("german, forest tuned out of bag and not by folds")
        yield german.result()
        adult = {learner: pending["adult", learner].result() for learner in learners.POINTS}
        plain = pool.submit(_plain_seconds, adult).result()
    yield from _adult(plain)


def _one_thread() -> None:
    """Named here so that a new process loads this module's libraries before it limits them."""
    threadpool_limits(1)


def _repetitions(name: str) -> list[Repetition]:
    frame, spec = thesis_study(public_data(), name)
    table, nowhere = Table(frame), Outputs(Path(os.devnull))
    task = Task(KIND.parse(spec | {"dataset": name}).checked(table.profile), table, nowhere)
    sample = read_sample(task)
    return [Repetition(task, sample, number) for number in range(SPLITS[name])]


def _compare(name: str, learner: str) -> learners.Comparison:
    return learners.compare(_repetitions(name), learner)


def _compare_forest_tuning() -> learners.Comparison:
    return learners.compare_forest_tuning(_repetitions("german"))


def _german() -> Figure:
    frame, spec = thesis_study(public_data(), "german")
    repetition = _repetitions("german")[0]
    with tempfile.TemporaryDirectory() as folder:
        run_locally(KIND, warm_up(spec), Table(frame), Outputs(Path(folder)))
        started = time.process_time()
        result = run_locally(KIND, spec | {"repetitions": 1}, Table(frame), Outputs(Path(folder)))
        between = time.process_time()
    accuracies = study_plain.accuracies(repetition)
    ours, plain = between - started, time.process_time() - between
    accuracy = np.mean([cell.metrics["accuracy"].mean for cell in result.cells])
    note = (
        f"{ours:.1f} against {plain:.0f} CPU s; the mean accuracy of the {len(accuracies)} cells "
        f"is {accuracy:.3f} against {np.mean(accuracies):.3f}"
    )
    name = "One German repetition: speed-up over the plain pipeline, run in full"
    return Figure(name, plain / ours, "x", at_least=4, note=note)


def _adult(plain: float) -> Iterator[Figure]:
    frame, spec = thesis_study(public_data(), "adult")
    with service(slots=2) as running:
        running.api.run(warm_up(spec) | {"dataset": running.api.upload(frame.head(1000))})
        spec |= {"dataset": running.api.upload(frame.write_csv()), "repetitions": 1}
        children = running.compute_children()
        before = sum(sum(child.cpu_times()[:2]) for child in children)
        with peak_memory(children) as peak:
            wall = seconds(lambda: running.api.run(spec), repeats=1, warmups=0)
        cpu = sum(sum(child.cpu_times()[:2]) for child in children) - before
    yield Figure("One Adult repetition through HTTP, on two slots", wall, "s", at_most=110)
    yield Figure("Its CPU time", cpu, "s", at_most=35, note="The goal: 25 s. The thesis: 28,782 s")
    yield Figure("Its peak memory a slot", peak.gigabytes, "GB", at_most=1.5)
    note = f"scikit-learn: {plain:,.0f} CPU s, from the time of each kind of fit and their number"
    yield Figure("Its speed-up over the plain pipeline", plain / cpu, "x", at_least=40, note=note)


def _plain_seconds(compared: dict[str, learners.Comparison]) -> float:
    """Fitting is taken as linear in rows, and quadratic for an SVM. Only k-NN imputation counts."""
    repetition = _repetitions("adult")[0]
    spec, sample = repetition.task.spec, repetition.sample
    mechanisms, [proportion] = len(spec.mechanisms), spec.proportions
    # Each training set's share of the training rows, and its number of test sets.
    sets = [(1, 1), *[(1 - proportion, 1), *[(1, 2)] * (len(spec.treatments) - 1)] * mechanisms]
    in_fold, tests_in_training = 1 - 1 / spec.folds, len(repetition.train) / len(repetition.test)
    total = 0.0
    for learner, timed in compared.items():
        model = learners.POINTS[learner][0]
        # Two kernels share the SVM's grid and its one final fit.
        sharing, power = (2, 2) if model == "svm" else (1, 1)
        points = len(study_plain.grids(spec)[model]) / sharing
        for share, test_sets in sets:
            fits = points * spec.folds * (share * in_fold) ** power + share**power / sharing
            tests = (
                points * share * tests_in_training * in_fold ** (power - 1) + test_sets / sharing
            )
            total += timed.fit_seconds * fits + timed.score_seconds * tests * share ** (power - 1)

    holed = np.where(repetition.holes("mcar", proportion).mask, np.nan, sample.values)
    started = time.process_time()
    categorical = np.array(sample.levels) > 0
    study_plain.impute("knn", holed[repetition.train], holed[:TIMED_IMPUTATIONS], categorical)
    return total + (time.process_time() - started) * mechanisms * len(holed) / TIMED_IMPUTATIONS

"""Studies whose runs are written in advance, to try what is concluded from them."""

from functools import cache

import numpy as np

from evenhand.analyses.missingness_study import KIND
from evenhand.analyses.missingness_study.units import Part, Run, Trial, evaluations, scenarios
from evenhand.reports.kinds.missingness_study import report
from evenhand.reports.kinds.missingness_study.reading import Reading
from evenhand.samples import hiring
from tests.study.small import task_of


@cache
def people():
    """Two large groups beside the reference, and one with 10 rows in a test set."""
    groups = np.repeat(["A", "B", "C", "tiny"], [300, 200, 100, 30])
    return hiring(630).with_columns(group=groups)


def scripted(outputs, rates, *, repetitions=20, noise=0.004, seed=0, **options):
    """A study whose runs have the (groups, 2) true and false positive rates `rates(scenario)`.

    `rates` may be a dict, with such a function for each model.
    """
    sensitive = [{"column": "group", "reference": "A"}]
    task = task_of(outputs, people(), sensitive=sensitive, repetitions=repetitions, **options)
    rng, trials = np.random.default_rng(seed), []

    def run(scenario, model):
        if (aims := (rates[model] if isinstance(rates, dict) else rates)(scenario)) is None:
            return Run(reason="No training row is complete.")
        hit, false = np.rint(5_000 * (aims + rng.normal(0, noise, (4, 2))).clip(0, 1)).T
        counts = np.column_stack([5_000 - false, false, 5_000 - hit, hit]).astype(int).tolist()
        return Run(counts=dict.fromkeys(evaluations(scenario), counts))

    for repetition in range(repetitions):
        for place, scenario in enumerate(scenarios(task.spec)):
            runs = [run(scenario, model) for model in task.spec.models]
            trials.append(Trial(repetition=repetition, scenario=place, runs=runs))
    result = KIND.combine(task, [Part(trials=trials)])
    return Reading(task.spec, result), report(task.spec, result)


def rates_with(**moves):
    """Equal groups but for these, whose two rates are both higher by so much."""
    return np.array([0.6, 0.3]) + [[moves.get(name, 0)] for name in ("A", "B", "C", "tiny")]


def words(made):
    return " ".join([made.headline + ".", *made.finding]).replace("\N{NO-BREAK SPACE}", " ")

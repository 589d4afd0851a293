"""What each mitigation adds to the CPU time of a study's fits, with all four models.

The unit is one set of fits: the models of one training set, tuned and scored. Treating the holes
is left out of it, so a whole study grows by less.
"""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import get_args
from unittest.mock import patch

import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks.harness import Figure, public_data
from evenhand.analyses.missingness_study import fitting, trial
from evenhand.analyses.missingness_study.grids import ModelName
from evenhand.analyses.missingness_study.mitigations import Rules
from evenhand.analyses.missingness_study.result import Mitigation
from evenhand.analyses.missingness_study.units import Unit
from evenhand.analyses.outputs import Outputs
from tests.study.public import thesis_study
from tests.study.small import task_of, warm_up

REPETITIONS = {"german": 3, "compas": 2, "adult": 1}
DESIGN = {"mechanisms": ["mar"], "treatments": ["regression"]}
MITIGATIONS = list(get_args(Mitigation))
MODELS = list(get_args(ModelName))


def measure() -> Iterator[Figure]:
    threadpool_limits(1)
    frame, spec = thesis_study(public_data(), "german")
    _seconds(frame, warm_up(spec) | {"mitigations": MITIGATIONS}, repetitions=1)
    for name, repetitions in REPETITIONS.items():
        frame, spec = thesis_study(public_data(), name)
        spent = _seconds(frame, spec | {"mitigations": MITIGATIONS}, repetitions=repetitions)
        plain = spent.pop("none")
        for mitigation, seconds in spent.items():
            yield Figure(
                f"{name}: adding `{mitigation}`",
                seconds / plain,
                "sets of fits",
                at_most=0.1 if mitigation == "thresholds" else 1,
                note=f"{seconds / repetitions:.2f} against {plain / repetitions:.2f} CPU s",
            )


def _seconds(frame: pl.DataFrame, spec: dict, *, repetitions: int) -> dict[str, float]:
    """By mitigation. Each is timed where it runs: a difference of two studies is mostly noise."""
    spent = dict.fromkeys(MITIGATIONS, 0.0)
    fit = fitting._on_the_same_fits

    def timed(name, action):
        def run(*arguments):
            started = time.process_time()
            found = action(*arguments)
            spent[name] += time.process_time() - started
            return found

        return run

    def timed_fit(*arguments):
        return timed(arguments[-1][0], lambda: list(fit(*arguments)))()

    task = task_of(Outputs(Path(os.devnull)), frame, **spec | DESIGN | {"models": MODELS})
    rules = {name: timed(name, getattr(Rules, name)) for name in ("thresholds", "alternatives")}
    with patch.object(fitting, "_on_the_same_fits", timed_fit), patch.multiple(Rules, **rules):
        for repetition in range(repetitions):
            trial.run(task, Unit(repetition=repetition, scenarios=[0, 1]))
    spent["none"] -= sum(spent[name] for name in rules)
    return spent

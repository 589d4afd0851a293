"""Every run as a row of a table."""

import numpy as np
import polars as pl

from evenhand.analyses.missingness_study.measures import Measures
from evenhand.tables import describe_group

TUNED = {
    "threshold": pl.Float64,
    "shrinkage": pl.Float64,
    "kernel": pl.String,
    "cost": pl.Float64,
    "gamma": pl.Float64,
    "class_weight": pl.Float64,
}
NAMING = {
    "repetition": pl.Int64,
    "mechanism": pl.String,
    "proportion": pl.Float64,
    "treatment": pl.String,
    "model": pl.String,
    "test_set": pl.String,
}
DETAILS = {
    "columns": pl.String,
    "training_rows": pl.Int64,
    **{f"tuned_{name}": kind for name, kind in TUNED.items()},
    "reason": pl.String,
    "fairness": pl.Float64,
    "mitigation": pl.String,
}


def runs_table(measures: Measures) -> pl.DataFrame:
    """One row for each repetition and cell, in that order."""
    names, records = measures.names, []
    for trials in measures.trials:
        for named, (scenario, fit, _) in zip(names, measures.conditions, strict=True):
            trial = trials[scenario]
            run = trial.runs[fit]
            records.append(
                {
                    "repetition": trial.repetition + 1,
                    **named,
                    "columns": ", ".join(trial.columns) or None,
                    "training_rows": trial.training_rows,
                    **{f"tuned_{name}": value for name, value in run.setting.items()},
                    "reason": run.reason,
                }
            )
    others = measures.others
    runs = pl.DataFrame(records, schema=NAMING | DETAILS)
    runs = runs[np.arange(len(records)).repeat(len(others))]

    scenario_of = [condition.scenario for condition in measures.conditions]
    errors = measures.of_trials("msie")[:, scenario_of]
    figures = measures.metrics | {
        "missing_rate": measures.of_trials("missing_rates")[:, scenario_of][..., others],
        "msie": errors[..., others],
        "iapd": errors[..., others] - errors[..., [measures.groups.reference]],
    }
    groups = [describe_group(measures.groups.labels[group]) for group in others]
    return runs.select(
        *NAMING,
        pl.Series("group", groups * len(records)),
        *(pl.Series(name, values.ravel(), nan_to_null=True) for name, values in figures.items()),
        *DETAILS,
    )

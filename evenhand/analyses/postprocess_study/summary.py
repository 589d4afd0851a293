"""From the splits' runs to the study's cells, at the end or while it still runs."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np
import polars as pl

from evenhand.analyses.kind import Task
from evenhand.analyses.postprocess.inputs import read_inputs
from evenhand.analyses.postprocess.soundness import setting_notes
from evenhand.analyses.postprocess_study.result import (
    PostprocessCell,
    PostprocessStudyResult,
    PostprocessTiming,
)
from evenhand.analyses.postprocess_study.spec import PostprocessStudySpec
from evenhand.analyses.postprocess_study.units import METRICS, Part, Run
from evenhand.analyses.study import (
    GroupRates,
    Summary,
    mean_rates,
    study_notes,
    summarise,
    whole_repetitions,
)
from evenhand.errors import ComputationFailed
from evenhand.methods.arrays import Floats
from evenhand.tables import Group


def combine(task: Task[PostprocessStudySpec], parts: list[Part]) -> PostprocessStudyResult:
    failures = [run.failure for part in parts for run in part.runs[1:]]
    if all(failures):
        raise ComputationFailed(f"No run gave a sound fit. {failures[-1]}")
    runs = task.outputs.composed(_runs_table(parts), name="post-processor study runs")
    return _result(task, parts, runs)


def preview(task: Task[PostprocessStudySpec], parts: list[Part]) -> PostprocessStudyResult:
    whole = whole_repetitions(parts, len(task.spec.train_sizes))
    return _result(task, [part for repetition in whole for part in repetition], None)


def _result(
    task: Task[PostprocessStudySpec], parts: list[Part], runs: str | None
) -> PostprocessStudyResult:
    spec, inputs = task.spec, read_inputs(task.spec, task.table)
    cells, timings = [], []
    for size in spec.train_sizes:
        splits = [part for part in parts if part.train_size == size]
        baseline = _values([part.runs[0] for part in splits])
        for arm in zip(*(part.runs for part in splits), strict=True):
            setting = _setting(splits[0], arm[0])
            failures = Counter(run.failure for run in arm if run.failure)
            metrics = _summaries(list(arm), baseline, spec.confidence)
            groups = _mean_rates(list(arm), inputs.groups.labels)
            cells.append(
                PostprocessCell(**setting, metrics=metrics, failures=dict(failures), groups=groups)
            )
            if timed := [run.timings for run in arm if run.timings]:
                fit, transform = map(median, zip(*timed, strict=True))
                timings.append(
                    PostprocessTiming(**setting, fit_seconds=fit, transform_seconds=transform)
                )

    notes = [
        note
        for method, solver in spec.arms
        for note in setting_notes(inputs, method, inputs.settings(method, solver))
    ]
    if failed := sum(sum(cell.failures.values()) for cell in cells):
        notes.append(
            f"Runs with no sound fit, left out of the summaries: {failed:,}. See `failures`."
        )
    repetitions = len(parts) // len(spec.train_sizes)
    return PostprocessStudyResult(
        rows=inputs.usable.table.rows,
        notes=[*dict.fromkeys(notes), *study_notes(repetitions, spec.repetitions)],
        rule=spec.rule,
        baseline=inputs.baseline,
        base_rate=inputs.rows.share(inputs.rows.favorable),
        repetitions=repetitions,
        cells=cells,
        timings=timings,
        runs=runs,
    )


def _setting(part: Part, run: Run) -> dict[str, Any]:
    sizes = part.model_dump(include={"train_size", "train_rows", "test_rows"})
    return {**sizes, "method": run.method, "solver": run.solver}


def _values(runs: list[Run]) -> Floats:
    """(repetitions, metrics), NaN where undefined."""
    return np.array([[run.metrics[name] for name in METRICS] for run in runs], np.float64)


def _summaries(runs: list[Run], baseline: Floats, confidence: float) -> dict[str, Summary]:
    summaries = summarise(
        _values(runs),
        baseline,
        confidence,
        is_baseline=lambda at: runs[0].method is None,
        why_undefined=lambda at, defined: _reason(METRICS[at[0]], runs, defined),
    )
    return dict(zip(METRICS, summaries.values(), strict=True))


def _mean_rates(runs: list[Run], labels: Sequence[Group]) -> list[GroupRates]:
    rates = [run.rates for run in runs if run.rates]
    return mean_rates(np.array(rates, np.float64), labels) if rates else []


def _reason(metric: str, runs: list[Run], defined: int) -> str:
    if metric == "auc" and runs[0].method is None and defined == 0:
        return "The baseline has decisions but no scores."
    return (
        f"Defined in {defined} of {len(runs)} repetitions. In the others there was no sound fit, "
        "or the test rows lacked an outcome or a decision that it needs."
    )


def _runs_table(parts: list[Part]) -> pl.DataFrame:
    rows = [
        {
            "repetition": part.repetition,
            **_setting(part, run),
            **run.metrics,
            "failure": run.failure,
        }
        for part in parts
        for run in part.runs
    ]
    schema = {
        "repetition": pl.Int64,
        "train_size": pl.Float64,
        **dict.fromkeys(("train_rows", "test_rows"), pl.Int64),
        **dict.fromkeys(("method", "solver"), pl.String),
        **dict.fromkeys(METRICS, pl.Float64),
        "failure": pl.String,
    }
    return pl.DataFrame(rows, schema=schema)

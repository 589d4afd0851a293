"""Run every method and solver on one split."""

from time import process_time
from typing import Any

import numpy as np

from evenhand.analyses.kind import Task
from evenhand.analyses.postprocess.held_out import decide_before, overall_auc
from evenhand.analyses.postprocess.inputs import read_inputs
from evenhand.analyses.postprocess.soundness import require_sound
from evenhand.analyses.postprocess_study.spec import PostprocessStudySpec
from evenhand.analyses.postprocess_study.units import METRICS, Part, Run, Split
from evenhand.analyses.result import finite
from evenhand.analyses.study import RATES, size_in_rows
from evenhand.errors import ComputationFailed, InvalidInput
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.metrics.counts import gaps, group_metrics, tally
from evenhand.methods.minimax.grouped_rows import GroupedRows
from evenhand.methods.minimax.postprocessor import fit_postprocessor
from evenhand.methods.splits import stratified_sample


def run_split(task: Task[PostprocessStudySpec], unit: Split) -> Part:
    spec = task.spec
    inputs = read_inputs(spec, task.table)
    size = size_in_rows(unit.train_size, len(inputs.rows), field="train_sizes")
    if size < inputs.rows.groups:
        raise InvalidInput(
            f"`train_sizes` has {unit.train_size}, which is fewer rows than there are groups."
        )
    random = task.random(unit.repetition)
    chosen = stratified_sample(inputs.rows.group, inputs.rows.favorable, size, random)
    inside, outside = np.flatnonzero(chosen), np.flatnonzero(~chosen)
    draws = random.random(len(outside))

    before = decide_before(inputs, inputs.rows.take(inside), outside, random)
    runs = [Run(method=None, **_measure(inputs.rows.take(outside), *before))]
    for method, solver in spec.arms:
        rows, settings = inputs.rows_for(method), inputs.settings(method, solver)
        training, test = rows.take(inside), rows.take(outside)
        try:
            started = process_time()
            fitted = fit_postprocessor(training, settings, [spec.rule])
            fit_seconds = process_time() - started
            if fitted.fit:
                require_sound(inputs, training, fitted.fit, shared=settings.shared)
        except ComputationFailed as error:
            runs.append(Run(method=method, solver=settings.solver, failure=str(error)))
            continue
        started = process_time()
        scores = fitted.signed_scores(test)
        decisions = draws < fitted.chances(test, scores, spec.rule)
        timings = fit_seconds, process_time() - started
        measured = _measure(test, scores, decisions)
        runs.append(Run(method=method, solver=settings.solver, timings=timings, **measured))
    return Part(**dict(unit), train_rows=size, test_rows=len(outside), runs=runs)


def _measure(test: GroupedRows, scores: Floats | None, decisions: Flags) -> dict[str, Any]:
    counts = tally(test.group, test.favorable, decisions, groups=test.groups, weight=test.weights)
    by_group = group_metrics(counts)
    found: dict[str, Any] = gaps(by_group)
    found["inaccuracy"] = test.share(decisions != test.favorable)
    found["selection_rate"] = test.share(decisions)
    if scores is not None:
        found["auc"] = overall_auc(test, scores, 0.95).value
    return {
        "metrics": {name: finite(found.get(name)) for name in METRICS},
        "rates": [[finite(by_group[rate][at]) for rate in RATES] for at in range(test.groups)],
    }

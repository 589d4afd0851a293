"""Fits a repair twice: to two thirds of the rows for the evidence, and to all for the plan."""

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.kind import Task
from evenhand.analyses.repair.conclusion import evidence_notes, refuse_harm
from evenhand.analyses.repair.evidence import (
    date_columns,
    measure,
    measure_recoverability,
)
from evenhand.analyses.repair.model import measure_model
from evenhand.analyses.repair.notes import describe_cells, fit_notes, plan_notes, shrinkage_notes
from evenhand.analyses.repair.research import Research, fresh_keys, has_every_feature, read_research
from evenhand.analyses.repair.result import Evidence, RepairResult, TradeOff
from evenhand.analyses.repair.spec import RepairSpec
from evenhand.methods.arrays import Flags
from evenhand.methods.evidence.damage import damage
from evenhand.methods.splits import stratified_holdout
from evenhand.plans.repair import EncodedRows, RepairPlan
from evenhand.plans.sample import evidence_rows

STRENGTHS = (0.0, 0.5, 0.75, 1.0)
# Each strength costs a set of trees for each cell, so past these the trade-off has its ends alone.
TRADE_OFF_CELLS = 24
TRADE_OFF_FEATURES = 40


def repair(task: Task[RepairSpec]) -> RepairResult:
    spec, table = task.spec, task.table
    research = read_research(table, spec)
    fitted = research.fit(research.rows, spec.supports, seed=spec.seed)
    plan = fitted.plan
    plan.id_column, plan.notes = spec.id_column, plan_notes(plan)

    held_out = _held_out(research, task.random())
    seen, unseen = research.rows.take(~held_out), research.rows.take(held_out)
    trial = research.fit(seen, spec.supports, seed=spec.seed, like=fitted).plan
    if spec.id_column is None or table.describe(spec.id_column).missing:
        keys = fresh_keys(unseen, spec.seed)
    else:
        # The plan's own draws, since ids that repeat weaken the repair.
        keys = plan.row_keys(table.without(~held_out, "fitted"), spec.seed)
    repaired = trial.apply(unseen, keys).columns
    evidence = measure(
        trial,
        unseen,
        repaired,
        population=research.rows,
        dates=date_columns(plan, table),
        seed=spec.seed,
        confidence=spec.confidence,
    )
    if spec.smoothing == "auto":
        refuse_harm(evidence)
    if spec.outcome:
        evidence.model = measure_model(trial, seen, unseen, repaired)
    return RepairResult(
        rows=table.rows,
        plan=task.outputs.plan(plan, table, spec.sensitive),
        holds_rows=plan.holds_rows,
        evidence=evidence,
        trade_off=_trade_off(trial, unseen, keys, evidence),
        settings=fitted.settings,
        cells=describe_cells(research),
        notes=[
            *plan.notes,
            *fit_notes(research, table, spec.id_column),
            *shrinkage_notes(fitted.settings),
            *evidence_notes(evidence, strength=spec.strength),
        ],
    )


def _held_out(research: Research, rng: np.random.Generator) -> Flags:
    """Every third row of each cell, or fewer of many, so that no cell is lost to the trial fit."""
    rows = research.rows
    every = max(3, -(-len(rows) // evidence_rows(len(rows.columns))))
    held_out = stratified_holdout(rows.cells(research.shape[1]), every, rng)
    return held_out if has_every_feature(rows.take(~held_out)) else np.zeros_like(held_out)


def _trade_off(
    trial: RepairPlan, unseen: EncodedRows, keys: NDArray[np.uint64], evidence: Evidence
) -> list[TradeOff]:
    features, cells = trial.features, len(trial.groups.groups) * len(trial.strata.groups)
    measured = {0.0: evidence.recoverability.before, trial.strength: evidence.recoverability.after}
    is_cheap = cells <= TRADE_OFF_CELLS and len(features) <= TRADE_OFF_FEATURES
    points = []
    for strength in sorted({*(STRENGTHS if is_cheap else (0.0, 1.0)), trial.strength}):
        partial = trial.model_copy(update={"strength": strength})
        moved = partial.apply(unseen, keys).columns if strength else unseen.columns
        auc = measured.get(strength)
        if auc is None and (found := measure_recoverability(features, moved, unseen, trial.seed)):
            auc = found.auc
        damages = [
            cost
            for feature, old, new in zip(features, unseen.columns, moved, strict=True)
            if (cost := damage(old, new, categorical=bool(feature.levels))) is not None
        ]
        if auc is not None and damages:
            points.append(TradeOff(strength=strength, recoverability=auc, damage=np.mean(damages)))
    return points

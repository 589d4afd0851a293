"""Runs one trial of a study."""

import time

from evenhand.analyses.kind import Task
from evenhand.analyses.repair.evidence import (
    exposed_cells,
    measure_dependence,
    measure_recoverability,
)
from evenhand.analyses.repair.research import fresh_keys, has_every_feature, read_research
from evenhand.analyses.repair_study.spec import RepairStudySpec, research_rows
from evenhand.analyses.repair_study.units import FeatureFigures, Figures, Part, Trial
from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Floats
from evenhand.methods.evidence.damage import damage
from evenhand.methods.splits import random_split
from evenhand.plans.repair import EncodedRows, RepairPlan
from evenhand.plans.sample import evidence_rows


def run_trial(task: Task[RepairStudySpec], trial: Trial) -> Part:
    spec = task.spec
    research = read_research(task.table, spec)
    size = research_rows(trial.research_size, len(research.rows))
    # One order for a whole repetition, so that its trials differ by their settings alone.
    rng = task.random(trial.repetition)
    inside, outside = random_split(len(research.rows), size, rng)
    seed = int(rng.integers(2**62))
    rows = research.rows.take(inside)
    if not has_every_feature(rows):
        raise InvalidInput(
            f"A research set of {size:,} rows has no value of some feature. "
            "Raise the smallest of `research_sizes`."
        )
    limit = evidence_rows(len(spec.features))
    seen = research.rows.take(inside[:limit])
    archive = research.rows.take(outside[::-1][:limit])

    started = time.thread_time()
    fitted = research.fit(rows, trial.supports, seed=seed)
    plan = fitted.plan
    fit_seconds = time.thread_time() - started
    seen_repaired = plan.apply(seen, fresh_keys(seen, seed)).columns
    started = time.thread_time()
    archive_repaired = plan.apply(archive, fresh_keys(archive, seed + 1)).columns
    per_million = (time.thread_time() - started) * 1e6 / len(archive)
    return Part(
        **trial.model_dump(),
        research_rows=size,
        research=_figures(spec, plan, seen, seen_repaired, seed),
        archive=_figures(spec, plan, archive, archive_repaired, seed),
        is_identity=not any(each.share for each in fitted.settings),
        timings=(fit_seconds, per_million),
    )


def _figures(
    spec: RepairStudySpec, plan: RepairPlan, rows: EncodedRows, repaired: list[Floats], seed: int
) -> Figures:
    features = []
    apart = measure_dependence(plan.features, rows, repaired, seed)
    for feature, old, new, (before, after) in zip(
        plan.features, rows.columns, repaired, apart, strict=True
    ):
        features.append(
            FeatureFigures(
                kld=(before.kld, after.kld),
                distance=(before.distance, after.distance),
                damage=damage(old, new, categorical=bool(feature.levels)),
            )
        )
    first, last = (
        measure_recoverability(plan.features, columns, rows, seed)
        for columns in (rows.columns, repaired)
    )
    if not (first and last):
        return Figures(recoverability=(None, None), features=features)
    worse = any(cell.worse for cell in exposed_cells(plan, first, last, spec.confidence))
    return Figures(recoverability=(first.auc, last.auc), worse_for_some=worse, features=features)

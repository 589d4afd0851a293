"""What some rows show before and after a repair."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict

import numpy as np

from evenhand.analyses.repair.conclusion import GUESSING, PLAIN, evidence_notes
from evenhand.analyses.repair.distribution import distribution
from evenhand.analyses.repair.result import (
    Dependence,
    Evidence,
    ExposedCell,
    FeatureEvidence,
    Implausible,
    Recoverability,
)
from evenhand.methods.arrays import Floats
from evenhand.methods.evidence import recoverability as trees
from evenhand.methods.evidence.damage import damage
from evenhand.methods.evidence.dependence import MIN_GROUP_ROWS, dependences
from evenhand.methods.evidence.linear import linear_recoverability
from evenhand.methods.evidence.wide_trees import FEW_FEATURES, WideTrees
from evenhand.methods.metrics.intervals import critical_value
from evenhand.plans.features import Feature
from evenhand.plans.repair import EncodedRows, RepairPlan
from evenhand.tables import Table

TOO_FEW = f"No stratum has two groups with {MIN_GROUP_ROWS} rows to measure on."


def batch_evidence(
    plan: RepairPlan, before: Table, after: Table, seed: int, confidence: float
) -> tuple[Evidence, list[str]]:
    """What some rows of a batch show, without those that were passed through, and notes on it."""
    rows = plan.read(before, keep_unseen=True)
    known = ~plan.obstacles(rows)[0]
    rows = rows.take(known)
    evidence = measure(
        plan,
        rows,
        [feature.read(after, keep_unseen=True)[known] for feature in plan.features],
        population=rows,
        dates=date_columns(plan, before),
        seed=seed,
        confidence=confidence,
    )
    return evidence, evidence_notes(evidence, strength=plan.strength)


def date_columns(plan: RepairPlan, table: Table) -> set[str]:
    numbers = (feature.column for feature in plan.features if not feature.levels)
    return {column for column in numbers if table.style(column).date_format}


def measure(
    plan: RepairPlan,
    rows: EncodedRows,
    repaired: Sequence[Floats],
    *,
    population: EncodedRows,
    dates: Collection[str],
    seed: int,
    confidence: float,
) -> Evidence:
    """`rows` are a sample of the `population`, for which the evidence is meant to speak."""
    entries = []
    apart = measure_dependence(plan.features, rows, repaired, seed)
    for feature, old, new, (was, now) in zip(
        plan.features, rows.columns, repaired, apart, strict=True
    ):
        moved = damage(old, new, categorical=bool(feature.levels))
        shown = distribution(feature, plan.groups.groups, rows, old, new)
        shown.dates = feature.column in dates
        entries.append(
            FeatureEvidence(
                column=feature.column,
                type="category" if feature.levels else "number",
                before=was,
                after=now,
                damage=moved,
                reason="These rows have no spread to measure a move by." if moved is None else None,
                distribution=shown,
            )
        )
    before = measure_recoverability(plan.features, rows.columns, rows, seed)
    after = measure_recoverability(plan.features, repaired, rows, seed)
    found = Recoverability(reason=TOO_FEW)
    if before and after:
        share, groups = _unmeasured(plan, population, after)
        found = Recoverability(
            before=before.auc,
            after=after.auc,
            margin=critical_value(confidence) * after.standard_error,
            linear=linear_recoverability(
                np.array(repaired).T,
                rows.groups,
                rows.strata,
                categorical=[bool(feature.levels) for feature in plan.features],
                level=(1 - confidence) / 2,
            ),
            exposed=sorted(exposed_cells(plan, before, after, confidence), key=lambda c: -c.after),
            unmeasured=share,
            unmeasured_groups=[plan.groups.groups[group] for group in groups],
        )
    given = [attribute.column for attribute in plan.strata.attributes]
    evidence = Evidence(rows=len(rows), given=given, features=entries, recoverability=found)
    broke, breaks = plan.implausible(rows.columns), plan.implausible(repaired)
    if broke is not None and breaks is not None and len(rows):
        evidence.implausible = Implausible(before=broke.mean(), after=breaks.mean())
    return evidence


def measure_dependence(
    features: Sequence[Feature], rows: EncodedRows, repaired: Sequence[Floats], seed: int
) -> list[tuple[Dependence, Dependence]]:
    """Each feature's, before and after."""
    pairs = enumerate(zip(rows.columns, repaired, strict=True))
    moved = [at for at, (old, new) in pairs if not np.array_equal(old, new, equal_nan=True)]
    categorical = [bool(features[at].levels) for at in (*range(len(features)), *moved)]
    values = np.array([*rows.columns, *(repaired[at] for at in moved)]).T
    found = [
        Dependence(**asdict(each)) if each else Dependence(reason=TOO_FEW)
        for each in dependences(
            values, rows.groups, rows.strata, categorical=categorical, seed=seed
        )
    ]
    after = dict(zip(moved, found[len(features) :], strict=True))
    return [(found[at], after.get(at, found[at].model_copy())) for at in range(len(features))]


def measure_recoverability(
    features: Sequence[Feature], columns: Sequence[Floats], rows: EncodedRows, seed: int
) -> trees.Recoverability | None:
    categorical = [bool(feature.levels) for feature in features]
    values = np.array(columns).T
    wide = WideTrees.of(values, categorical) if len(features) > FEW_FEATURES else None
    return trees.recoverability(
        values, rows.groups, rows.strata, categorical=categorical, seed=seed, trees=wide
    )


def exposed_cells(
    plan: RepairPlan, before: trees.Recoverability, after: trees.Recoverability, confidence: float
) -> Iterator[ExposedCell]:
    critical = critical_value(confidence, len(after.contrasts))
    for old, new in zip(before.contrasts, after.contrasts, strict=True):
        at_least = new.auc - critical * new.standard_error
        worse = bool(at_least > max(old.auc, GUESSING))
        if worse or (at_least > GUESSING and new.auc > PLAIN):
            yield ExposedCell(
                group=plan.groups.groups[new.group],
                stratum=plan.strata.groups[new.stratum],
                before=old.auc,
                after=new.auc,
                worse=worse,
            )


def _unmeasured(
    plan: RepairPlan, population: EncodedRows, found: trees.Recoverability
) -> tuple[float, list[int]]:
    """The share of the rows in cells that no contrast covers, and the groups that none does."""
    groups, strata = len(plan.groups.groups), len(plan.strata.groups)
    counts = np.bincount(population.cells(groups), minlength=strata * groups).reshape(strata, -1)
    # A stratum of one group has nothing to hide.
    counts[np.count_nonzero(counts, axis=1) < 2] = 0
    measured = np.zeros(counts.shape, np.bool_)
    for contrast in found.contrasts:
        measured[contrast.stratum, contrast.covers] = True
    nowhere = np.flatnonzero(counts.any(axis=0) & ~measured.any(axis=0))
    return counts[~measured].sum() / len(population), nowhere.tolist()
